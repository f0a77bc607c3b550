"""Rank embeddings without blending mixing and purity. Arrays have a row an embedding, and a column a state."""

from typing import NamedTuple

import numpy as np

from sc_mixtest._core.types import Bools, Floats, Ints

PURITY_ALLOWANCE = 0.05
# Laying two states on each other at least halves the smaller one's purity; sampling noise moves it by about 0.02.
LOST_SHARE, LOST_DROP, LOST_FROM_CELLS = 0.25, 0.1, 10
NOISE_PURITY = 0.1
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


def lost_states(purity: Floats, sizes: Ints) -> Bools:
    """Return where a state's purity is far below the best that any embedding gives it."""
    best = np.fmax.reduce(purity, axis=0)
    return np.asarray((best - purity > np.maximum(LOST_SHARE * best, LOST_DROP)) & (sizes >= LOST_FROM_CELLS))


def lead(mixing: Floats, purity: Floats, seed: int) -> Lead:
    """Compare the first of two rows with the second. The interval holds 95% of the means over resampled states."""
    gain, kept = mixing[0] - mixing[1], purity[0] - purity[1]
    scored = ~np.isnan(gain + kept)
    gain, kept = gain[scored], kept[scored]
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


def rank(eligible: Bools, beats: Ints, mixing: Floats, purity: Floats) -> Floats:
    """Rank the eligible embeddings by how many of the others they win against; the rest get NaN.

    ``beats[a, b]`` counts the states in which a beats b, and a wins if those outnumber the states that b mixes better.
    Among equals, one is ahead if it beats the other on their means. If each gains what the other loses, they tie.
    """
    mixes_worse = (mixing[:, None] < mixing).sum(axis=2)
    wins = ((beats > mixes_worse) & eligible).sum(axis=1)
    gain, kept = (
        np.nansum(gaps, axis=2) / np.maximum((~np.isnan(gaps)).sum(axis=2), 1)
        for gaps in (mixing[:, None] - mixing, purity[:, None] - purity)
    )
    is_ahead = (wins[:, None] > wins) | ((wins[:, None] == wins) & (gain > 0) & (kept >= -PURITY_ALLOWANCE))
    return np.where(eligible, 1 + is_ahead[eligible].sum(axis=0), np.nan)
