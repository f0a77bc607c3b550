"""The cells to compare, and how many each sample gives."""

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest.cli._request import Request

MAX_MAPPED_CELLS = 2_000_000
_MOST_CELLS, _FEWEST_CELLS, _CELLS_IN_ALL = 5000, 1000, 120_000


@dataclass
class ChosenCells:
    """The cells, the column of their samples, and the samples' sizes and the design before any were left out."""

    adata: AnnData
    request: Request
    sample_key: str
    available: pd.Series
    plan: pd.DataFrame
    channels: pd.DataFrame | None = None
    n_unlabelled: int = 0


def default_cells(n_samples: int) -> int:
    """Return the most cells a sample gives by default, which keeps the map to minutes."""
    return min(max(_CELLS_IN_ALL // n_samples, _FEWEST_CELLS), _MOST_CELLS)


def balanced(adata: AnnData, sample_key: str, available: pd.Series, request: Request) -> AnnData:
    """Cut samples to the smallest, but do not let a tiny one starve the others."""
    size = request.cells or min(max(int(available.min()), _FEWEST_CELLS), default_cells(len(available)))
    check_map_size(int(available.clip(upper=size).sum()))
    return smt.pp.balance(adata, sample_key, n_cells=size, rng=request.seed)


def check_map_size(n_cells: int) -> None:
    """Refuse a map that is too large to finish."""
    if n_cells > MAX_MAPPED_CELLS:
        raise ValueError(
            f"That could be {n_cells:,} cells on one map, and the limit is {MAX_MAPPED_CELLS:,}. Lower --cells."
        )
