"""Compare groups by their distributions of cross entropy."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sc_mixtest._core.comparison.arrangements import Design
from sc_mixtest._core.comparison.cell_tests import RankTest, ks_pvalues, largest_gap
from sc_mixtest._core.comparison.contrasts import Welch, group_weights, is_uneven, means_by
from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._core.types import Floats, Ints

CAUTION = 0.75  # Chosen on simulated nulls; see `Welch`.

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
    sizes = comparison.thinned_sizes() if comparison.by_replicates and comparison.has_cells else None
    row = comparison.counts(sizes)
    if row.get("n_confounded"):
        samples = {
            group: np.sort(values[np.concatenate([unit.rows for unit in side])])
            for group, side in zip(comparison.groups, comparison.kept, strict=True)
        }
    if all(group in samples for group in comparison.groups):
        first, second = (samples[group] for group in comparison.groups)
        row["linf"], row["linf_at"] = largest_gap(first, second)
        if ranks:
            row["pvalue_kruskal"] = ranks.kruskal_pvalue
            pvalue, floor = (RankTest(samples) if row.get("n_confounded") else ranks).pvalues(*comparison.groups)
        else:
            pvalue, floor = ks_pvalues(first, second, row["linf"])
        row["pvalue_cells"] = pvalue
        if not comparison.by_replicates:
            row["pvalue"], row["pvalue_min"] = pvalue, floor
    return row if sizes is None else row | _by_replicates(comparison, sizes, values, n_permutations, seed)


def block_adjustment(comparison: Comparison, values: Floats) -> tuple[Floats, Floats]:
    """Return each unit's weight in its group's curve, and the shift that takes its block's own level out of it.

    A block's level lies midway between its two groups, so it does not depend on how many replicates each has there.
    """
    design = comparison.design
    weights = np.add(*group_weights(design, design.in_first[None]))[0]
    if not (design.blocks.any() and design.pools):
        return weights, np.zeros(len(weights))
    means = np.array([np.sort(values[unit.rows]).mean() for unit in comparison.units])
    levels = means_by(design.blocks, weights * means) / means_by(design.blocks, weights)
    return weights, np.average(levels, weights=weights) - levels


def _by_replicates(
    comparison: Comparison, sizes: Ints, values: Floats, n_permutations: int, seed: int
) -> dict[str, float]:
    design, arrangements = comparison.design, comparison.arrangements(n_permutations)
    units = [_thinned(values[unit.rows], size, seed) for unit, size in zip(comparison.units, sizes, strict=True)]
    n_steps = _FINE_GRID if max(arrangements.size, len(units)) <= _SMALL_DESIGN else _COARSE_GRID
    weights, shifts = block_adjustment(comparison, values)
    grid, cdfs = _curves(units, shifts, n_steps)
    gaps = np.abs(np.where(design.in_first, weights, -weights) @ cdfs)
    row = {
        "linf_replicates": float(gaps.max()),
        "linf_replicates_at": float(grid[gaps.argmax()]),
        "linf_within": _usual_gap(units, design),
    }
    if comparison.status != "ok":
        return row
    if design.blocks.any():  # The test may not use the labels to find a block's level, so it takes the plain mean.
        _, cdfs = _curves(units, -means_by(design.blocks, np.array([unit.mean() for unit in units])), n_steps)
    pvalue = arrangements.test(_statistic(design, cdfs), np.random.default_rng(seed))
    return row | {"pvalue": pvalue, "pvalue_min": arrangements.floor}


def _curves(units: list[Floats], shifts: Floats, n_steps: int) -> tuple[Floats, Floats]:
    """Return a grid, and each shifted unit's distribution function on it."""
    units = [unit + shift for unit, shift in zip(units, shifts, strict=True)]
    grid = _quantiles(np.sort(np.concatenate(units)), n_steps)
    return grid, np.array([np.searchsorted(unit, grid, "right") / len(unit) for unit in units])


def _statistic(design: Design, cdfs: Floats) -> Callable[[Ints], Floats]:
    parts = [np.ascontiguousarray(cdfs[:, at : at + _GRID_BLOCK].T) for at in range(0, cdfs.shape[1], _GRID_BLOCK)]

    def largest_gaps(contrasts: Floats) -> Floats:
        return np.asarray(np.max([np.abs(part @ contrasts.T).max(axis=0) for part in parts], axis=0))

    if not is_uneven(design):
        return lambda groups: largest_gaps(np.subtract(*group_weights(design, groups == 0)))
    centred = cdfs - means_by(design.strata, cdfs)
    welch = Welch(design, centred @ centred.T / cdfs.shape[1], CAUTION)
    return lambda groups: welch.ratios(groups == 0, largest_gaps(welch.contrasts(groups == 0)) ** 2)


def _usual_gap(units: list[Floats], design: Design) -> float:
    """Return the median L∞ between two replicates of one group and block."""
    peers = rows_by_code(2 * design.blocks + design.groups, 2 * int(design.blocks.max()) + 2)
    gaps = [largest_gap(units[a], units[b])[0] for own in peers for a, b in itertools.combinations(own, 2)]
    return float(np.median(gaps)) if gaps else np.nan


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
