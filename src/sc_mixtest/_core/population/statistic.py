"""Score every feature, and take the largest score under each arrangement of the replicates (Westfall and Young).

Once a feature is divided by a number that does not depend on the labels, its moderated t or F rises with the square of
its product with the tested term. So one matrix product scores every feature under many arrangements.
"""

from typing import NamedTuple

import numpy as np

from sc_mixtest._core.jit import fast_kernel
from sc_mixtest._core.population import LEVEL
from sc_mixtest._core.population.features import Family
from sc_mixtest._core.population.model import Model
from sc_mixtest._core.types import Floats, Ints

PRIOR_DF, LIGHT_PRIOR_DF, LIGHT_PENALTY = 22, 2, 7.0
MARKER_PENALTY, SCALE_PENALTY = 0.6, 0.3
INFLATION_POWER, INFLATION_RANGE = 0.5, (0.4, 3.0)
_VALUES_PER_PRODUCT = 2**16


class Scores(NamedTuple):
    """A row for each feature, under the real labels.

    ``size`` is the heavily moderated ratio alone, which puts large changes before small but steady ones. ``direction``
    is the feature's product with the term.
    """

    kind: Ints
    population: Ints
    marker: Ints
    score: Floats
    size: Floats
    direction: Floats


class Scorer:
    """A feature's score is the better of two log likelihood ratios, less a penalty for the size of its family.

    The first leans heavily on the family's variance, which a few replicates estimate far better than one feature's. It
    is discounted under an arrangement that many levels go with, as they do when it sets like donors apart. Both steps
    would hide a change in everything at once, so the second ratio takes neither.
    """

    def __init__(self, families: list[Family], model: Model, *, is_balanced: bool) -> None:
        self._families, self._nuisance, self._n_free = families, model.nuisance, model.nuisance.n_free
        columns, rescales = [], []
        for family in families:
            y, noise = self._residuals(family.values), family.sampling_variance
            if not is_balanced:  # A few animals that vary more than the many would otherwise pass for an effect.
                norms = np.sqrt(np.mean(y**2 / (np.mean(y**2, axis=0) + noise), axis=(1, 2), keepdims=True)) + 1e-9
                y = self._residuals(y * np.sqrt(np.mean(norms**2)) / norms)
            total = np.square(y).sum(axis=0)
            heavy = total + PRIOR_DF * (noise + np.maximum(np.median(total / self._n_free - noise, axis=0), 0))
            columns.append((y / np.sqrt(heavy)).reshape(len(y), -1).T.astype(np.float32))
            rescales.append((heavy / (total + LIGHT_PRIOR_DF * noise)).astype(np.float32).ravel())
        self._features, self._rescales = columns, rescales
        self._penalties = [
            MARKER_PENALTY * np.log(family.values.shape[2]) + SCALE_PENALTY * np.log(2) * family.scale
            for family in families
        ]
        levels = np.vstack(
            [np.empty((0, len(model.groups))), *(z for z, f in zip(columns, families, strict=True) if f.kind == LEVEL)]
        )
        self._likeness = levels.T @ levels * self._n_free / max(np.square(levels).sum(), 1e-30)

    def _residuals(self, values: Floats) -> Floats:
        return self._nuisance.remove(values.reshape(len(values), -1)).reshape(values.shape)

    def largest(self, terms: Floats) -> Floats:
        """Return the largest score for each of arrangements × units × the term's columns."""
        contrasts = self._contrasts(terms)
        discounts, best = self._discounts(contrasts), np.full(len(terms), -np.inf)
        step = max(_VALUES_PER_PRODUCT // (len(terms) * terms.shape[2]), 64)
        for features, rescales, penalty in zip(self._features, self._rescales, self._penalties, strict=True):
            heavy, light, scratch = np.zeros((3, len(terms)), np.float32)
            for start in range(0, len(features), step):
                block = slice(start, start + step)
                _raise_maxima(_products(features[block], contrasts), rescales[block], heavy, light, scratch)
            best = np.maximum(best, self._score(heavy, light, discounts) - penalty)
        return best

    def each(self, term: Floats) -> Scores:
        """Return every feature's score for one term."""
        contrasts = self._contrasts(term[None])
        discount, parts = self._discounts(contrasts), []
        for family, features, rescales, penalty in zip(
            self._families, self._features, self._rescales, self._penalties, strict=True
        ):
            shares = np.square(_products(features, contrasts)).sum(axis=(1, 2))
            places, markers = np.divmod(np.arange(len(shares)), family.values.shape[2])
            score = self._score(shares, shares * rescales, discount) - penalty
            size = self._score(shares, 0 * shares, np.ones(1)) - penalty
            parts.append(
                (np.full(len(shares), family.kind), family.populations[places], markers, score, size, features @ term)
            )
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def _contrasts(self, terms: Floats) -> Floats:
        """Return the term's columns × arrangements × units, orthonormal and free of the nuisance."""
        left = self._residuals(terms.transpose(1, 0, 2)).transpose(1, 0, 2)
        sizes, axes = np.linalg.eigh(left.transpose(0, 2, 1) @ left)
        scales = np.where(sizes > 1e-9, sizes, np.inf) ** -0.5
        return np.ascontiguousarray((left @ (axes * scales[:, None])).transpose(2, 0, 1), np.float32)

    def _discounts(self, contrasts: Floats) -> Floats:
        inflation = (contrasts @ self._likeness * contrasts).sum(axis=2).mean(axis=0)
        return np.asarray(np.clip(inflation, *INFLATION_RANGE) ** INFLATION_POWER)

    def _score(self, heavy: Floats, light: Floats, discounts: Floats) -> Floats:
        first, second = (
            -(self._n_free + prior) / 2 * np.log1p(-np.minimum(share, 1 - 1e-3, dtype=np.float64))
            for share, prior in ((heavy, PRIOR_DF), (light, LIGHT_PRIOR_DF))
        )
        return np.asarray(np.maximum(first / discounts, second - LIGHT_PENALTY))


def _products(features: Floats, contrasts: Floats) -> Floats:
    """Return features × the term's columns × arrangements."""
    return np.asarray(features @ contrasts.reshape(-1, contrasts.shape[2]).T).reshape(-1, *contrasts.shape[:2])


@fast_kernel
def _raise_maxima(products: Floats, rescales: Floats, heavy: Floats, light: Floats, shares: Floats) -> None:
    """Keep each arrangement's largest share of a feature's moderated sum of squares that the term explains."""
    for feature in range(len(products)):
        for at in range(len(shares)):
            shares[at] = 0
        for column in range(products.shape[1]):
            for at in range(len(shares)):
                shares[at] += products[feature, column, at] * products[feature, column, at]
        for at in range(len(shares)):
            heavy[at] = max(heavy[at], shares[at])
            light[at] = max(light[at], shares[at] * rescales[feature])
