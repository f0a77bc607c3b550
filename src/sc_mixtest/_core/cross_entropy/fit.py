"""How well a map fits a space that it may have been made from.

A map keeps the very nearest neighbours of its true input better than those of any space that merely resembles it.
"""

from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.cross_entropy.affinities import tsne_weights
from sc_mixtest._core.cross_entropy.points import Tsne
from sc_mixtest._core.groups import at_most
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Search, find_neighbors
from sc_mixtest._core.search.metrics import TREE_METRICS, all_distances, neighbor_distances, prepare
from sc_mixtest._core.types import Floats, Ints

PATCH_CELLS = 3000
_N_PATCHES = 6
_N_FOCAL = 1500
_ON_MAP = 10
_FEWEST_TO_TELL, _RELATED = 200, 3.0
_PAIRS_PER_BLOCK = 2**22


@dataclass(frozen=True)
class _Patch:
    cells: Ints
    focal: Ints
    closeness: Floats


class Probe:
    """Patches of a map, within which neighbours are sought, so that the cost does not grow with the map."""

    def __init__(self, y: Floats, rng: np.random.Generator) -> None:
        y = y.astype(np.float64)
        if len(y) <= PATCH_CELLS:
            patches = [(np.arange(len(y)), at_most(np.arange(len(y)), _N_FOCAL, rng))]
        else:
            around = (np.argsort(((y - centre) ** 2).sum(axis=1))[:PATCH_CELLS] for centre in rng.choice(y, _N_PATCHES))
            inner = np.arange(PATCH_CELLS // 2)
            patches = [(cells, at_most(inner, _N_FOCAL // _N_PATCHES, rng)) for cells in around]
        self.rows: Ints = np.unique(np.concatenate([cells for cells, _ in patches]))
        self._patches = [
            _Patch(np.searchsorted(self.rows, cells), focal, _closeness(y[cells], focal)) for cells, focal in patches
        ]

    def fit(self, x: Floats, metric: str) -> Floats:
        """Return how close, from 0 to 1, the map keeps each focal cell's nearest neighbour. ``x`` holds `rows`.

        With more neighbours than one, a UMAP would seem to fit a smoothed space better than its own.
        """
        fits = [
            patch.closeness[np.arange(len(patch.focal)), _nearest(x[patch.cells], patch.focal, metric)]
            for patch in self._patches
        ]
        return np.concatenate(fits) * np.isfinite(x).all()


def _closeness(y: Floats, focal: Ints) -> Floats:
    """Return 1 at a cell's own place, and a half at its tenth neighbour on the map."""
    squared = all_distances(y[focal], y, "euclidean") ** 2
    rank = min(_ON_MAP, len(y) - 1)
    reach = np.partition(squared, rank, axis=1)[:, [rank]] + 1e-30
    return np.asarray(reach / (reach + squared), np.float32)


def _nearest(x: Floats, focal: Ints, metric: str) -> Ints:
    with np.errstate(all="ignore"):  # A space that is only a candidate has not been checked.
        if metric in TREE_METRICS:
            x = np.nan_to_num(prepare(x.astype(np.float64), metric))
            x -= x.mean(axis=0)
            ranking = np.column_stack([-2 * x[focal], np.ones(len(focal))]) @ np.column_stack([x, (x**2).sum(axis=1)]).T
        else:
            ranking = all_distances(x[focal], x, metric)
    ranking[np.arange(len(focal)), focal] = np.inf
    return np.asarray(ranking.argmin(axis=1))


def lead(fit: Floats, other: Floats) -> tuple[float, float]:
    """Return how much better one fit is than another: as a share of itself, and in standard errors."""
    gain = fit - other
    return float(gain.mean() / (fit.mean() or 1)), float(gain.mean() * np.sqrt(len(gain)) / (gain.std() or 1))


def is_related(x: Floats, y: Floats, metric: str, rng: np.random.Generator) -> bool:
    """Say whether a map keeps neighbours closer than chance would, or has too few distinct cells to tell."""
    if len(np.unique(x, axis=0)) < _FEWEST_TO_TELL:
        return True
    probe = Probe(y, rng)
    x = x[probe.rows]
    return lead(probe.fit(x, metric), probe.fit(rng.permutation(x), metric))[1] > _RELATED


def spread(x: Floats) -> float:
    """Return the total variance: a mark of some coordinates that neither the order of rows nor a rotation changes."""
    return float(sum(column.var(dtype=np.float64) for column in x.T))


def balance(runner: Runner, x: Floats, y: Floats, model: Tsne, search: Search) -> float:
    """Return how close a t-SNE keeps neighbours, as a share of how close its own forces would hold them.

    Where neither stretching nor shrinking the map lowers its cost, Σ p w = Σ q w, for w = 1 / (1 + d²). So the ratio is
    1 for a finished t-SNE of these cells in this space, and more for one that was stopped early. It is less if the
    neighbours are not the ones that it was made from: in another space, or after cells were removed.
    """
    y = y.astype(np.float64)
    focal = at_most(np.arange(len(y)), _N_FOCAL, np.random.default_rng(search.seed))
    neighbors = find_neighbors(runner, lambda _: None, x, len(x), model.k, search, focal)[0].result()
    p = tsne_weights(neighbor_distances(prepare(x, search.metric), focal, neighbors, search.metric), model.perplexity)
    kept = (p / (1 + neighbor_distances(y, focal, neighbors, "euclidean") ** 2)).sum(axis=1).mean()
    sums = np.full(2, -float(len(focal)))  # Each focal cell meets itself.
    for block in np.array_split(focal, -(-len(focal) * len(y) // _PAIRS_PER_BLOCK)):
        w = 1 / (1 + all_distances(y[block], y, "euclidean") ** 2)
        sums += w.sum(), (w**2).sum()
    return float(kept * sums[0] / sums[1]) if sums[1] > 0 else 0.0
