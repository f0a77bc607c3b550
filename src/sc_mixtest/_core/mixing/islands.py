"""The headline score: Pearson's statistic without its sampling noise, on the scale of the inverse Simpson index."""

from typing import NamedTuple

import numpy as np

from sc_mixtest._core.types import Floats, Ints


class Islands(NamedTuple):
    """A state's score, and each batch's part in it."""

    h: int
    mixing: float
    islands: float
    excess: Floats
    separation: Floats
    neighbor_share: Floats


def pair_depth(sizes: Ints, k: int) -> int:
    """Return ``h``, the neighbours used: few enough that two batches could each keep wholly to themselves."""
    return int(min(k, np.sort(sizes)[-2] - 1))


def count_islands(sizes: Ints, h: int, same_batch_pairs: Ints, totals: Ints) -> Islands:
    """Score a state from Σ c_b (c_b − 1) and Σ c_b over its cells' ``h`` nearest neighbours."""
    n = sizes.sum()
    n_pairs = h * (h - 1)
    chance = (sizes - 1) / (n - 1)
    own = np.minimum(h, sizes - 1)
    room = own * (own - 1) / n_pairs - chance
    excess = same_batch_pairs / n_pairs / sizes - chance
    most = 1 + room.sum()
    islands = min(max(1 + excess.sum(), 1.0), most)
    large = np.where(sizes > h, 1.0, np.nan)
    return Islands(
        h=h,
        mixing=float((1 / islands - 1 / most) / (1 - 1 / most)),
        islands=float(islands),
        excess=excess,
        separation=np.clip(excess / (large * room), 0, 1),
        neighbor_share=large * totals / (h * sizes),
    )
