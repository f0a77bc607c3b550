"""The population test, beside the overlap test and Milo, on the atlas dealt to 40 replicates."""

import anndata as ad
import numpy as np
from common import atlas, once, seconds, show, with_memory

import sc_mixtest as smt

DESIGN = {"groupby": "group", "replicate_key": "sample", "use_rep": "X"}


def study(n_cells):
    cells, sample = atlas(n_cells, seed=2), np.arange(n_cells) % 40
    labels = cells.obs.assign(sample=sample.astype(str), group=np.where(sample % 2, "treated", "control"))
    return ad.AnnData(cells.obsm["X_pca"], obs=labels.astype("category"))


def population_test():
    show("Cells", "Population test, s", "Added GB", "Overlap test, s")
    for tool in (smt.tl.population_test, smt.tl.overlap_test):
        tool(study(6000), **DESIGN)
    for n_cells in (10_000, 100_000, 1_000_000):
        adata = study(n_cells)
        ours = with_memory(smt.tl.population_test, adata, **DESIGN)
        show(f"{n_cells:,}", *ours, once(smt.tl.overlap_test, adata, **DESIGN)[0])


def against_milo():
    from milo import milo_pvalue

    milo_pvalue(study(10_000))  # Compiles its search.
    adata = study(100_000)
    ours, theirs = seconds(smt.tl.population_test, adata, **DESIGN, within=15), once(milo_pvalue, adata)[0]
    show("Cells", "Population test, s", "Milo with its graph, s", "Ratio")
    show("100,000", ours, theirs, theirs / ours)
