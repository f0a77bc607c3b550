"""Where on a map each group is commoner or rarer than the others."""

import numpy as np
from scipy.special import stdtrit

from sc_mixtest._core.comparison.arrangements import Design
from sc_mixtest._core.comparison.counts import label_counts
from sc_mixtest._core.types import Floats, Ints

PRIOR_CELLS = 2

_NEIGHBORS_PER_GROUP, _NEIGHBORS_PER_UNIT = 20, 10
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 100, 1000
_PLACES_PER_CHUNK = 1024
_ROUNDING = 1e-9


def neighborhood_size(design: Design, sizes: Ints) -> int:
    """Return enough neighbours to expect some cells of the smallest group, and of an average unit."""
    smallest = np.bincount(design.groups, sizes)[design.groups].min()
    wanted = max(int(_NEIGHBORS_PER_GROUP * sizes.sum() / smallest), _NEIGHBORS_PER_UNIT * len(sizes))
    return min(max(wanted, _FEWEST_NEIGHBORS), _MOST_NEIGHBORS, int(sizes.sum()) // 2)


class Enrichment:
    """Contrasts each group's density with a reference's, or with the mean of the other groups, within strata.

    A unit's density at a place is the share of its cells that are among the neighbours there. Units count equally, and
    so do groups.
    """

    def __init__(self, design: Design, sizes: Ints, reference: int | None, alpha: float) -> None:
        self.groups, own = np.unique(design.groups, return_inverse=True)
        n_groups, self._sizes = len(self.groups), sizes
        self._members = np.eye(n_groups)[own]
        model = np.hstack([self._members, np.eye(design.strata.max() + 1)[design.strata]])
        rank = np.linalg.matrix_rank(model)
        self.is_confounded = bool(rank < model.shape[1] - 1)
        if self.is_confounded:
            model, rank = self._members, n_groups
        self._model, self._fit = model, np.linalg.pinv(model)
        average = np.tile(model.mean(axis=0), (n_groups, 1))
        average[:, :n_groups] = np.eye(n_groups)
        self._own = average @ self._fit
        if reference is None:
            self._others = (self._own.sum(axis=0) - self._own) / (n_groups - 1)
        else:
            self._others = self._own[self.groups == reference].repeat(n_groups, axis=0)
        # The density that one cell stands for, on the sparser side.
        self._prior = PRIOR_CELLS * np.maximum(*(weights**2 @ (1 / sizes) for weights in (self._own, self._others)))
        self._free = (1 - (model * self._fit.T).sum(axis=1)) @ self._members
        # Each contrast pools the scatter of the groups that it involves, if they have any.
        involved = np.eye(n_groups, dtype=bool) | (reference is None or self.groups == reference)
        self._involved = involved | (involved @ self._free < _ROUNDING)[:, None]
        self.n_free = len(sizes) - int(rank)
        self._critical = stdtrit((self._involved @ self._free).clip(min=1), 1 - alpha / 2)

    def at(self, neighbors: Ints, units: Ints) -> tuple[Floats, Floats]:
        """Return places × groups of the log2 ratio, and of that ratio drawn to zero where the units disagree."""
        starts = range(0, len(neighbors), _PLACES_PER_CHUNK)
        counts = (label_counts(neighbors[at : at + _PLACES_PER_CHUNK], units, len(self._sizes)) for at in starts)
        ratio, agreement = np.concatenate([self._contrast(part / self._sizes) for part in counts], axis=1)
        return ratio, ratio * agreement

    def _contrast(self, density: Floats) -> tuple[Floats, Floats]:
        own, others = density @ self._own.T, density @ self._others.T
        ratio = np.log2((own.clip(min=0) + self._prior) / (others.clip(min=0) + self._prior))
        if not self.n_free:
            return ratio, np.ones_like(ratio)
        scatter = (density - density @ self._fit.T @ self._model.T) ** 2 @ self._members
        weights = (self._own - self._others) ** 2 @ self._members
        pooled = scatter @ self._involved.T / (self._involved @ self._free)
        has_own = self._free > _ROUNDING
        separate = np.where(has_own, scatter / np.where(has_own, self._free, 1), pooled)
        variance = np.maximum(separate @ weights.T, pooled * weights.sum(axis=1))
        squared = (own - others) ** 2
        return ratio, (squared - self._critical**2 * variance).clip(min=0) / np.where(squared > 0, squared, 1)
