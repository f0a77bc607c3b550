"""Each channel's distribution in each tube."""

from collections.abc import Sequence

import numpy as np

from sc_mixtest._core.types import Floats

N_BINS = 48
_TAIL = 0.005
_MARGIN = 0.04


def histograms(samples: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
    """Return each channel's lower and upper limit, and the shares of cells by tube, channel and bin.

    The limits hold nearly all of every tube. The few cells beyond them are in no bin.
    """
    ends = np.array([np.quantile(x, [_TAIL, 1 - _TAIL], axis=0, method="nearest") for x in samples], np.float64)
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    margin = np.where(high > low, _MARGIN * (high - low), 0.5)
    low, high = low - margin, high + margin
    shares = np.empty((len(samples), len(low), N_BINS), np.float32)
    for tube, x in enumerate(samples):
        bins = np.floor((x - low) / (high - low) * N_BINS)
        places = (bins + N_BINS * np.arange(len(low)))[(bins >= 0) & (bins < N_BINS)].astype(np.intp)
        shares[tube] = np.bincount(places, minlength=N_BINS * len(low)).reshape(-1, N_BINS) / len(x)
    return low, high, shares
