"""Which batches mix with which, and which keep apart from the rest."""

from typing import NamedTuple

import numpy as np

from sc_mixtest._core.pairs import label_pairs
from sc_mixtest._core.types import LABEL, Bools, Floats, Ints

_FEWEST_CELLS = 10
_MOST_BATCHES = 1000  # Their pairs are counted in a square.
STRAY_MARGIN, STRAY_NOISE = 0.15, 1.5
BULK_OVERLAP, BULK_SHARE = 0.75, 0.75


class Blame(NamedTuple):
    """Each batch's separation, and the overlap of the pairs among those that are ``assessed``, row by row."""

    separation: Floats
    stray: Bools
    assessed: Ints
    overlap: Floats


def assign_blame(neighbors: Ints, h: int, batches: Ints, sizes: Ints) -> Blame:
    """Measure Morisita's overlap between every two batches, among each cell's ``h`` nearest neighbours."""
    largest = np.argsort(-sizes, kind="stable")[:_MOST_BATCHES]
    assessed = np.sort(largest[sizes[largest] >= min(h + 1, _FEWEST_CELLS)])
    code = np.full(len(sizes), len(assessed), LABEL)
    code[assessed] = np.arange(len(assessed))
    pairs, n = label_pairs(neighbors, h, code[batches], len(assessed) + 1)[:-1, :-1], sizes[assessed]
    own = pairs.diagonal() / (n * (n - 1))
    across, within = 2 * pairs / (n[:, None] * n), own[:, None] + own
    # Two batches so scattered that no neighbourhood holds two cells of either have no overlap to measure.
    is_known = (within > 0) & ~np.eye(len(n), dtype=bool)
    overlap = np.minimum(np.divide(across, within, out=np.full(pairs.shape, np.nan), where=is_known), 1)

    separation = np.full(len(sizes), np.nan)
    n_known = is_known.sum(axis=1)
    separation[assessed] = 1 - overlap.sum(axis=1, where=is_known) / np.where(n_known, n_known, np.nan)
    usual = np.sort(separation)[(np.count_nonzero(n_known) - 1) // 2]  # The lower median; NaN sorts last.
    excess = separation - usual
    if (bulk := _outnumbered_bulk(overlap, n)).any():
        excess[assessed] = _shortfall(overlap, bulk)
    stray = excess > np.maximum(STRAY_MARGIN, STRAY_NOISE / np.sqrt(sizes))
    return Blame(separation, stray, assessed, overlap[~np.tri(len(n), dtype=bool)])


def _outnumbered_bulk(overlap: Floats, sizes: Ints) -> Bools:
    """Return the large batches that mix and hold most cells, if they are too few to make the median batch."""
    bulk = np.zeros(len(sizes), bool)
    if len(sizes):
        bulk = overlap[sizes.argmax()] >= BULK_OVERLAP
        bulk[sizes.argmax()] = True
    return bulk & (2 <= bulk.sum() <= len(sizes) / 2 and sizes[bulk].sum() >= BULK_SHARE * sizes.sum())


def _shortfall(overlap: Floats, bulk: Bools) -> Floats:
    """Return how much less each other batch overlaps with the bulk's batches than they do with each other."""
    # No overlap is known only for a batch so scattered that its cells never meet, which is not keeping apart.
    with_bulk = np.nan_to_num(overlap[:, bulk], nan=1).mean(axis=1)
    return np.where(bulk, 0, np.nanmean(overlap[np.ix_(bulk, bulk)]) - with_bulk)
