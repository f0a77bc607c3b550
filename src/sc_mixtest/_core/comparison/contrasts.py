"""How the units of two groups are weighed against each other: within blocks, and with regard to their noise."""

import numpy as np

from sc_mixtest._core.comparison.arrangements import Design
from sc_mixtest._core.types import Bools, Floats, Ints

_ROUNDING, _SLIVER = 1e-9, 1e-5
_MOST_AXES = 200


def group_weights(design: Design, in_first: Bools) -> tuple[Floats, Floats]:
    """Return each group's weights on the units, for each arrangement. Both groups give a block the same share.

    That share follows the block's precision, n₁n₂ / (n₁ + n₂). If no block holds both groups, blocks are ignored.
    """
    first_share = means_by(design.blocks, design.in_first.astype(float))
    if not (first_share % 1).any():
        first_share = np.array(0.5)
    first, second = in_first * (1 - first_share), ~in_first * first_share
    return first / first.sum(axis=1, keepdims=True), second / second.sum(axis=1, keepdims=True)


def means_by(codes: Ints, values: Floats) -> Floats:
    """Return, in place of each row of ``values``, the mean of the rows that share its code."""
    sums = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(sums, codes, values)
    return np.asarray((sums.T / np.bincount(codes)).T[codes])


def is_uneven(design: Design) -> bool:
    """Say whether labels move between unequal numbers of units, where unequal noise would pass for an effect."""
    return any(2 * design.in_first[pool].sum() != len(pool) for pool in design.pools)


class Welch:
    """Judges a difference between two groups against each group's own scatter, from the units' inner products.

    The ratio is Welch's, in the form that Alekseyenko (2016) gave it for distances, here on the residuals within
    strata. A few variable units still give it a longer tail than other arrangements have. So where Welch's variance
    exceeds the pooled one, the ratio is also divided by their quotient, to the power ``caution``.
    """

    def __init__(self, design: Design, gram: Floats, caution: float) -> None:
        centred = gram - means_by(design.strata, gram)
        self._places = _places(centred - means_by(design.strata, centred.T).T, _ROUNDING * np.abs(gram).max())
        self._squares = (self._places**2).sum(axis=1)
        self._first_share = means_by(design.strata, design.in_first.astype(float))
        self._free = 1 - 1 / np.bincount(design.strata)[design.strata]
        self._caution = caution

    def contrasts(self, in_first: Bools) -> Floats:
        """Return the weights that estimate the difference within strata, for each arrangement."""
        centred = in_first - self._first_share
        return np.asarray(centred / (centred**2).sum(axis=1, keepdims=True))

    def ratios(self, in_first: Bools, squared_differences: Floats | None = None) -> Floats:
        """Return each arrangement's squared difference, by default its squared length, over its variance."""
        if not (total := self._squares.sum()):
            return np.zeros(len(in_first))
        centred, contrasts = in_first - self._first_share, self.contrasts(in_first)
        along = contrasts @ self._places @ self._places.T
        lengths = (along * contrasts).sum(axis=1, keepdims=True)
        free = (self._free - centred * contrasts).clip(min=_ROUNDING)
        # A sliver of the total keeps identical replicates from dividing by zero.
        residuals = self._squares - 2 * centred * along + centred**2 * lengths + _SLIVER * total * free
        weight, scatter, n_free = (
            np.array([(part * member).sum(axis=1) for member in (in_first, ~in_first)])
            for part in (contrasts**2, residuals, free)
        )
        own = (weight * scatter / n_free).sum(axis=0)
        pooled = weight.sum(axis=0) * scatter.sum(axis=0) / n_free.sum(axis=0)
        variance = own * np.maximum(own / pooled, 1) ** self._caution
        return np.asarray((lengths[:, 0] if squared_differences is None else squared_differences) / variance)


def _places(gram: Floats, least: float) -> Floats:
    """Return points with these inner products, on their leading axes if there are very many.

    An estimate that is free of sampling noise can give an axis a negative squared length, and that axis is dropped.
    """
    basis = np.eye(len(gram), min(len(gram), _MOST_AXES))
    if len(gram) > _MOST_AXES:
        basis = np.linalg.qr(gram @ (gram @ np.random.default_rng(0).normal(size=basis.shape)))[0]
    values, vectors = np.linalg.eigh(basis.T @ gram @ basis)
    return np.asarray(basis @ vectors[:, values > least] * np.sqrt(values[values > least]))
