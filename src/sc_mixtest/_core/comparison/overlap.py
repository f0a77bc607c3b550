"""Compare groups by Morisita's index over neighbourhoods."""

from typing import Any

import numpy as np

from sc_mixtest._core.comparison.arrangements import Design, group_weights
from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.groups import at_most
from sc_mixtest._core.pairs import label_pairs, same_side_pairs
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Effort, Search, find_neighbors
from sc_mixtest._core.types import LABEL, Bools, Floats, Ints
from sc_mixtest._progress import Advance, share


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
    if not all(comparison.kept):
        return comparison.counts(), []
    rng = np.random.default_rng(search.seed)
    units = [at_most(unit.rows, size, rng) for unit, size in zip(comparison.units, sizes, strict=True)]
    rows = np.concatenate(units)
    efforts = []

    def graph(cells: Ints) -> Ints:
        k = min(n_neighbors, len(cells) // 2)
        neighbors, effort = find_neighbors(runner, share(advance, 0.5), take_rows(x, cells), len(cells), k, search)
        efforts.append(effort)
        return neighbors.result()

    # The index depends on the groups' sizes, so the one that is reported comes from equal ones.
    in_first = np.repeat(comparison.design.in_first, sizes)
    sides = np.flatnonzero(in_first), np.flatnonzero(~in_first)
    equal = np.sort(np.concatenate([at_most(side, min(map(len, sides)), rng) for side in sides]))
    balanced, halves = graph(rows[equal]), in_first[equal]
    row = comparison.counts(sizes) | {"overlap": min(float(_two_group_overlap(balanced, halves[None])[0]), 1.0)}
    if comparison.status != "ok":
        return row, efforts

    if comparison.by_replicates:
        design = comparison.design
        neighbors = balanced if len(equal) == len(rows) else graph(rows)
        labels = np.repeat(np.arange(len(units), dtype=LABEL), sizes)
        rates = _pair_rates(label_pairs(neighbors, neighbors.shape[1], labels, len(units)), sizes)

        def apartness(in_first: Bools) -> Floats:
            return -_overlap(rates, in_first)
    else:
        design = Design(np.where(halves, 0, 1), *np.zeros((2, len(halves)), int))

        def apartness(in_first: Bools) -> Floats:
            return -_two_group_overlap(balanced, in_first)

    arrangements = design.arrangements(n_permutations)
    pvalue = arrangements.test(lambda labels: apartness(labels == 0), rng)
    return row | {"pvalue": pvalue, "pvalue_min": arrangements.floor}, efforts


def _pair_rates(pairs: Ints, sizes: Ints) -> Floats:
    """Return K without its constant factor, which cancels: pairs among neighbours, for each possible pair of cells."""
    return np.asarray(pairs / (np.outer(sizes, sizes) - np.diag(sizes)))


def _overlap(rates: Floats, in_first: Bools) -> Floats:
    u, v = group_weights(in_first)
    from_u = u @ rates
    with np.errstate(divide="ignore"):
        return np.asarray(2 * (from_u * v).sum(axis=1) / ((from_u * u).sum(axis=1) + (v @ rates * v).sum(axis=1)))


def _two_group_overlap(neighbors: Ints, in_first: Bools) -> Floats:
    """Return `_overlap` for two units of equal size. Pairs that do not share a group lie across them."""
    n_cells, k = neighbors.shape
    same = same_side_pairs(neighbors, in_first)
    across, n_each = n_cells * k * (k - 1) - same, n_cells // 2
    with np.errstate(divide="ignore"):
        return np.asarray(across / same * (n_each - 1) / n_each)
