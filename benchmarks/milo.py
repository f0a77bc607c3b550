"""pertpy's Milo, as its tutorial runs it, with the solver that needs no R."""

import io
from contextlib import redirect_stderr, redirect_stdout

import numpy as np

N_NEIGHBORS = 50


def milo_pvalue(adata, transformer=None):
    """Return the smallest spatial FDR between the groups of ``obs["group"]``, its graph included."""
    import pertpy as pt
    import scanpy as sc

    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        milo = pt.tl.Milo()
        data = milo.load(adata.copy())
        data["rna"].obsm["X_pca"] = adata.X
        sc.pp.neighbors(data["rna"], n_neighbors=N_NEIGHBORS, use_rep="X_pca", transformer=transformer)
        milo.make_nhoods(data["rna"], prop=0.1)
        data = milo.count_nhoods(data, sample_col="sample")
        has_blocks = "block" in adata.obs and adata.obs["block"].nunique() > 1
        milo.da_nhoods(data, design="~block+group" if has_blocks else "~group", solver="pydeseq2")
    return float(np.nanmin(data["milo"].var["SpatialFDR"]))
