"""How alike each two samples are. Both measures come as scipy orders pairs: (0, 1), (0, 2), and so on."""

import itertools

import numpy as np

from sc_mixtest._core.comparison.cell_tests import largest_gap
from sc_mixtest._core.comparison.counts import label_counts
from sc_mixtest._core.comparison.overlap import possible_pairs
from sc_mixtest._core.types import Floats, Ints

_STEPS_IN_ALL, _FEWEST_STEPS = 500_000_000, 1000


def pair_overlaps(neighbors: Ints, labels: Ints) -> Floats:
    """Return Morisita's index of each two labels, from neighbourhoods among the cells of all of them."""
    sizes = np.bincount(labels)
    counts = label_counts(neighbors, labels, len(sizes)).astype(float)
    rates = (counts.T @ counts - np.diag(counts.sum(axis=0))) / possible_pairs(sizes)
    first, second = np.triu_indices(len(sizes), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.minimum(2 * rates[first, second] / (rates[first, first] + rates[second, second]), 1))


def most_steps(n_samples: int) -> int:
    """Return the values that a sample may keep, so that the time for all pairs stays bounded."""
    return max(_STEPS_IN_ALL // n_samples**2, _FEWEST_STEPS)


def pair_gaps(samples: list[Floats]) -> Floats:
    """Return L∞ between each two samples, or NaN if one is empty. Long ones are read at evenly spaced ranks."""
    most = most_steps(len(samples))
    ranks = (np.arange(most) + 0.5) / most
    samples = [own[(ranks * len(own)).astype(int)] if len(own) > most else own for own in map(np.sort, samples)]
    return np.array(
        [largest_gap(a, b)[0] if len(a) and len(b) else np.nan for a, b in itertools.combinations(samples, 2)]
    )
