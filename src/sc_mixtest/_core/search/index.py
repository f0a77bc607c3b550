"""What every kind of index offers, and how its recall is measured."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from sc_mixtest._core.search.metrics import neighbor_distances, prepare
from sc_mixtest._core.types import Floats, Ints

TARGET_RECALL = 0.99
SMALL_SEARCH = 5000  # Up to here, a few missed neighbours would move a score, and save no time.
MODEST_SEARCH = 50_000
_FEWEST_SAMPLED, _MOST_SAMPLED, _CELLS_PER_SAMPLED = 512, 1024, 500


@dataclass(frozen=True)
class Search:
    """How to search: ``method`` is "auto", "exact", "approximate" or a scikit-learn neighbours transformer."""

    metric: str = "euclidean"
    method: Any = "auto"
    seed: int = 0


class Index(ABC):
    """Finds the ``k`` nearest other cells. Cells are asked for by position, an order that the index chooses."""

    cells: Ints
    """The row of ``x`` at each position."""

    def __init__(self, x: Floats, k: int, search: Search) -> None:
        self.x = prepare(x, search.metric)
        self.k = k
        self.search = search
        self.method = "exact"
        self.recall = 1.0

    def __sizeof__(self) -> int:
        """Tell a cluster's scheduler roughly what the index costs to keep or to move."""
        return 2 * self.x.nbytes

    @abstractmethod
    def neighbors(self, positions: Ints) -> Ints:
        """Return the rows of ``x`` that are nearest to the cells at some ascending positions, nearest first."""

    def sample(self, size: int | None = None) -> Ints:
        """Return seeded, ascending positions. By default a large search takes more, since precision saves it work."""
        n_cells = len(self.x)
        size = size or min(max(n_cells // _CELLS_PER_SAMPLED, _FEWEST_SAMPLED), _MOST_SAMPLED)
        return np.sort(np.random.default_rng(self.search.seed).choice(n_cells, min(size, n_cells), replace=False))

    def measure_recall(self, positions: Ints, found: Ints, truth: Ints) -> bool:
        """Record the share of true neighbours found, and say if it clears the target by three standard errors.

        A cell that ties with the k-th true neighbour is a true neighbour.
        """
        cells, metric = self.cells[positions], self.search.metric
        radius = neighbor_distances(self.x, cells, truth, metric).max(axis=1, keepdims=True)
        shares = (neighbor_distances(self.x, cells, found, metric) <= radius).mean(axis=1)
        self.recall = float(shares.mean())
        return bool(self.recall - 3 * shares.std() / np.sqrt(len(shares)) >= TARGET_RECALL)
