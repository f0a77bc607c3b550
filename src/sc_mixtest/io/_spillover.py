"""Compensation with the spillover matrix that an FCS file carries."""

import re
from dataclasses import dataclass

import numpy as np

from sc_mixtest.io._events import Events, Values
from sc_mixtest.io._text import listing, tidy

_MAX_CONDITION = 1e6  # Past this, inverting the matrix leaves little of single-precision data.
_ALREADY_COMPENSATED = re.compile(r"(FJ)?Comp-", re.IGNORECASE)


@dataclass(frozen=True)
class Compensation:
    """The chosen channels, compensated, are ``values[:, sources] @ weights``."""

    sources: list[int]
    weights: Values


def plan_compensation(events: Events, columns: list[int], compensate: bool | None) -> Compensation | None:
    """Return how to compensate the columns, or None to leave them as they are."""
    if compensate and not events.spillover:
        raise ValueError(
            f"{events.file} carries no spillover matrix for `compensate=True` to apply. "
            "Use `compensate=False` if its values are already compensated or need no compensation."
        )
    if compensate is False or not events.spillover:
        return None
    if all(_ALREADY_COMPENSATED.match(events.channels[column].detector) for column in columns):
        return None
    try:
        sources, spillover = _parse(events)
    except ValueError as error:
        raise ValueError(
            f"{events.file} carries a spillover matrix that cannot be applied ({error}). "
            "Use `compensate=False` to read the values as they are, or export them compensated."
        ) from None

    # A row is a dye and a column a detector, so that observed = true @ spillover.
    receives = dict(zip(sources, (spillover != np.eye(len(sources))).any(axis=0), strict=True))
    changed = [events.channels[column].name for column in columns if receives.get(column)]
    if not changed:
        return None
    if compensate is None:
        raise ValueError(
            f"{events.file} carries a spillover matrix that would change {listing(changed, 3)}. "
            "Use `compensate=True` to apply it, as values straight from the instrument need, "
            "or `compensate=False` if they are already compensated or unmixed."
        )
    weights = np.eye(len(events.channels))
    weights[np.ix_(sources, sources)] = np.linalg.inv(spillover)
    needed = sorted({*sources, *columns})
    return Compensation(needed, weights[np.ix_(needed, columns)])


def _parse(events: Events) -> tuple[list[int], Values]:
    """Split "n, n detectors, n × n values" into the file's columns and a matrix."""
    size, *fields = events.spillover.rstrip(", ").split(",")
    n = int(size)
    names = [tidy(name) for name in fields[: -n * n]]
    matrix = np.array(fields[-n * n :], dtype=float).reshape(n, n)
    if np.array_equal(matrix, np.eye(n)):
        return [], np.eye(0)
    if len(names) != n or len(set(names)) != n:
        raise ValueError(f"it does not name {n} different detectors")
    detectors = [channel.detector for channel in events.channels]
    if unmatched := [name for name in names if detectors.count(name) != 1]:
        raise ValueError(f"no single channel is called {listing(unmatched, 3)}")
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > _MAX_CONDITION:
        raise ValueError("it has no inverse")
    if not np.allclose(matrix.diagonal(), 1, atol=0.01):
        raise ValueError("its diagonal is not 1")
    return [detectors.index(name) for name in names], matrix
