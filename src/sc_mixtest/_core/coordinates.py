"""Dense rows from any kind of matrix."""

from typing import Any

import numpy as np

from sc_mixtest._core.types import Floats, Ints


def is_lazy(x: Any) -> bool:
    """Say whether a matrix is a Dask array."""
    return hasattr(x, "dask")


def as_coordinates(x: Any) -> Floats:
    """Return dense, C-ordered float32 or float64 that holds the same values."""
    x = x.toarray() if hasattr(x, "toarray") else np.asarray(x)
    return np.require(x, np.float32 if np.can_cast(x.dtype, np.float32) else np.float64, ["C", "W"])


def take_rows(x: Any, rows: Ints) -> Floats:
    """Return some rows as coordinates, without a copy if they are all of them."""
    whole = len(rows) == x.shape[0] and (np.diff(rows) > 0).all()
    return as_coordinates(x if whole else x[rows])
