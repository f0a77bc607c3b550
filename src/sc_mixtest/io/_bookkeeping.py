"""Tell markers, by their values, from the counters, clocks and labels that no list of names foresees."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sc_mixtest._core.scale import LARGEST_TRANSFORMED, scale_of
from sc_mixtest.io._events import Values

FEWEST_EVENTS = 30
SWAMPS = "on a far larger scale than the markers"

_RUNS, _RUN_LENGTH = 20, 100
_MOST_LABELS = 100
_SWAMPING = 10


def probe_rows(n_events: int) -> NDArray[np.intp]:
    """Choose the events to judge by: unbroken runs, which show a clock, from all over the file."""
    if n_events <= _RUNS * _RUN_LENGTH:
        return np.arange(n_events)
    starts = np.linspace(0, n_events - _RUN_LENGTH, _RUNS).astype(np.intp)
    return np.add.outer(starts, np.arange(_RUN_LENGTH)).ravel()


def bookkeeping(probe: Values, stains: Sequence[bool]) -> list[str]:
    """Return why each column of one file cannot be a marker, or nothing. `stains` marks those named like one."""
    n = len(probe)
    columns = np.ascontiguousarray(probe.T, dtype=np.float64)
    steps, ordered = np.diff(columns), np.sort(columns)
    ups, downs = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    n_distinct = 1 + (np.diff(ordered) > 0).sum(axis=1)
    whole = (columns == np.rint(columns)).all(axis=1) & (ordered[:, 0] >= -1)
    alone_whole = whole & (whole.mean() < 0.5)
    # Whole-numbered measurements repeat: at least n² / 2 span pairs of them are expected to tie.
    never_ties = whole & (n_distinct == n) & (alone_whole | (n * n > 30 * (ordered[:, -1] - ordered[:, 0])))
    one_way = (ups + downs >= FEWEST_EVENTS - 1) & (np.minimum(ups, downs) <= 0.05 * (ups + downs))
    in_blocks = (ups + downs <= n / 20) & (ordered[:, n // 10] < ordered[:, -n // 10]) & whole
    unnamed = ~np.array(stains)
    rules = {
        "follows the order of events": (one_way & (unnamed | never_ties)) | (in_blocks & unnamed),
        "numbers the events": never_ties & unnamed,
        "holds one value in a file": (n_distinct == 1) & unnamed,
        "holds labels": alone_whole & (n_distinct <= min(_MOST_LABELS, n / 5)) & unnamed,
    }
    return [next((reason for reason, holds in rules.items() if holds[i]), "") for i in range(len(columns))]


def swamping(sample: Values) -> list[int]:
    """Return the few columns that would decide every distance, among others that are transformed."""
    if len(sample) < FEWEST_EVENTS:
        return []
    spread = sample.std(axis=0, dtype=np.float64)
    order = np.argsort(-spread)
    for count in range((len(order) - 1) // 2, 0, -1):
        wide, rest = order[:count], order[count:]
        if (
            spread[wide[-1]] > _SWAMPING * spread[rest[0]] > 0
            and np.abs(sample[:, wide]).max(axis=0).min() > LARGEST_TRANSFORMED
            and scale_of(sample[:, rest]) in {"transformed", "channel values"}
        ):
            return sorted(wide.tolist())
    return []
