"""Which rows of a result to draw."""

from collections.abc import Sequence

import pandas as pd

from sc_mixtest._adata.store import Result
from sc_mixtest._checks import whole_number
from sc_mixtest._messages import UnknownKeyError, named, suggest
from sc_mixtest.get._kinds.phrases import space_name

ONE_SIZE_TOOLS = ("within_state_mixing", "unrestricted_mixing")


def scored_in(result: Result) -> str:
    """Say, for a title, which representation a mixing result describes."""
    return f"in {space_name(result.params['use_rep'])}"


def choose(argument: str, wanted: Sequence[object] | str, known: Sequence[str]) -> list[str]:
    """Return the labels that the user asked for, which must exist."""
    names = list(dict.fromkeys(map(str, [wanted] if isinstance(wanted, str) else wanted)))
    for name in names or [""]:
        if name not in known:
            raise UnknownKeyError(f"{named(argument)} has {name!r}, which is not in the result. {suggest(name, known)}")
    return names


def worst_states(table: pd.DataFrame, states: Sequence[str] | None, max_states: int) -> tuple[list[str], str]:
    """Return the states to draw, least mixed first unless they are named, and a note if some are left out."""
    lowest = table.groupby("state", observed=True)["mixing"].min().sort_values(kind="stable")
    ranked = [str(name) for name in lowest.index]
    if states is not None:
        return choose("states", states, ranked), ""
    shown = ranked[: whole_number("max_states", max_states, 1)]
    return shown, f"The {len(shown)} least mixed of {len(ranked):,} states" if len(shown) < len(ranked) else ""
