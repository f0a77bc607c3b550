"""Each cell's weights over its neighbours, with the bandwidth that meets the kernel's target."""

import math

import numpy as np

from sc_mixtest._core.jit import kernel
from sc_mixtest._core.types import Floats

_TOLERANCE = 1e-7
_LONGEST_STEP = 3.0
_MOST_STEPS = 300


def tsne_weights(distances: Floats, perplexity: float) -> Floats:
    """Return Gaussian weights that sum to 1 in each row, and have the given perplexity."""
    weights = _calibrated(distances**2, perplexity, by_entropy=True)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def umap_weights(distances: Floats) -> Floats:
    """Return exponential weights that start at 1, and sum to log2 of their number in each row."""
    return _calibrated(distances, math.log2(distances.shape[1]), by_entropy=False)


def _calibrated(costs: Floats, target: float, *, by_entropy: bool) -> Floats:
    weights = np.empty(costs.shape)
    _calibrate(costs - costs.min(axis=1, keepdims=True), target, by_entropy, weights)
    return weights


@kernel
def _calibrate(gaps: Floats, target: float, by_entropy: bool, weights: Floats) -> None:
    """Set weights to exp(−β gap), finding log β by Newton's method, kept within a bracket.

    The target is for the row's perplexity, or for its sum. Both fall towards the number of nearest ties as β grows.
    """
    k = gaps.shape[1]
    for cell in range(len(gaps)):
        n_tied, mean_gap = 0, 0.0
        for slot in range(k):
            weights[cell, slot] = gaps[cell, slot] == 0
            n_tied += gaps[cell, slot] == 0
            mean_gap += gaps[cell, slot] / k
        if n_tied >= target:
            continue  # The target is out of reach, and the weights are at their limit.

        log_beta, low, high = 1.5, -math.inf, math.inf
        for _ in range(_MOST_STEPS):
            beta = math.exp(log_beta) / mean_gap
            total = first = second = 0.0
            for slot in range(k):
                exponent = min(beta * gaps[cell, slot], 700.0)
                weight = math.exp(-exponent)
                weights[cell, slot] = weight
                total += weight
                first += weight * exponent
                second += weight * exponent * exponent
            mean = first / total
            error = math.log(total / target) + (mean if by_entropy else 0.0)
            if abs(error) < _TOLERANCE:
                break
            slope = second / total - mean * mean if by_entropy else mean
            low, high = (log_beta, high) if error > 0 else (low, log_beta)
            log_beta += min(max(error / max(slope, 1e-300), -_LONGEST_STEP), _LONGEST_STEP)
            if not low < log_beta < high:
                log_beta = (low + high) / 2
