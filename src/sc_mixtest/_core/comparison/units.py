"""Sort cells into units, and list the comparisons between them."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sc_mixtest._core.comparison.arrangements import Arrangements, Design
from sc_mixtest._core.types import Floats, Ints

ALL_STATES = -1


class Unit(NamedTuple):
    """One replicate's cells in one group, and in one state."""

    group: int
    replicate: int
    block: int
    rows: Ints
    rank: float  # Orders units without their labels, so that renaming them changes no random draw.


@dataclass(frozen=True)
class Comparison:
    """Two groups in one state, or all groups at once. Without replicates, each group is one unit."""

    state: int
    groups: tuple[int, ...]
    sides: tuple[Sequence[Unit], ...]
    min_cells: int
    by_replicates: bool
    pairs_by_name: bool = True
    doses: tuple[float, ...] | None = None
    """Each group's place on the scale of a trend."""

    @property
    def is_overall(self) -> bool:
        """Say whether this is the one comparison of all groups and all states, which may be a trend."""
        return len(self.groups) > 2 or self.doses is not None or self.state == ALL_STATES

    @cached_property
    def _large(self) -> list[list[Unit]]:
        return [[unit for unit in side if len(unit.rows) >= self.min_cells] for side in self.sides]

    @cached_property
    def kept(self) -> list[list[Unit]]:
        """Each group's units that have enough cells and, if any block holds two groups, lie in such a block.

        A block of one group would add its own effect to every arrangement, which can hide a real difference.
        """
        n_groups = Counter(block for side in self._large for block in {unit.block for unit in side})
        shared = {block for block, count in n_groups.items() if count > 1}
        return [[unit for unit in side if unit.block in shared or not shared] for side in self._large]

    @property
    def has_cells(self) -> bool:
        """Say whether there are two groups to compare."""
        return sum(map(bool, self.kept)) > 1

    @cached_property
    def units(self) -> list[Unit]:
        """The kept units, in the order of the design."""
        return sorted(itertools.chain(*self.kept), key=lambda unit: (len(unit.rows), unit.rank))

    @cached_property
    def design(self) -> Design:
        """How the kept units' labels may move. Its groups are places in `groups`."""
        place = {group: number for number, group in enumerate(self.groups)}
        table = [(place[unit.group], unit.replicate, unit.block) for unit in self.units]
        groups, replicates, blocks = np.array(table, np.int64).reshape(-1, 3).T
        return Design.of(groups, replicates if self.pairs_by_name else np.arange(len(groups)), blocks)

    @property
    def unit_doses(self) -> Floats | None:
        """The dose of each of `units`, in a trend."""
        return None if self.doses is None else np.array(self.doses)[self.design.groups]

    def arrangements(self, n_permutations: int, *, within_strata: bool = False) -> Arrangements:
        """Return the arrangements of the groups, or of a trend's doses. See `Design.arrangements`."""
        return self.design.arrangements(n_permutations, self.unit_doses, within_strata=within_strata)

    @property
    def status(self) -> str:
        """Say whether there can be a p-value."""
        if not self.has_cells:
            return "too few cells"
        if not self.by_replicates:
            return "ok"
        counts = [len(side) for side in self.kept if side]
        n_spare = sum(counts) - (len(counts) if self.doses is None else 2)
        if n_spare < 2 or (len(self.groups) == 2 and self.doses is None and min(counts) < 2):
            return "too few replicates"
        return "ok" if self.design.pools else "confounded with block"

    @cached_property
    def _classes(self) -> Ints:
        """Each unit's group. A trend, whose groups may be single units, has only its lower and its upper half."""
        if (doses := self.unit_doses) is None:
            return self.design.groups
        return np.asarray(doses > doses.mean(), np.int64)

    def _capped_sizes(self, limit: int | None) -> Ints:
        sizes = np.array([len(unit.rows) for unit in self.units])
        most = int(min(np.median(sizes[self._classes == own]) for own in np.unique(self._classes)))
        return np.asarray(np.minimum(sizes, min(most, limit or most)))

    def thinned_sizes(self, limit: int | None = None) -> Ints:
        """Return the cells that each of `units` gives. Noisy small units and precise large ones are not exchangeable.

        None gives more than the smallest group median. That is not enough if a group with fewer units (in its block, or
        else in all) has some very small ones, since most arrangements would give their noise less weight. So the
        commoner groups are made as noisy.
        """
        if not self.has_cells:
            return np.zeros(len(self.units), np.int64)
        sizes, classes, blocks = self._capped_sizes(limit), self._classes, self.design.blocks
        in_all = np.bincount(classes).tolist()
        for pool in self.design.pools if np.ptp(sizes) else ():
            in_block = np.bincount(classes[blocks == blocks[pool[0]]], minlength=len(in_all))
            counts = list(zip(in_block.tolist(), in_all, strict=True))
            members = {own: pool[classes[pool] == own] for own in np.unique(classes[pool])}
            for rarer, commoner in itertools.permutations(sorted(members, key=counts.__getitem__), 2):
                if counts[rarer] < counts[commoner]:
                    sizes[members[commoner]] = _as_noisy(sizes[members[commoner]], sizes[members[rarer]])
        return sizes

    @property
    def is_starved(self) -> bool:
        """Say whether matching the noise of a few small units costs over half of the cells."""
        if not (self.by_replicates and self.has_cells) or len(self.units[-1].rows) <= 2 * len(self.units[0].rows):
            return False
        return bool(2 * self.thinned_sizes().sum() < self._capped_sizes(None).sum())

    def counts(self, sizes: Ints | None = None) -> dict[str, Any]:
        """Return the table's columns that account for the cells and replicates, if units are thinned to some sizes.

        An overall comparison counts all of its groups as the first.
        """
        columns: dict[str, Any] = {"status": self.status}
        given = [len(unit.rows) for unit in self.units] if sizes is None else sizes.tolist()
        first = set(self.groups if self.is_overall else self.groups[:1])
        for number, is_first in ((1, True), (2, False)):
            cells = (len(unit.rows) for unit in itertools.chain(*self.sides) if (unit.group in first) == is_first)
            used = [size for size, unit in zip(given, self.units, strict=True) if (unit.group in first) == is_first]
            columns[f"n_cells{number}"] = sum(cells)
            columns[f"n_cells_used{number}"] = sum(used) if self.has_cells else 0
            columns[f"n_replicates{number}"] = len(used)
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
