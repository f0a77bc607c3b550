"""Do conclusions hold across the settings of a map, and across kinds of map?"""

import numpy as np
import pandas as pd
from pacmap import PaCMAP
from trimap import TRIMAP

import sc_mixtest as smt
from validation import tools

SETTINGS = {
    "t-SNE, defaults": ("tsne", {}),
    "t-SNE, perplexity 10": ("tsne", {"perplexity": 10}),
    "t-SNE, perplexity 100": ("tsne", {"perplexity": 100}),
    "t-SNE, 100 iterations": ("tsne", {"n_iterations": 100}),
    "t-SNE, 1,500 iterations": ("tsne", {"n_iterations": 1500}),
    "t-SNE, 3 dimensions": ("tsne", {"n_components": 3}),
    "UMAP, defaults": ("umap", {}),
    "UMAP, 5 neighbours": ("umap", {"n_neighbors": 5}),
    "UMAP, 50 neighbours": ("umap", {"n_neighbors": 50}),
    "UMAP, 100 iterations": ("umap", {"n_iterations": 100}),
    "UMAP, 1,500 iterations": ("umap", {"n_iterations": 1500}),
    "UMAP, 3 dimensions": ("umap", {"n_components": 3}),
    "UMAP, parallel": ("umap", {"parallel_umap": True}),
    "PaCMAP": (lambda: PaCMAP(random_state=0), {}),
    "TriMap": (TRIMAP, {}),
}


def scored(adata, method, options):
    if isinstance(method, str):
        return tools.score(adata, method, **options)
    np.random.seed(0)  # noqa: NPY002 (TriMap takes no seed)
    adata.obsm["X_other"] = method().fit_transform(adata.X.copy())
    smt.tl.cross_entropy(adata, "other")
    return adata


def run():
    mice = smt.pp.balance(tools.read("flow_wnv_cns"), "sample", n_cells=300)
    # Two of the three donors, which keeps thirty maps to minutes.
    tubes = smt.pp.balance(tools.read("flow_hipc_tcell", "batch == 'Yale' and donor != 'D3'"), "sample", n_cells=800)
    rows = []
    for name, setting in SETTINGS.items():
        test = tools.entropy_test(scored(mice, *setting), "condition", "sample").iloc[0]
        pairs = tools.entropy_test(scored(tubes, *setting), "sample")
        is_technical = tools.share_label(pairs, tubes, "donor")
        rows.append(
            {
                "Map": name,
                "Mock against infected: L∞": f"{test['linf_replicates']:.3f}",
                "L∞ within": f"{test['linf_within']:.3f}",
                "p": f"{test['pvalue']:.4f}",
                "Technical pairs with p ≤ 0.05": tools.n_significant(pairs["pvalue"][is_technical]),
                "Pairs across donors": tools.n_significant(pairs["pvalue"][~is_technical]),
            }
        )
    tools.save_table("settings", pd.DataFrame(rows))
