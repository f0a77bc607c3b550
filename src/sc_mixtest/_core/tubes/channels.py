"""Find channels that are unlike those of a tube's peers.

Animals differ most in how common each kind of cell is, and a failed stain differs in where the cells lie. So each
quantile is widened to a band, which allows for other frequencies and for sampling, and only gaps between bands count.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.tubes.design import Tubes
from sc_mixtest._core.types import Bools, Floats

LEAST_GAP = 0.3
"""As a share of the channel's range."""
LEAST_RATIO = 4.0
"""To the gap that other tubes have in that channel."""
FEWEST_TUBES = 4

_LOG_ODDS = np.linspace(-4.5, 4.5, 13)
_FREQUENCY_SLACK = 0.35  # In log odds, for each of two tubes, so frequencies may differ twofold.
_STANDARD_ERRORS = 1.5
_FULL_PEERS = 3


@dataclass(frozen=True)
class Gaps:
    """For each tube and channel, the gap to the peers, negative if the tube is lower, and whether it stands out."""

    gap: Floats
    stands_out: Bools


def channel_gaps(samples: Sequence[Floats], tubes: Tubes, trusted: Bools) -> Gaps:
    """Compare each tube with the ``trusted`` ones among its peers. A tube that has none gets NaN."""
    bands = np.array([_bands(x) for x in samples])
    low, high = bands[:, 0], bands[:, 1]
    ranges = np.median([np.ptp(np.quantile(x, [0.01, 0.99], axis=0), axis=0) for x in samples], axis=0)
    # An empty channel has a tiny range, beside which any drift would look large.
    ranges = np.maximum(ranges, 0.5 * np.median(ranges))
    gap = np.full((len(samples), len(ranges)), np.nan)
    for tube in range(len(samples)):
        peers, rank = _peers(tube, tubes, trusted)
        if peers.any():
            above, below = (low[tube] - high[peers]).max(axis=1), (low[peers] - high[tube]).max(axis=1)
            signed = np.where(above > below, above.clip(0), -below.clip(0))
            gap[tube] = np.take_along_axis(signed, np.argsort(abs(signed), axis=0)[[rank]], axis=0)[0]
    gap /= np.where(ranges > 0, ranges, 1)
    size, checked = abs(gap), ~np.isnan(gap[:, 0])
    usual = np.median(size[checked], axis=0) if checked.any() else 0
    return Gaps(gap, size > np.maximum(LEAST_GAP, LEAST_RATIO * usual))


def _bands(x: Floats) -> Floats:
    """Return the lower and the upper ends, by quantile and channel. An end that the cells cannot show is infinite."""
    sides = np.array([[-1], [1]])
    shares = 1 / (1 + np.exp(-_LOG_ODDS - sides * _FREQUENCY_SLACK))
    shares += sides * _STANDARD_ERRORS * np.sqrt(shares * (1 - shares) / len(x))
    ends: Floats = np.quantile(x, shares.clip(0, 1), axis=0).astype(np.float64)
    ends[shares <= 0], ends[shares >= 1] = -np.inf, np.inf
    return ends


def _peers(tube: int, tubes: Tubes, trusted: Bools) -> tuple[Bools, int]:
    """Return the peers, and which of them counts: the second nearest, so that two bad tubes do not excuse each other.

    Where the group and block are small, any tube may vouch for this one. One that is alone in its group has no peer,
    since whatever sets it apart may be the effect that is studied.
    """
    others = trusted & (np.arange(len(trusted)) != tube)
    in_group = others & (tubes.group == tubes.group[tube])
    in_block = in_group & (tubes.block == tubes.block[tube])
    if in_block.sum() >= _FULL_PEERS:
        return in_block, int(in_block.sum() > _FULL_PEERS)
    return others & in_group.any() & (others.sum() >= FEWEST_TUBES - 1), 0
