"""Each cell's cross entropy and entropy."""

import math
from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.cross_entropy.affinities import tsne_weights, umap_weights
from sc_mixtest._core.cross_entropy.normalizer import student_sum
from sc_mixtest._core.jit import kernel
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Effort, Search, find_neighbors
from sc_mixtest._core.search.metrics import neighbor_distances, prepare
from sc_mixtest._core.search.ties import squared_distance
from sc_mixtest._core.search.tree import nearby_order
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import Advance, share

_LEAST_Q = 1e-12
_EDGES_PER_TASK = 2**17
_SUMS = 16  # Fixed, so that the order of additions does not depend on the number of threads.


@dataclass(frozen=True)
class Tsne:
    """The t-SNE kernel; ``normalize`` is "rows" or "global"."""

    perplexity: float
    normalize: str

    @property
    def k(self) -> int:
        """The other cells in a neighbourhood."""
        return int(3 * self.perplexity)


@dataclass(frozen=True)
class Umap:
    """The UMAP kernel. As in UMAP, ``n_neighbors`` counts the cell itself."""

    n_neighbors: int
    a: float
    b: float

    @property
    def k(self) -> int:
        """The other cells in a neighbourhood."""
        return self.n_neighbors - 1


def point_cross_entropy(
    runner: Runner, advance: Advance, x: Floats, y: Floats, model: Tsne | Umap, search: Search
) -> tuple[Floats, Effort]:
    """Return two rows, the cross entropy and the entropy, for the map ``y`` of the space ``x``."""
    n_cells = len(x)
    y = y.astype(np.float64)
    z = runner.submit(student_sum, y) if isinstance(model, Tsne) else None
    nearby = runner.submit(nearby_order, x)
    graph, effort = find_neighbors(runner, share(advance, 0.7), x, n_cells, model.k, search)
    neighbors, prepared = graph.result(), prepare(x, search.metric)
    weights = np.empty(neighbors.shape, np.float32)
    order = nearby.result()

    def weigh(cells: Ints) -> int:
        distances = neighbor_distances(prepared, cells, neighbors[cells], search.metric)
        weights[cells] = (
            tsne_weights(distances, model.perplexity) if isinstance(model, Tsne) else umap_weights(distances)
        )
        return len(cells)

    for part in [runner.submit(weigh, cells) for cells in np.array_split(order, -(-neighbors.size // _EDGES_PER_TASK))]:
        advance(0.15 * part.result())
    log_scale = math.log(z.result() / n_cells) if z else 0.0

    def add_up(cells: Ints) -> Floats:
        sums = np.zeros((2, n_cells))
        if isinstance(model, Tsne):
            by_rows = model.normalize == "rows"
            _tsne_sums(neighbors, weights, y, log_scale, by_rows, cells, np.empty(model.k), sums)
        else:
            _umap_sums(neighbors, weights, y, model.a, model.b, cells, np.empty(model.k), sums)
        return sums

    values = np.zeros((2, n_cells))
    parts = [runner.submit(add_up, cells) for cells in np.array_split(order, _SUMS)]
    while parts:
        values += parts.pop(0).result()
        advance(0.15 * n_cells / _SUMS)
    return values, effort


@kernel
def _returned_weights(neighbors: Ints, weights: Floats, cell: int, out: Floats) -> None:
    """Write the weight that each neighbour gives back to the cell, or −1 if the cell is not among its own."""
    k = np.uint64(neighbors.shape[1])
    for slot in range(k):
        other = np.uint32(neighbors[cell, slot])
        place = np.uint32(0)
        for back in range(k):  # Without an early exit, this is a few vector instructions.
            place = np.uint32(
                place | (np.uint32(back + 1) if neighbors[other, back] == np.int32(cell) else np.uint32(0))
            )
        out[slot] = place
    for slot in range(k):  # A loop of its own, so that these cache misses overlap.
        out[slot] = weights[neighbors[cell, slot], int(out[slot]) - 1] if out[slot] else -1.0


@kernel
def _surprisal(p: float) -> float:
    return -p * math.log(p) if p > 0 else 0.0


@kernel
def _tsne_sums(
    neighbors: Ints,
    weights: Floats,
    y: Floats,
    log_scale: float,
    by_rows: bool,
    cells: Ints,
    back: Floats,
    sums: Floats,
) -> None:
    for cell in cells:
        _returned_weights(neighbors, weights, cell, back)
        total = 2.0
        if by_rows:
            total = 0.0
            for slot in range(len(back)):
                total += weights[cell, slot] + max(back[slot], 0.0)
        for slot in range(len(back)):
            other = neighbors[cell, slot]
            p = (weights[cell, slot] + max(back[slot], 0.0)) / total
            cross, own = p * (log_scale + math.log(1 + squared_distance(y, cell, other))), _surprisal(p)
            sums[0, cell] += cross
            sums[1, cell] += own
            if not by_rows and back[slot] < 0:  # The other cell will not come across this pair itself.
                sums[0, other] += cross
                sums[1, other] += own


@kernel
def _umap_sums(
    neighbors: Ints, weights: Floats, y: Floats, a: float, b: float, cells: Ints, back: Floats, sums: Floats
) -> None:
    for cell in cells:
        _returned_weights(neighbors, weights, cell, back)
        for slot in range(len(back)):
            p = 1 - (1.0 - weights[cell, slot]) * (1 - max(back[slot], 0.0))
            q = 1 / (1 + a * squared_distance(y, cell, neighbors[cell, slot]) ** b)
            q = min(max(q, _LEAST_Q), 1 - _LEAST_Q)
            sums[0, cell] -= p * math.log(q) + (1 - p) * math.log1p(-q)
            sums[1, cell] += _surprisal(p) + _surprisal(1 - p)
