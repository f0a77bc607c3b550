"""Real corrections, over-corrections and a cheat: our ranking, beside that of scib-metrics' ``Benchmarker``."""

import harmonypy
import numpy as np
import pandas as pd
from scib_metrics.benchmark import Benchmarker
from scib_metrics.nearest_neighbors import NeighborsResults
from sklearn.neighbors import NearestNeighbors

import sc_mixtest as smt
from validation import tools

RNA = {
    "rna_cell_lines": "batch",
    "rna_mixology": "batch",
    "rna_pbmc_3chemistries": "batch",
    "rna_tal1_chimera": "sample",
}
SCORES = ["mixing", "purity", "structure", "verdict", "rank"]


def harmony(adata, keys, **options):
    return harmonypy.run_harmony(adata.obsm["X_pca"], adata.obs, keys, verbose=False, ncores=1, **options).Z_corr


def embeddings(adata, batch):
    x = pd.DataFrame(adata.obsm["X_pca"], index=adata.obs_names)
    centres = x.groupby(adata.obs["cell_type"], observed=True).transform("mean").to_numpy()
    noise = np.random.default_rng(0).normal(size=x.shape) * (x.to_numpy() - centres).std()
    return {
        "Uncorrected": x.to_numpy(),
        "Harmony": harmony(adata, batch),
        "Harmony, another seed": harmony(adata, batch, random_state=1),
        **({"The authors' correction": adata.obsm["X_pca_corrected"]} if "X_pca_corrected" in adata.obsm else {}),
        "Centred by batch": (x - x.groupby(adata.obs[batch], observed=True).transform("mean")).to_numpy(),
        "Harmony, theta 100": harmony(adata, batch, theta=100),
        "Harmony + cell type": harmony(adata, [batch, "cell_type"], theta=10),
        "Type centres + noise": centres + noise,
    }


def ours(adata, names, batch, **options):
    smt.tl.compare_integrations(adata, names, batch, baseline="Uncorrected", n_jobs=1, **options)
    summary = smt.get.integrations(adata).query("weighting == 'states'").set_index("use_rep")
    return summary.loc[names].rename_axis("Embedding")


def exact_neighbors(x, k):
    distances, indices = NearestNeighbors(n_neighbors=k).fit(x).kneighbors(x)
    return NeighborsResults(indices, distances)


def theirs(adata, names, batch):
    benchmarker = Benchmarker(
        adata, batch, "cell_type", names, pre_integrated_embedding_obsm_key="Uncorrected", progress_bar=False
    )
    benchmarker.prepare(exact_neighbors)
    benchmarker.benchmark()
    table = benchmarker.get_results().loc[names, ["Batch correction", "Bio conservation", "Total"]].astype(float)
    table.columns = ["scIB batch", "scIB bio", "scIB total"]
    return table.assign(**{"scIB rank": table["scIB total"].rank(ascending=False, method="min").astype(int)})


def run():
    tables = []
    for name, batch in RNA.items():
        adata = tools.read(name)
        found = {label: np.asarray(x, np.float32) for label, x in embeddings(adata, batch).items()}
        adata.obsm.update(found)
        table = ours(adata, list(found), batch)[SCORES].join(theirs(adata, list(found), batch))
        tables.append(table.reset_index().assign(Set=name))
        if name == "rna_pbmc_3chemistries":
            tools.save_figure("correction", smt.pl.integrations(adata))
        if "condition" in adata.obs:
            by_condition = ours(adata, list(found), batch, condition_key="condition")
            tools.save_table("correction_conditions", by_condition[["condition_overlap", *SCORES]].reset_index())
    tools.save_table("correction", pd.concat(tables).set_index("Set").reset_index())
