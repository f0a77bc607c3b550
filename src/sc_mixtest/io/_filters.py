"""Choosing cells: by their labels, and by thresholds on channels."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sc_mixtest._core.types import Bools
from sc_mixtest._messages import InputError, UnknownKeyError, WrongTypeError, named, suggest
from sc_mixtest._words import listed
from sc_mixtest.io._events import Values
from sc_mixtest.io._sheet import header_of
from sc_mixtest.io._text import as_text, tidy

Where = Mapping[str, object] | None

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_GATE = re.compile(r"(.+?) ?([<>]=?) ?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


@dataclass(frozen=True)
class Gate:
    """A threshold on one channel."""

    text: str
    channel: str
    sign: str
    threshold: float

    def passes(self, values: Values) -> Bools:
        """Say which values are inside."""
        # In the values' own precision, so that a value which is written like the threshold equals it.
        with np.errstate(over="ignore"):
            inside: Bools = _SIGNS[self.sign](values, self.threshold)
        return inside


def parse_gate(text: str) -> Gate:
    """Read a gate such as "CD45>500"."""
    if not (parts := _GATE.fullmatch(text)):
        raise InputError(
            f"{named('gate', text)} is not a gate. Write a channel, then < or >, then a number, as in 'CD45>500'."
        )
    return Gate(text, parts[1], parts[2], float(parts[3]))


def rows_where(
    where: Where, columns: Sequence[str], read: Callable[[str], pd.Series], n_rows: int
) -> tuple[Bools, list[str]]:
    """Return the rows that have one of the given labels in each given column, and those conditions in words."""
    if where is not None and not isinstance(where, Mapping):
        raise WrongTypeError(f"{named('where', where)} must map columns to labels, as in {{'tissue': 'spleen'}}.")
    chosen, conditions = np.ones(n_rows, bool), []
    for key, wanted in (where or {}).items():
        alike = [name for name in columns if header_of(str(name)) == header_of(str(key))]
        if key not in alike and len(alike) != 1:
            raise UnknownKeyError(f"{named('where')} names {key!r}, which is not a column. {suggest(key, columns)}")
        column = key if key in alike else alike[0]
        codes, levels = pd.factorize(read(column))
        known = [tidy(as_text(level)) for level in levels]
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        labels = [tidy(as_text(label)) for label in (wanted if several else [wanted])]  # type: ignore[attr-defined]
        for label in labels:
            if label not in known:
                raise InputError(
                    f"{named('where')} asks for {label!r}, but no {column} is that. {suggest(label, known)}"
                )
        chosen &= np.isin(codes, [code for code, level in enumerate(known) if level in labels])
        conditions.append(f"{column} is {' or '.join(labels)}")
    if conditions and not chosen.any():
        raise InputError(f"There is nothing where {listed(conditions)}. Ask for less in {named('where')}.")
    return chosen, conditions
