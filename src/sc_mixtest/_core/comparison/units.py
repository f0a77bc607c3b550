"""Sort cells into units, and list the comparisons between them."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sc_mixtest._core.comparison.arrangements import Design
from sc_mixtest._core.types import Floats, Ints


class Unit(NamedTuple):
    """One replicate's cells in one group, and in one state."""

    group: int
    replicate: int
    block: int
    rows: Ints
    rank: float  # Orders units without their labels, so that renaming them changes no random draw.


@dataclass(frozen=True)
class Comparison:
    """Two groups in one state. Without replicates, each group is one unit."""

    state: int
    groups: tuple[int, int]
    sides: tuple[Sequence[Unit], Sequence[Unit]]
    min_cells: int
    by_replicates: bool

    @cached_property
    def _large(self) -> list[list[Unit]]:
        return [[unit for unit in side if len(unit.rows) >= self.min_cells] for side in self.sides]

    @cached_property
    def kept(self) -> list[list[Unit]]:
        """Each group's units that have enough cells and, if any block holds both groups, lie in such a block.

        A block of one group would add its own effect to every arrangement, which can hide a real difference.
        """
        shared = set.intersection(*({unit.block for unit in side} for side in self._large))
        return [[unit for unit in side if unit.block in shared or not shared] for side in self._large]

    @cached_property
    def units(self) -> list[Unit]:
        """The kept units, in the order of the design."""
        return sorted([*self.kept[0], *self.kept[1]], key=lambda unit: (len(unit.rows), unit.rank))

    @cached_property
    def design(self) -> Design:
        """How the kept units' labels may move."""
        groups, replicates, blocks = np.array([unit[:3] for unit in self.units], np.int64).reshape(-1, 3).T
        return Design.of(groups == self.groups[0], replicates, blocks)

    @property
    def status(self) -> str:
        """Say whether there can be a p-value."""
        if not all(self.kept):
            return "too few cells"
        return self.design.status if self.by_replicates else "ok"

    def _capped_sizes(self, limit: int | None) -> Ints:
        most = int(min(np.median([len(unit.rows) for unit in side]) for side in self.kept))
        return np.asarray(np.minimum([len(unit.rows) for unit in self.units], min(most, limit or most)))

    def thinned_sizes(self, limit: int | None = None) -> Ints:
        """Return the cells that each of `units` gives. Noisy small units and precise large ones are not exchangeable.

        None gives more than the smaller group median. That is not enough if the group with fewer units has some very
        small ones, since most arrangements would give their noise less weight. So the other group is made as noisy.
        """
        if not all(self.kept):
            return np.zeros(len(self.units), np.int64)
        sizes = self._capped_sizes(limit)
        if len(self.kept[0]) != len(self.kept[1]):
            in_rarer = self.design.in_first == (len(self.kept[0]) < len(self.kept[1]))
            for pool in self.design.pools:
                rarer, commoner = pool[in_rarer[pool]], pool[~in_rarer[pool]]
                sizes[commoner] = _as_noisy(sizes[commoner], sizes[rarer])
        return sizes

    @property
    def is_starved(self) -> bool:
        """Say whether matching the noise of a few small units costs over half of the cells."""
        if not all(self.kept) or len(self.kept[0]) == len(self.kept[1]):
            return False
        return bool(2 * self.thinned_sizes().sum() < self._capped_sizes(None).sum())

    def counts(self, sizes: Ints | None = None) -> dict[str, Any]:
        """Return the table's columns that account for the cells and replicates, if units are thinned to some sizes."""
        columns: dict[str, Any] = {"status": self.status}
        given = [len(unit.rows) for unit in self.units] if sizes is None else sizes.tolist()
        for number, (group, side, kept) in enumerate(zip(self.groups, self.sides, self.kept, strict=True), 1):
            columns[f"n_cells{number}"] = sum(len(unit.rows) for unit in side)
            used = (size for size, unit in zip(given, self.units, strict=True) if unit.group == group)
            columns[f"n_cells_used{number}"] = sum(used) if all(self.kept) else 0
            columns[f"n_replicates{number}"] = len(kept)
        if self.by_replicates:
            columns["n_paired"] = self.design.n_pairs
            columns["n_left_out"] = sum(map(len, self.sides)) - sum(map(len, self._large))
            columns["n_confounded"] = sum(map(len, self._large)) - len(self.units)
        return columns


def _as_noisy(sizes: Ints, model: Ints) -> Ints:
    """Cap sizes as little as gives them the model's sampling variance, which is in proportion to the mean of 1/n."""
    wanted = np.mean(1 / model) * (1 - 1e-12)
    caps = range(1, int(sizes.max()) + 1)
    return np.minimum(sizes, bisect.bisect_left(caps, True, key=lambda cap: np.mean(1 / sizes.clip(max=cap)) < wanted))


def find_units(
    states: Ints, groups: Ints, replicates: Ints, blocks: Ints, values: Floats | None
) -> dict[tuple[int, int], list[Unit]]:
    """Return the units of each state and group. Cells with a negative group take no part.

    Given ``values``, the order of the units does not depend on the order of the rows either.
    """
    rows = np.flatnonzero(groups >= 0)
    shape = [int(codes.max()) + 1 for codes in (states, groups, replicates)]
    keys = np.ravel_multi_index((states[rows], groups[rows], replicates[rows]), shape)
    order = np.argsort(keys, kind="stable")
    units: dict[tuple[int, int], list[Unit]] = defaultdict(list)
    for own in np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1):
        cell = own[0]
        rank = float(cell if values is None else values[own].mean())
        unit = Unit(int(groups[cell]), int(replicates[cell]), int(blocks[cell]), own, rank)
        units[int(states[cell]), unit.group].append(unit)
    return units


def group_pairs(n_groups: int, reference: int | None) -> list[tuple[int, int]]:
    """Return every pair of groups, or each other group with the reference second."""
    if reference is None:
        return list(itertools.combinations(range(n_groups), 2))
    return [(group, reference) for group in range(n_groups) if group != reference]


def mean_frequencies(units: dict[tuple[int, int], list[Unit]], min_cells: int) -> dict[tuple[int, int], float]:
    """Return each state's share of a replicate's cells, averaged over each group's large enough replicates."""
    totals: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for (_, group), members in units.items():
        for unit in members:
            totals[group][unit.replicate] += len(unit.rows)
    frequencies = {}
    for (state, group), members in units.items():
        sizes = {unit.replicate: len(unit.rows) for unit in members}
        shares = [sizes.get(replicate, 0) / total for replicate, total in totals[group].items() if total >= min_cells]
        frequencies[state, group] = float(np.mean(shares)) if shares else np.nan
    return frequencies
