"""Distances between groups."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest.get._comparisons import comparisons, rows_of_state


def distances(adata: AnnData, key: str = "cross_entropy_test", *, state: object = None) -> pd.DataFrame:
    """Return the square table of ``linf``, or of 1 − ``overlap``, by group. Pairs that were not compared are NaN.

    A test by state needs the ``state``.
    """
    table = rows_of_state(comparisons(adata, key), state)
    names = pd.Index(table["group1"].cat.categories, name="group")
    first, second = (names.get_indexer(pd.Index(table[side].astype(str))) for side in ("group1", "group2"))
    square = np.where(np.eye(len(names), dtype=bool), 0.0, np.nan)
    square[first, second] = square[second, first] = table["linf"] if "linf" in table else 1 - table["overlap"]
    return pd.DataFrame(square, index=names, columns=names)
