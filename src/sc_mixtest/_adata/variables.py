"""The names of a representation's columns, and the variables that can describe it."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array, issparse

from sc_mixtest._adata.representation import Representation, count_columns
from sc_mixtest._core.types import Ints
from sc_mixtest._words import map_name, told_apart


def axis_names(adata: AnnData, representation: Representation) -> list[str]:
    """Return a different name for each column: its variable's, its own, or one such as "PC3"."""
    key, n_columns = representation.use_rep, count_columns(adata, representation)
    names = getattr(adata.obsm[key], "columns", None) if key in adata.obsm else adata.var_names
    if names is None:
        stem = "PC" if map_name(key) == "PCA" else f"{map_name(key)} axis "
        names = [f"{stem}{number + 1}" for number in range(n_columns)]
    return told_apart([str(name) for name in list(names)[:n_columns]])


def rows_in_memory(adata: AnnData, rows: Ints) -> Any:
    """Return some rows of ``X`` in float64, or None if it is absent, on disk, empty, or has gaps."""
    x: Any = None if adata.isbacked else adata.X
    is_sparse, is_dense = bool(issparse(x)), isinstance(x, np.ndarray)
    if not (is_sparse or is_dense) or not adata.n_vars or x.dtype.kind not in "biuf":
        return None
    taken = csr_array(x.tocsr()[rows], dtype=float) if is_sparse else x[rows].astype(float)
    return taken if 0 < abs(taken).sum() < np.inf else None
