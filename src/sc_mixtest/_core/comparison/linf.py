"""Compare groups by their distributions of cross entropy."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from sc_mixtest._core.comparison.arrangements import group_weights
from sc_mixtest._core.comparison.cell_tests import RankTest, ks_pvalues, largest_gap
from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.groups import at_most
from sc_mixtest._core.types import Bools, Floats, Ints

_COARSE_GRID, _FINE_GRID = 4096, 16384
_SMALL_DESIGN = 1000
_DRAWN_STEPS = 400
_GRID_BLOCK = 256  # A chunk of arrangements over so many values stays in cache.


def compare_distributions(
    comparison: Comparison,
    values: Floats,
    samples: Mapping[int, Floats],
    ranks: RankTest | None,
    n_permutations: int,
    seed: int,
) -> dict[str, Any]:
    """Return a comparison's row. ``samples`` has the sorted values of the state's groups that have enough cells."""
    by_replicates = comparison.by_replicates and all(comparison.kept)
    sizes = comparison.thinned_sizes() if by_replicates else None
    row = comparison.counts(sizes)
    if all(group in samples for group in comparison.groups):
        first, second = (samples[group] for group in comparison.groups)
        row["linf"], row["linf_at"] = largest_gap(first, second)
        pvalue, floor = ranks.pvalues(*comparison.groups) if ranks else ks_pvalues(first, second, row["linf"])
        row["pvalue_cells"] = pvalue
        if ranks:
            row["pvalue_kruskal"] = ranks.kruskal_pvalue
        if not comparison.by_replicates:
            row["pvalue"], row["pvalue_min"] = pvalue, floor
    return row if sizes is None else row | _by_replicates(comparison, sizes, values, n_permutations, seed)


def _by_replicates(
    comparison: Comparison, sizes: Ints, values: Floats, n_permutations: int, seed: int
) -> dict[str, float]:
    rng, design = np.random.default_rng(seed), comparison.design
    units = [_thinned(values[unit.rows], size, seed) for unit, size in zip(comparison.units, sizes, strict=True)]
    pooled, arrangements = np.sort(np.concatenate(units)), comparison.arrangements(n_permutations)
    grid = _quantiles(pooled, _FINE_GRID if max(arrangements.size, len(units)) <= _SMALL_DESIGN else _COARSE_GRID)
    cdfs = np.array([np.searchsorted(unit, grid, "right") / len(unit) for unit in units])

    blocks = [np.ascontiguousarray(cdfs[:, at : at + _GRID_BLOCK].T) for at in range(0, len(grid), _GRID_BLOCK)]

    def largest_gaps(in_first: Bools) -> Floats:
        contrasts = np.subtract(*group_weights(in_first)).T
        return np.asarray(np.max([np.abs(block @ contrasts).max(axis=0) for block in blocks], axis=0))

    observed = np.abs(np.subtract(*group_weights(design.in_first[None])) @ cdfs)[0]
    sides = (itertools.compress(units, member) for member in (design.in_first, ~design.in_first))
    within = [largest_gap(*pair)[0] for side in sides for pair in itertools.combinations(side, 2)]
    row = {
        "linf_replicates": float(observed.max()),
        "linf_replicates_at": float(grid[observed.argmax()]),
        "linf_within": float(np.median(within)) if within else np.nan,
    }
    if comparison.status == "ok":
        row["pvalue"] = arrangements.test(lambda labels: largest_gaps(labels == 0), rng)
        row["pvalue_min"] = arrangements.floor
    return row


def _thinned(values: Floats, size: int, seed: int) -> Floats:
    """Return some values at random, sorted. The order in which they come does not matter.

    The values join the seed, which alone would give every study of these sizes the same ranks, and the same error.
    """
    values = np.sort(values)
    if len(values) <= size:
        return values
    summary = np.array([values.mean(), values.std()], np.float32)  # Coarse, so that a last digit rarely matters.
    return at_most(values, size, np.random.default_rng([seed, *summary.view(np.uint32).tolist()]))


def _quantiles(sample: Floats, count: int) -> Floats:
    """Return up to ``count`` distinct values at evenly spaced ranks of a sorted sample."""
    return np.unique(sample[np.linspace(0, len(sample) - 1, min(len(sample), count)).round().astype(int)])


def steps_to_draw(sample: Floats) -> Floats:
    """Return two rows, the values and the heights of enough of a sorted sample's steps to draw it."""
    steps = _quantiles(sample, _DRAWN_STEPS)
    return np.array([steps, np.searchsorted(sample, steps, "right") / len(sample)])
