"""Scores of each cell's neighbourhood."""

import math

import numpy as np
from scipy.special import chdtrc

from sc_mixtest._core.jit import kernel
from sc_mixtest._core.mixing import SCORES
from sc_mixtest._core.types import Floats, Ints

_SMALLEST_EXPECTED_COUNT = 5


def cell_scores(neighbors: Ints, k: int, h: int, batches: Ints, shares: Floats) -> tuple[Floats, Ints]:
    """Return a row for each of `SCORES` and χ²'s p-value, and how often each batch is among the ``h`` nearest."""
    scores = np.full((len(SCORES) + 1, len(neighbors)), np.nan)
    counts, totals = np.zeros((2, len(shares)), np.int64)
    log_p = np.log(np.maximum(np.arange(k + 1), 1) / k)
    present = np.empty(k + 1, np.int64)
    _score(neighbors, k, h, batches, shares, np.log(shares), log_p, counts, present, scores, totals)
    if k * shares.min() >= _SMALLEST_EXPECTED_COUNT - 1e-12:
        chdtrc(len(shares) - 1, scores[-2], out=scores[-1])
    return scores, totals


@kernel
def _score(
    neighbors: Ints,
    k: int,
    h: int,
    batches: Ints,
    shares: Floats,
    log_shares: Floats,
    log_p: Floats,
    counts: Ints,
    present: Ints,
    scores: Floats,
    totals: Ints,
) -> None:
    """Visit only the batches present, so that the cost does not grow with the number of batches."""
    log_batches = math.log(len(shares))
    for cell in range(len(neighbors)):
        n_present = 0
        for slot in range(k):
            batch = batches[np.uint32(neighbors[cell, slot])]
            present[n_present] = batch
            n_present += counts[batch] == 0
            counts[batch] += 1
            totals[batch] += slot < h
        entropy = simpson = surplus = kl = chi2 = 0.0
        for at in range(n_present):
            batch = present[at]
            count, q = counts[batch], shares[batch]
            counts[batch] = 0
            p = count / k
            entropy -= p * log_p[count]
            simpson += p * p
            surplus += max(p - q, 0.0)  # Equal to the shortfall, so it is half of Σ|p − q|.
            kl += p * (log_p[count] - log_shares[batch])
            chi2 += p * p / q
        scores[0, cell] = entropy
        scores[1, cell] = entropy / log_batches
        scores[2, cell] = 1 / simpson
        scores[3, cell] = surplus
        scores[4, cell] = max(kl, 0.0)
        scores[5, cell] = max(k * (chi2 - 1), 0.0)
