"""Find the labels that batches are nested in, which mixing the batches would erase."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.labels import Labels, read_column
from sc_mixtest._core.groups import at_most

_FIRST_LOOK = 2000


def nesting_columns(
    adata: AnnData, batches: Labels, state_columns: Collection[str], batch_columns: Collection[str]
) -> dict[str, list[str]]:
    """Return the columns that have one value in each batch: those with fewer values than batches, and the others."""
    found: dict[str, list[str]] = {"nested_in": [], "same_as_batch": []}
    rows = np.flatnonzero(batches.codes >= 0)
    some = at_most(rows, _FIRST_LOOK, np.random.default_rng(0))
    is_lazy = not isinstance(adata.obs, pd.DataFrame)
    for name, dtype in adata.obs.dtypes.items():
        is_label = dtype == "category" or not (is_lazy or pd.api.types.is_float_dtype(dtype))
        if not (is_label and isinstance(name, str)) or name in state_columns or (adata.obs.columns == name).sum() > 1:
            continue
        column = read_column(adata, name, "key")
        if not _count_values(column.iloc[some], batches.codes[some]):
            continue
        n_values, n_batches = _count_values(column.iloc[rows], batches.codes[rows]), len(batches.names)
        if 1 < n_values < n_batches:
            found["nested_in"].append(name)
        elif 1 < n_values == n_batches and name not in batch_columns:
            found["same_as_batch"].append(name)
    return found


def _count_values(column: pd.Series, batches: np.ndarray) -> int:
    """Return the number of a column's values, or 0 if some batch has several."""
    codes, values = pd.factorize(column.map(str, na_action="ignore") if column.dtype == object else column)
    codes, batches = codes[codes >= 0], batches[codes >= 0]
    of_batch = np.zeros(batches.max(initial=0) + 1, int)
    of_batch[batches] = codes
    return len(values) if (of_batch[batches] == codes).all() else 0
