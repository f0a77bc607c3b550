"""Find tubes with too few events."""

import numpy as np

from sc_mixtest._core.types import Bools, Ints

FEWEST_EVENTS = 100
"""Fewer are too few, unless most tubes are nearly as small."""
LEAST_SHARE = 0.05
"""Of the median tube's events."""


def too_few(counts: Ints) -> Bools:
    """Say which tubes have far fewer events than the others."""
    median = float(np.median(counts))
    return np.asarray(counts < max(min(FEWEST_EVENTS, median / 2), LEAST_SHARE * median))
