"""The mean of each score when batch labels are shuffled: a neighbourhood is then a uniform k-subset of the state."""

import numpy as np
from scipy.special import entr, gammaln

from sc_mixtest._core.jit import kernel
from sc_mixtest._core.types import Floats, Ints

_QUADRATURE_STEP = 0.6  # The trapezoid rule then errs by under 1e-5.


def expected_scores(sizes: Ints, k: int) -> dict[str, float]:
    """Return each score's expectation, given the sizes of the state's batches."""
    n = sizes.sum()
    counts = np.arange(k + 1)
    p, q = counts / k, sizes[:, None] / n
    log_ways = _log_choose(sizes[:, None], counts)
    log_subsets = _log_choose(n, k)
    hypergeometric = np.exp(log_ways + _log_choose(n - sizes[:, None], k - counts) - log_subsets)
    entropy = float((hypergeometric * entr(p)).sum())
    return {
        "entropy": entropy,
        "entropy_norm": entropy / np.log(len(sizes)),
        "inverse_simpson": _expected_inverse_simpson(log_ways, log_subsets, sizes, k),
        "discrepancy": float((hypergeometric * np.abs(p - q)).sum() / 2),
        "kl": float(entr(q).sum()) - entropy,
        "chi2": float((len(sizes) - 1) * (n - k) / (n - 1)),
    }


def _log_choose(n: Ints | np.integer, k: Ints | int) -> Floats:
    """Return log C(n, k), which is −∞ for k > n."""
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(np.maximum(n - k + 1, 0)))


def _expected_inverse_simpson(log_ways: Floats, log_subsets: Floats, sizes: Ints, k: int) -> float:
    """Integrate E[1/S] = ∫ E[exp(−tS)] dt over log t, for S = Σ c_b², which lies between k and k².

    E[exp(−tS)] is a convolution over batches. The ways are scaled to binomial probabilities, which cannot overflow.
    """
    rate = k / sizes.sum()
    counts = np.arange(k + 1)
    log_odds, log_miss = np.log(rate / (1 - rate)), np.log1p(-rate)
    binomial = np.exp(log_ways + counts * log_odds + sizes[:, None] * log_miss)
    chance_of_k = np.exp(log_subsets + k * log_odds + sizes.sum() * log_miss)
    t = np.exp(np.arange(np.log(1e-6 / k**2), np.log(20 / k), _QUADRATURE_STEP))
    transform = np.zeros((k + 1, len(t)))
    transform[0] = 1
    _convolve(binomial, np.exp(-np.minimum(counts[:, None] ** 2 * t, 100)), transform, np.empty(len(t)))
    return float(k**2 * _QUADRATURE_STEP * (t * transform[k]).sum() / chance_of_k)


@kernel
def _convolve(binomial: Floats, decay: Floats, transform: Floats, total: Floats) -> None:
    for batch in range(len(binomial)):
        for drawn in range(len(transform) - 1, -1, -1):
            total[:] = 0
            for count in range(drawn + 1):
                chance = binomial[batch, count]
                if chance > 1e-18:
                    for node in range(len(total)):
                        total[node] += chance * decay[count, node] * transform[drawn - count, node]
            for node in range(len(total)):
                transform[drawn, node] = total[node] if total[node] > 1e-100 else 0.0
