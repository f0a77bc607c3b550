"""Line up the cells of different days, or ages, before they are clustered.

Otherwise a block has populations of its own, in which the groups cannot be compared, and a covariate bends the
frequencies in ways that a straight line does not remove. The groups' labels take no part.
"""

import numpy as np

from sc_mixtest._core.population.forest import cluster, sums_by
from sc_mixtest._core.population.model import Nuisance
from sc_mixtest._core.types import Bools, Floats, Ints

_CLUSTERS, _ROUNDS, _MOST_LEFT = 12, 6, 0.1


def nuisance_shifts(x: Floats, units: Ints, nuisance: Nuisance, rng: np.random.Generator) -> Floats:
    """Return units × dims: the move of all of a unit's cells that its block and its covariates account for.

    It is fitted within coarse clusters, since a plain mean also moves with the populations' frequencies. That finds
    only a small move, so it is tried from the plain means too, and the tighter clusters decide. Where blocks hold
    different kinds of cell, any move blurs the populations, so none is made unless the clusters agree on it.
    """
    sizes = np.bincount(units)[:, None]

    def fitted(values: Floats, cells: Bools | slice = slice(None)) -> Floats:
        means = sums_by(units[cells], values[cells], len(sizes)) / sizes
        return np.asarray(means - means.mean(axis=0) - nuisance.remove(means), x.dtype)

    def refined(shifts: Floats) -> tuple[Floats, Floats, Ints]:
        centres: Floats = (x - shifts[units])[starts]
        for _ in range(_ROUNDS):
            centres, nearest = cluster(x - shifts[units], centres)
            shifts = shifts + fitted(x - shifts[units] - centres[nearest])
        return x - shifts[units] - centres[nearest], shifts, nearest

    starts, plain = rng.choice(len(x), min(_CLUSTERS, len(x)), replace=False), fitted(x)
    residuals, shifts, nearest = min(refined(0 * plain), refined(plain), key=lambda tried: np.square(tried[0]).sum())
    left = sum(np.square(fitted(residuals, own)).sum() / own.mean() for own in nearest == np.unique(nearest)[:, None])
    return shifts if left < _MOST_LEFT * np.square(shifts).sum() else 0 * plain
