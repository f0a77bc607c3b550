"""A study's design, read from ``obs`` and checked for both tests."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from sc_mixtest._adata.labels import Cells, Mask, select_cells
from sc_mixtest._checks import one_of, required_key, whole_number
from sc_mixtest._core.comparison.adjust import ALIASES, CORRECTIONS
from sc_mixtest._core.comparison.units import Comparison, Unit, find_units, group_pairs
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._messages import InputError, UnknownKeyError, named, suggest, warn
from sc_mixtest._words import counted
from sc_mixtest.tl._searching import MAX_PERMUTATIONS

MAX_COMPARISONS = 200_000
MAX_UNITS = 2000


@dataclass(frozen=True)
class Study:
    """The comparisons to make."""

    keys: dict[str, str | None]
    cells: Cells
    units: dict[tuple[int, int], list[Unit]]
    comparisons: list[Comparison]
    settings: dict[str, Any]

    @property
    def params(self) -> dict[str, Any]:
        """The settings to store."""
        return {**self.keys, **self.settings, **self.cells.counts}


def default_permutations(n_permutations: int | None, *, on_cells: bool) -> int:
    """Return the number asked for, or else the default for permuting cells or replicates."""
    if n_permutations is not None:
        return n_permutations
    return 999 if on_cells else 9999


def read_study(
    adata: AnnData,
    keys: dict[str, str | None],
    reference: object,
    correction: str,
    n_permutations: int,
    min_cells: int,
    mask_obs: Mask,
    values: Floats | None = None,
) -> Study:
    """Check a design. ``keys`` has groupby, replicate_key, state_key and block_key."""
    groupby, by_replicates = required_key("groupby", keys["groupby"]), keys["replicate_key"] is not None
    settings = {
        "reference": None if reference is None else str(reference),
        "correction": one_of("correction", ALIASES.get(correction, correction), CORRECTIONS),
        "n_permutations": whole_number("n_permutations", n_permutations, 1, MAX_PERMUTATIONS),
        "min_cells": whole_number("min_cells", min_cells, 2),
        "thinning": "median and variance" if by_replicates else None,
    }
    if keys["block_key"] is not None and not by_replicates:
        raise InputError("block_key restricts how replicates are permuted, so it needs a replicate_key.")
    cells = select_cells(adata, mask_obs, keys, None if values is None else ~np.isnan(values))
    groups = cells.labels["groupby"]
    if len(groups.names) < 2:
        raise InputError(f"{named('groupby', groupby)} has only the group {groups.names[0]!r}. A comparison needs two.")
    if reference is not None and str(reference) not in groups.names:
        raise UnknownKeyError(
            f"{named('reference', reference)} is not a group of {groupby!r}. {suggest(reference, groups.names)}"
        )

    def codes(argument: str) -> Ints:
        return cells.labels[argument].codes if argument in cells.labels else np.zeros(adata.n_obs, np.int32)

    n_states, n_groups = int(codes("state_key").max()) + 1, len(groups.names)
    n_comparisons = n_states * (n_groups * (n_groups - 1) // 2 if reference is None else n_groups - 1)
    if n_comparisons > MAX_COMPARISONS:
        raise InputError(
            f"{named('groupby', groupby)} gives {n_comparisons:,} comparisons, and the limit is {MAX_COMPARISONS:,}. "
            "Name a reference group, or use fewer groups or states."
        )
    units = find_units(codes("state_key"), groups.codes, codes("replicate_key"), codes("block_key"), values)
    _check_units(cells, keys, units)
    comparisons = [
        Comparison(state, pair, (units[state, pair[0]], units[state, pair[1]]), min_cells, by_replicates)
        for state in range(n_states)
        for pair in group_pairs(n_groups, None if reference is None else groups.names.index(str(reference)))
    ]
    if n_starved := sum(comparison.is_starved for comparison in comparisons):
        warn(
            f"In {n_starved:,} of {counted(len(comparisons), 'comparison')}, the group with fewer replicates has a "
            "very small one. To keep the p-value valid, over half of the cells go unused, so a difference may be "
            "missed. Raise min_cells to leave that replicate out instead."
        )
    return Study(keys, cells, units, comparisons, settings)


def _check_units(cells: Cells, keys: dict[str, str | None], units: dict[tuple[int, int], list[Unit]]) -> None:
    labels = cells.labels
    for (_, group), members in units.items():
        name = labels["groupby"].names[group]
        if len(members) > MAX_UNITS:
            raise InputError(
                f"replicate_key={keys['replicate_key']!r} gives the group {name!r} {len(members):,} replicates, and "
                f"the limit is {MAX_UNITS:,}. Name the column of animals, donors or samples."
            )
        for unit in members if "block_key" in labels else ():
            if (labels["block_key"].codes[unit.rows] != unit.block).any():
                raise InputError(
                    f"The replicate {labels['replicate_key'].names[unit.replicate]!r} of the group {name!r} has cells "
                    f"in several blocks of block_key={keys['block_key']!r}. Each must lie in one block: "
                    "keep one with mask_obs, or leave block_key out."
                )
