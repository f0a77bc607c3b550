"""How many separate groups the batches form: Pearson's statistic without its sampling noise."""

from typing import NamedTuple

import numpy as np

from sc_mixtest._core.types import Floats, Ints


class Islands(NamedTuple):
    """A state's islands, and each batch's part in them."""

    h: int
    islands: float
    excess: Floats
    neighbor_share: Floats


def pair_depth(sizes: Ints, k: int) -> int:
    """Return ``h``, the neighbours used: few enough that two batches could each keep wholly to themselves."""
    return int(min(k, np.sort(sizes)[-2] - 1))


def pair_chances(sizes: Ints, h: int) -> tuple[Floats, Floats]:
    """Return each batch's term of ``islands`` under shuffled labels, and when it keeps to itself."""
    own = np.minimum(h, sizes - 1)
    return (sizes - 1) / (sizes.sum() - 1), own * (own - 1) / (h * (h - 1))


def count_islands(sizes: Ints, h: int, same_batch_pairs: Ints, totals: Ints) -> Islands:
    """Count them from Σ c_b (c_b − 1) and Σ c_b over the cells' ``h`` nearest neighbours."""
    chance, apart = pair_chances(sizes, h)
    excess = same_batch_pairs / (h * (h - 1)) / sizes - chance
    islands = 1 + min(max(excess.sum(), 0), (apart - chance).sum())
    return Islands(h, float(islands), excess, np.where(sizes > h, totals / (h * sizes), np.nan))
