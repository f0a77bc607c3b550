"""Compensation with the spillover matrix that an FCS file carries."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from sc_mixtest._messages import InputError, named
from sc_mixtest.io._events import COMPENSATED, Events, Values
from sc_mixtest.io._text import listing, tidy

_MAX_CONDITION = 1e6  # Past this, inverting the matrix leaves little of single-precision data.

Compensate = bool | Literal["where possible"] | None


class CompensationNeededError(InputError):
    """A file carries a spillover matrix, and the caller has not said whether to apply it."""


@dataclass(frozen=True)
class Compensation:
    """What is done about a file's spillover. `inverse` undoes it among the columns `sources`."""

    status: Literal["applied", "already applied", "not applied", "no matrix", "not needed"]
    sources: list[int] = field(default_factory=list)
    inverse: Values = field(default_factory=lambda: np.eye(0))

    def take(self, values: Values, columns: list[int]) -> Values:
        """Return some columns of a file's values, compensated."""
        if not self.sources and columns == list(range(values.shape[1])):
            return values
        taken = values.take(columns, axis=1)
        if changed := [i for i, column in enumerate(columns) if column in self.sources]:
            weights = self.inverse[:, [self.sources.index(columns[i]) for i in changed]]
            taken[:, changed] = values.take(self.sources, axis=1) @ weights
        return taken


def check_compensate(compensate: bool | None) -> bool | None:
    """Refuse anything but a yes, a no or silence."""
    if compensate not in (None, True, False):
        raise InputError(f"Use {named('compensate', True)} or {named('compensate', False)}, not {compensate!r}.")
    return None if compensate is None else bool(compensate)


def plan_compensation(events: Events, columns: list[int], compensate: Compensate) -> Compensation:
    """Decide how to compensate a file, of which `columns` are analysed or gated on."""
    yes, no = named("compensate", True), named("compensate", False)
    by_flowjo = [bool(COMPENSATED.match(events.channels[column].detector)) for column in columns]
    if events.compensated or all(by_flowjo):
        return Compensation("already applied")
    try:
        sources, spillover = _parse(events)
    except ValueError as error:
        if any(by_flowjo):  # The matrix names the detectors as they were called before.
            return Compensation("already applied")
        if compensate in (False, "where possible"):
            return Compensation("not applied")
        raise (InputError if compensate else CompensationNeededError)(
            f"{events.file} carries a spillover matrix that cannot be applied ({error}). "
            f"Use {no} to read the values as they are, or export them compensated."
        ) from None

    # A row is a dye and a column a detector, so that observed = true @ spillover.
    receives = {source for i, source in enumerate(sources) if (spillover[:, i] != np.eye(len(sources))[i]).any()}
    changed = [events.channels[column].name for column in columns if column in receives]
    if not changed:
        if any(by_flowjo) or spillover.size:
            return Compensation("already applied" if any(by_flowjo) else "not needed")
        if compensate is True:
            raise InputError(
                f"{events.file} carries no spillover matrix for {yes} to apply. "
                f"Use {no} if its values are already compensated or need no compensation."
            )
        return Compensation("no matrix")
    if compensate is None:
        raise CompensationNeededError(
            f"{events.file} carries a spillover matrix that would change {listing(changed, 3)}. "
            f"Use {yes} to apply it, as values straight from the instrument need, "
            f"or {no} if they are already compensated or unmixed."
        )
    return Compensation("applied", sources, np.linalg.inv(spillover)) if compensate else Compensation("not applied")


def _parse(events: Events) -> tuple[list[int], Values]:
    """Split "n, n detectors, n × n values" into the file's columns and a matrix, which is empty if there is none."""
    size, *fields = events.spillover.rstrip(", ").split(",")
    if not fields or len(fields) == (n := int(size)):
        return [], np.eye(0)
    if not 0 < n * n <= len(fields):
        raise ValueError(f"it does not hold {n} × {n} values")
    names = [tidy(name) for name in fields[: -n * n]]
    matrix = np.array(fields[-n * n :], dtype=float).reshape(n, n)
    if np.array_equal(matrix, np.eye(n)):
        return [], matrix  # It changes nothing, so its names need not be those of any column.
    if len(names) != n or len(set(names)) != n:
        raise ValueError(f"it does not name {n} different detectors")
    if any(map(COMPENSATED.match, names)):
        raise ValueError("it names channels that are compensated already")
    detectors = [channel.detector for channel in events.channels]
    if not set(names) & set(detectors) and all(name.isdecimal() for name in names):
        detectors = [str(number + 1) for number in range(len(detectors))]
    if unmatched := [name for name in names if detectors.count(name) != 1]:
        raise ValueError(f"no single channel is called {listing(unmatched, 3)}")
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > _MAX_CONDITION:
        raise ValueError("it has no inverse")
    if not np.allclose(matrix.diagonal(), 1, atol=0.01):
        raise ValueError("its diagonal is not 1")
    return [detectors.index(name) for name in names], matrix
