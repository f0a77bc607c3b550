"""Replicates that do not fit the design that was asked for."""

from collections import defaultdict
from collections.abc import Mapping

from sc_mixtest._adata.labels import Cells, Key
from sc_mixtest._core.comparison.units import Unit
from sc_mixtest._messages import InputError, in_python, named
from sc_mixtest._words import listed

Units = Mapping[tuple[int, int], list[Unit]]

MAX_UNITS = 2000


def check_units(cells: Cells, keys: Mapping[str, Key | None], units: Units) -> None:
    """Refuse too many replicates, and one that lies in several blocks."""
    labels = cells.labels
    for (_, group), members in units.items():
        name = labels["groupby"].names[group]
        if len(members) > MAX_UNITS:
            raise InputError(
                f"{named('replicate_key', keys['replicate_key'])} gives the group {name!r} {len(members):,} "
                f"replicates, and the limit is {MAX_UNITS:,}. Name the column of animals, donors or samples."
            )
        for unit in members if "block_key" in labels else ():
            if (labels["block_key"].codes[unit.rows] != unit.block).any():
                raise InputError(
                    f"The replicate {labels['replicate_key'].names[unit.replicate]!r} of the group {name!r} has cells "
                    f"in several blocks of {named('block_key', keys['block_key'])}. Each must lie in one block. If "
                    f"these are different animals, name both columns in {named('replicate_key')}. Otherwise keep one "
                    f"block of each{in_python(' with mask_obs')}, or leave {named('block_key')} out."
                )


def check_pairs(cells: Cells, units: Units) -> None:
    """Refuse replicates that are in one group alone, where pairs were required."""
    groups_of: dict[int, set[int]] = defaultdict(set)
    for (_, group), members in units.items():
        for unit in members:
            groups_of[unit.replicate].add(group)
    names = cells.labels["replicate_key"].names
    if alone := [repr(names[replicate]) for replicate, groups in sorted(groups_of.items()) if len(groups) == 1]:
        raise InputError(
            f"{named('paired', True)} requires pairs, but {listed(alone)} {'is' if len(alone) == 1 else 'are'} in one "
            "group only. Give the two sides of a pair the same name, or leave that option out to pair only those "
            "replicates that have a partner."
        )
