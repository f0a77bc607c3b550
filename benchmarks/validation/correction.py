"""Does a real correction raise ``mixing``, and does over-correction lower ``purity``?"""

import harmonypy
import pandas as pd

import sc_mixtest as smt
from validation import tools


def harmony(adata, keys, **options):
    return harmonypy.run_harmony(adata.obsm["X_pca"], adata.obs, keys, verbose=False, ncores=1, **options).Z_corr


def run():
    tables = []
    for name in ("rna_cell_lines", "rna_pbmc_3chemistries"):
        adata = tools.read(name)
        x = pd.DataFrame(adata.obsm["X_pca"], index=adata.obs_names)
        embeddings = {
            "Uncorrected": adata.obsm["X_pca"],
            "Harmony": harmony(adata, "batch"),
            "Harmony, theta 100": harmony(adata, "batch", theta=100),
            "Centred by batch": (x - x.groupby(adata.obs["batch"], observed=True).transform("mean")).to_numpy(),
            "Harmony + cell type": harmony(adata, ["batch", "cell_type"], theta=10),
        }
        adata.obsm.update(embeddings)
        smt.tl.compare_integrations(adata, list(embeddings))
        summary = smt.get.integrations(adata).query("weighting == 'states'").set_index("use_rep")
        tables.append(summary.loc[list(embeddings)].rename_axis("Embedding").reset_index().assign(Set=name))
    tools.save_table("correction", pd.concat(tables)[["Set", "Embedding", "mixing", "purity", "verdict", "rank"]])
    tools.save_figure("correction", smt.pl.integrations(adata))
