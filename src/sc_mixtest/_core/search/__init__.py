"""The one neighbour search, which serves every tool."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sc_mixtest._core.runner import Handle, Runner
from sc_mixtest._core.search.index import TARGET_RECALL, Index, Search
from sc_mixtest._core.search.library_index import LibraryIndex
from sc_mixtest._core.search.metrics import TREE_METRICS
from sc_mixtest._core.search.simd import LANES
from sc_mixtest._core.search.tree_index import TreeIndex
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import Advance

__all__ = ["TARGET_RECALL", "Effort", "Search", "find_neighbors"]


class Effort(NamedTuple):
    """How a search was done, and the share of true neighbours that it found."""

    method: str
    recall: float

    @classmethod
    def weakest(cls, efforts: Iterable["Effort"]) -> "Effort":
        """Describe several searches by the least exact."""
        return min(efforts, key=lambda effort: (effort.method == "exact", effort.recall), default=cls("exact", 1.0))


def find_neighbors(
    runner: Runner,
    advance: Advance,
    x: Floats | Handle[Floats],
    n_cells: int,
    k: int,
    search: Search,
    focal: Ints | None = None,
) -> tuple[Handle[Ints], Effort]:
    """Find the ``k`` nearest other rows of ``x``, nearest first, for every row or for the ``focal`` ones.

    The result does not depend on the runner. ``advance`` is called with amounts that sum to ``n_cells``.
    """
    index = runner.wait(runner.submit(_build_index, x, k, search))
    effort = runner.submit(_effort, index)
    n_queries = n_cells if focal is None else len(focal)
    positions = None if focal is None else runner.wait(runner.submit(_positions, index, focal))
    # Whole tiles, so that a packet holds the same cells however the work is divided.
    step = runner.part_size(n_queries) // LANES * LANES
    spans = [(start, min(start + step, n_queries)) for start in range(0, n_queries, step)]
    parts = runner.spread(_search_part, [(index, positions, *span) for span in spans])
    for part, (start, stop) in zip(parts, spans, strict=True):
        runner.wait(part)
        advance((stop - start) * n_cells / n_queries)
    return runner.wait(runner.submit(_assemble, index, focal, positions, *parts)), effort.result()


def _build_index(x: Floats, k: int, search: Search) -> Index:
    is_ours = search.metric in TREE_METRICS and isinstance(search.method, str)
    return TreeIndex(x, k, search) if is_ours else LibraryIndex(x, k, search)


def _effort(index: Index) -> Effort:
    return Effort(index.method, index.recall)


def _positions(index: Index, focal: Ints) -> Ints:
    return np.flatnonzero(np.isin(index.cells, focal))


def _search_part(index: Index, positions: Ints | None, start: int, stop: int) -> Ints:
    return index.neighbors(np.arange(start, stop) if positions is None else positions[start:stop])


def _assemble(index: Index, focal: Ints | None, positions: Ints | None, *parts: Ints) -> Ints:
    """Put the parts' rows in the order of ``x``, or of the ascending ``focal`` rows."""
    rows = index.cells if focal is None else np.searchsorted(focal, index.cells[positions])
    neighbors = np.empty((len(rows), index.k), np.int32)
    start = 0
    for part in parts:
        neighbors[rows[start : start + len(part)]] = part
        start += len(part)
    return neighbors
