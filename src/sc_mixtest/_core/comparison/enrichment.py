"""Where on a map each group is commoner or rarer than the others."""

import numpy as np

from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Search, find_neighbors
from sc_mixtest._core.types import Floats, Ints

_NEIGHBORS_PER_GROUP = 20
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 100, 1000
_PRIOR_CELLS = 2


def enrichment(runner: Runner, y: Floats, groups: Ints, places: Ints) -> Floats:
    """Return log2 of each group's density over the other groups' mean density, at some ascending cells.

    Groups count equally, whatever their size. A prior, worth two cells of the sparser side, draws weak evidence
    towards zero.
    """
    sizes = np.bincount(groups)
    wanted = _NEIGHBORS_PER_GROUP * len(y) // int(sizes.min())
    k = min(max(wanted, _FEWEST_NEIGHBORS), _MOST_NEIGHBORS, len(y) // 2)
    if not k or len(sizes) == 1:
        return np.zeros((len(places), len(sizes)))
    neighbors, _ = find_neighbors(runner, lambda _: None, y, len(y), k, Search(method="exact"), places)
    own = np.array([np.bincount(row, minlength=len(sizes)) for row in groups[neighbors.result()]]) / sizes
    n_others = len(sizes) - 1
    others = (own.sum(axis=1, keepdims=True) - own) / n_others
    prior = _PRIOR_CELLS / np.minimum(sizes, n_others**2 / ((1 / sizes).sum() - 1 / sizes))
    return np.asarray(np.log2((own + prior) / (others + prior)))
