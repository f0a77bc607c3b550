"""Compare groups by Morisita's index over neighbourhoods."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs

from sc_mixtest._core.comparison.arrangements import Design
from sc_mixtest._core.comparison.contrasts import Welch, group_weights, is_uneven
from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._core.pairs import label_pairs, same_side_pairs
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Effort, Search, find_neighbors
from sc_mixtest._core.types import LABEL, Bools, Floats, Ints
from sc_mixtest._progress import Advance, share

CAUTION = 1.5  # Chosen on simulated nulls; see `Welch`.
ENOUGH_EXTREMES = 100
SIZES = ["overlap", "overlap_within", "overlap_two_replicates"]

_MANY_UNITS = 200


def compare_neighborhoods(
    runner: Runner,
    advance: Advance,
    comparison: Comparison,
    sizes: Ints,
    x: Any,
    n_neighbors: int,
    n_permutations: int,
    search: Search,
) -> tuple[dict[str, Any], list[Effort]]:
    """Return a comparison's row with its units thinned to some sizes, and how its searches were done."""
    if not comparison.has_cells:
        return comparison.counts(), []
    rng, design = np.random.default_rng(search.seed), comparison.design
    rows = np.concatenate([at_most(unit.rows, size, rng) for unit, size in zip(comparison.units, sizes, strict=True)])
    labels = np.repeat(np.arange(len(sizes), dtype=LABEL), sizes)
    efforts = []

    def search_among(cells: Ints) -> tuple[Ints, Ints]:
        """Return the cells' neighbours, and the pairs among those of each two units."""
        k, told = min(n_neighbors, len(cells) // 2), share(advance, 0.5)
        neighbors, effort = find_neighbors(runner, told, take_rows(x, rows[cells]), len(cells), k, search)
        efforts.append(effort)
        return neighbors.result(), label_pairs(neighbors.result(), k, labels[cells], len(sizes))

    # The index depends on the groups' sizes, so the one that is reported comes from equal ones, a block at a time.
    blocks = design.blocks if design.pools else np.zeros(len(sizes), int)
    measured, weights = [], []
    for block in rows_by_code(blocks[labels], int(blocks.max()) + 1):
        sides = block[design.in_first[labels[block]]], block[~design.in_first[labels[block]]]
        equal = np.sort(np.concatenate([at_most(side, min(map(len, sides)), rng) for side in sides]))
        neighbors, pairs = search_among(equal)
        measured.append(_sizes(pairs, np.bincount(labels[equal], minlength=len(sizes)), design.in_first))
        weights.append(len(equal))
    with np.errstate(invalid="ignore"):
        means = (weights @ np.nan_to_num(measured)) / (weights @ ~np.isnan(measured))
    row = comparison.counts(sizes) | dict(zip(SIZES, means.clip(max=1).tolist(), strict=True))
    if comparison.status != "ok":
        return row, efforts

    if comparison.by_replicates:
        if len(equal) < len(rows):
            _, pairs = search_among(np.arange(len(rows)))
        statistic = _statistic(design, pairs / possible_pairs(sizes))
    else:
        design = Design(design.groups[labels[equal]], *np.zeros((2, len(equal)), int))

        def statistic(groups: Ints, /) -> Floats:
            return same_side_pairs(neighbors, groups == 0).astype(float)

    arrangements = design.arrangements(n_permutations)
    pvalue = arrangements.test(statistic, rng, np.inf if comparison.by_replicates else ENOUGH_EXTREMES)
    return row | {"pvalue": pvalue, "pvalue_min": arrangements.floor}, efforts


def possible_pairs(sizes: Ints) -> Floats:
    """Return the ordered pairs of different cells that each two units have."""
    return np.asarray(np.outer(sizes, sizes) - np.diag(sizes), float)


def _sizes(pairs: Ints, sizes: Ints, in_first: Bools) -> tuple[float, float, float]:
    """Return the overlap of the groups, of two such sets of replicates from one group, and of two single replicates.

    All come from the same neighbourhoods, so they compare at any number of cells.
    """
    possible, sides = possible_pairs(sizes), np.array([in_first, ~in_first], float)
    with np.errstate(divide="ignore", invalid="ignore"):
        found, chances = (sides @ counts @ sides.T for counts in (pairs, possible))
        found_own, chances_own = sides @ np.diag(pairs), sides @ np.diag(possible)
        in_group, in_unit = np.diag(found / chances), found_own / chances_own
        across_units = (np.diag(found) - found_own) / (np.diag(chances) - chances_own)
        has_peers = np.isfinite(across_units)
        of_two = across_units[has_peers].sum() / in_unit[has_peers].sum()
        within = np.where(has_peers, across_units, of_two * in_unit).sum() / in_group.sum()
        # Neighbourhoods of two cells may hold no pair from one group, which is more than full overlap.
        between = np.nan_to_num(2 * found[0, 1] / chances[0, 1] / in_group.sum(), nan=1, posinf=1)
    return float(between), float(within), float(of_two)


def _statistic(design: Design, rates: Floats) -> Callable[[Ints], Floats]:
    """Return how far apart the groups are in each arrangement."""
    if is_uneven(design):
        welch = Welch(design, rates, CAUTION)
        return lambda groups: welch.ratios(groups == 0)
    weights = np.add(*group_weights(design, design.in_first[None]))[0]
    if all(np.ptp(weights[pool]) == 0 for pool in design.pools):
        return _squared_distance(rates * np.outer(weights, weights))

    def apartness(groups: Ints) -> Floats:
        u, v = group_weights(design, groups == 0)
        from_u = u @ rates
        with np.errstate(divide="ignore"):
            return np.asarray(-2 * (from_u * v).sum(axis=1) / ((from_u * u).sum(axis=1) + (v @ rates * v).sum(axis=1)))

    return apartness


def _squared_distance(weighted: Floats) -> Callable[[Ints], Floats]:
    """Return the part of (u − v)ᵀK(u − v) that varies. Where u + v is fixed, overlap falls as it rises.

    It takes half of one product, and among many units, where no arrangements tie, that in single precision.
    """
    dtype = np.float32 if len(weighted) > _MANY_UNITS else np.float64
    upper = np.asfortranarray(np.triu(weighted / (weighted.max() or 1), 1), dtype)
    multiply: Any = get_blas_funcs("trmm", [upper])

    def statistic(groups: Ints) -> Floats:
        signs: Any = (1 - 2 * groups.astype(dtype)).T
        return np.asarray(np.einsum("ij,ij->j", multiply(1, upper, signs), signs), float)

    return statistic
