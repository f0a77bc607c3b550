"""Rank embeddings without blending their scores. Arrays have a row an embedding, and a column a state."""

from typing import NamedTuple

import numpy as np

from sc_mixtest._core.types import Bools, Floats, Ints

PURITY_ALLOWANCE = 0.05
# Laying two states on each other at least halves the smaller one's purity.
LOST_SHARE, LOST_DROP, LOST_ERRORS, LOST_FROM_CELLS = 0.25, 0.1, 2.5, 10
NOISE_PURITY = 0.1
LEAST_STRUCTURE = 0.15  # Real neural integrations keep about 0.35 of each other's, and noise none.
TIE = 0.02
RESAMPLES = 2000


class Lead(NamedTuple):
    """One embedding against another, over the states that both score."""

    n_states: int
    n_beats: int
    n_beaten: int
    mixing_difference: float
    resampled_states_low: float
    resampled_states_high: float
    purity_difference: float


def lost_states(purity: Floats, error: Floats, before: Floats, error_before: Floats, sizes: Ints) -> Bools:
    """Return where a state's purity is far below what it was, and by more than sampling explains."""
    allowed = np.maximum(np.maximum(LOST_SHARE * before, LOST_DROP), LOST_ERRORS * np.hypot(error, error_before))
    return np.asarray((before - purity > allowed) & (sizes >= LOST_FROM_CELLS))


def lead(mixing: Floats, purity: Floats, seed: int) -> Lead:
    """Compare the first of two rows with the second. The interval holds 95% of the means over resampled states."""
    scored = ~np.isnan(mixing[0] - mixing[1])
    gain, kept = (mixing[0] - mixing[1])[scored], (purity[0] - purity[1])[scored]
    if not len(gain):
        return Lead(0, 0, 0, np.nan, np.nan, np.nan, np.nan)
    low = high = np.nan
    if len(gain) > 1:
        rng = np.random.default_rng(seed)
        ordered = gain[np.argsort(np.abs(gain), kind="stable")]  # The same draws, however the states are named.
        low, high = np.quantile(
            ordered[rng.integers(len(gain), size=(RESAMPLES, len(gain)))].mean(axis=1), [0.025, 0.975]
        )
    beats, beaten = (int(((sign * gain > 0) & (sign * kept >= -PURITY_ALLOWANCE)).sum()) for sign in (1, -1))
    return Lead(len(gain), beats, beaten, float(gain.mean()), float(low), float(high), float(kept.mean()))


def rank(eligible: Bools, mean_mixing: Floats) -> Floats:
    """Return one more than the number of eligible embeddings that clearly mix better; the rest get NaN."""
    return np.where(eligible, 1 + (mean_mixing[eligible, None] - mean_mixing >= TIE).sum(axis=0), np.nan)
