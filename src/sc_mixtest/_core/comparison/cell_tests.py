"""The published tests, in which cells are the unit. Every sample here is sorted."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import kolmogorov, ndtr

from sc_mixtest._core.jit import kernel
from sc_mixtest._core.types import Bools, Floats

_EXACT_KS_BELOW = 10_000
_EXACT_WILCOXON_BELOW = 50


@kernel
def largest_gap(first: Floats, second: Floats) -> tuple[float, float]:
    """Return L∞ between two empirical distribution functions, and the value at which it first occurs."""
    n1, n2 = len(first), len(second)
    i, j, largest, where = 0, 0, 0, min(first[0], second[0])
    while i < n1 and j < n2:
        value = min(first[i], second[j])
        i, j = i + (first[i] == value), j + (second[j] == value)
        while i < n1 and first[i] == value:  # A gap counts only after the last of some tied values.
            i += 1
        while j < n2 and second[j] == value:
            j += 1
        gap = abs(i * n2 - j * n1)
        if gap > largest:
            largest, where = gap, value
    return largest / (n1 * n2), where


def ks_pvalues(first: Floats, second: Floats, linf: float) -> tuple[float, float]:
    """Return the two-sided Kolmogorov–Smirnov p-value, and the smallest that samples of these sizes can give."""
    n1, n2 = len(first), len(second)
    if n1 * n2 >= _EXACT_KS_BELOW:
        scale = math.sqrt(n1 * n2 / (n1 + n2))
        return float(kolmogorov(scale * linf)), float(kolmogorov(scale))
    pooled = np.sort(np.concatenate([first, second]))
    ends_a_run = np.concatenate([[False], pooled[1:] != pooled[:-1], [True]])
    pvalue = _exact_ks(n1, n2, round(linf * n1 * n2), ends_a_run, np.zeros(n2 + 1))
    return pvalue, min(2 / math.comb(n1 + n2, n1), pvalue)


@kernel
def _exact_ks(n1: int, n2: int, gap: int, ends_a_run: Bools, reached: Floats) -> float:
    """Return the share of all orderings whose gap is at least this large, given the ties.

    An ordering is a lattice path. ``reached[j]`` is the share of the paths to (i, j) that have met the gap.
    """
    for i in range(n1 + 1):
        for j in range(n2 + 1):
            if ends_a_run[i + j] and abs(i * n2 - j * n1) >= gap:
                reached[j] = 1.0
            elif i + j:
                reached[j] = (i * reached[j] + j * reached[j - 1]) / (i + j)
    return float(reached[n2])


class RankTest:
    """Wilcoxon's test for two groups; for more, Kruskal and Wallis's, with Dunn's for each pair."""

    def __init__(self, samples: Mapping[int, Floats]) -> None:
        from scipy.stats import chi2

        self._samples = samples
        pooled = np.sort(np.concatenate([np.empty(0), *samples.values()]))
        self._n = len(pooled)
        ranks = {
            group: (np.searchsorted(pooled, values) + np.searchsorted(pooled, values, "right") - self._n) / 2
            for group, values in samples.items()
        }  # Centred on zero.
        self._means = {group: float(own.mean()) for group, own in ranks.items()}
        self._variance = sum(float(own @ own) for own in ranks.values()) / max(self._n - 1, 1)
        self.kruskal_pvalue = np.nan
        if len(samples) > 2:
            between = sum(len(samples[group]) * mean**2 for group, mean in self._means.items())
            self.kruskal_pvalue = float(chi2.sf(between / self._variance, len(samples) - 1)) if self._variance else 1.0

    def pvalues(self, first: int, second: int) -> tuple[float, float]:
        """Return a pair's two-sided p-value, and the one that these groups would give at their furthest apart."""
        a, b = self._samples[first], self._samples[second]
        if not self._variance:
            return 1.0, 1.0
        if len(self._samples) == 2:
            pvalue, floor = _wilcoxon(a, b), _wilcoxon(np.arange(-len(a), 0.0), np.arange(float(len(b))))
        else:
            error = math.sqrt(self._variance * (1 / len(a) + 1 / len(b)))
            gaps = abs(self._means[first] - self._means[second]), self._n - (len(a) + len(b)) / 2
            pvalue, floor = (float(2 * ndtr(-gap / error)) for gap in gaps)
        return pvalue, min(floor, pvalue)


def _wilcoxon(first: Floats, second: Floats) -> float:
    """Choose between the exact and the normal p-value as R does."""
    from scipy.stats import mannwhitneyu

    is_small = max(len(first), len(second)) < _EXACT_WILCOXON_BELOW
    is_exact = is_small and len(np.union1d(first, second)) == len(first) + len(second)
    return float(mannwhitneyu(first, second, method="exact" if is_exact else "asymptotic").pvalue)
