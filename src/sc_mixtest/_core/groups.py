"""Rows by label."""

from itertools import pairwise
from typing import TypeVar

import numpy as np

from sc_mixtest._core.types import LABEL, Floats, Ints

Array = TypeVar("Array", Ints, Floats)


def rows_by_code(codes: Ints, n_codes: int) -> list[Ints]:
    """Return the ascending rows that have each code. Negative codes belong to none."""
    shifted: Ints = (codes + 1).astype(LABEL if n_codes < np.iinfo(LABEL).max else np.int64)  # 16 bits sort by radix.
    order = np.argsort(shifted, kind="stable")
    edges = np.bincount(shifted, minlength=n_codes + 1).cumsum()
    return [order[start:stop] for start, stop in pairwise(edges)]


def at_most(values: Array, size: int, rng: np.random.Generator) -> Array:
    """Return up to ``size`` of the values, drawn at random and kept in order."""
    if len(values) <= size:
        return values
    return values[np.sort(rng.choice(len(values), size, replace=False))]
