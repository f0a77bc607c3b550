"""Find quality channels, such as viability, in which the groups differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from sc_mixtest._core.comparison.adjust import adjust
from sc_mixtest._core.tubes.design import Tubes
from sc_mixtest._core.types import Floats, Ints

LEAST_SHIFT = 0.25
"""Between two groups' means, in standard deviations of a typical tube's cells."""
LEAST_UNTESTED_SHIFT = 0.5
"""The same, where there are no replicates to test it by."""


@dataclass(frozen=True)
class Shifts:
    """For each channel, the highest and the lowest group, the shift between them, and its adjusted p-value."""

    higher: Ints
    lower: Ints
    shift: Floats
    pvalue_adj: Floats


def group_shifts(samples: Sequence[Floats], tubes: Tubes) -> Shifts:
    """Compare the replicates' means by an analysis of variance, within blocks and pairs where those allow it.

    A mean, unlike a median, moves with a minority of dead cells.
    """
    units, unit = np.unique(np.column_stack([tubes.group, tubes.block, tubes.replicate]), axis=0, return_inverse=True)
    means = np.array([x.mean(axis=0, dtype=np.float64) for x in samples])
    means = np.array([means[unit.ravel() == at].mean(axis=0) for at in range(len(units))])
    groups, blocks, replicates = ((codes[:, None] == np.unique(codes)).astype(float) for codes in units.T)
    constant = np.ones((len(units), 1))
    # Groups that were stained on different days still differ, so what cannot be removed is left in.
    for nuisance in [np.hstack([blocks, replicates])] * tubes.is_paired + [blocks, constant]:
        full = np.hstack([groups, nuisance])
        rank = np.linalg.matrix_rank(full)
        n_tested, n_spare = rank - np.linalg.matrix_rank(nuisance), len(units) - rank
        if n_tested == groups.shape[1] - 1 and n_spare:
            break
    fitted = np.linalg.lstsq(full, means)[0]
    levels = fitted[: groups.shape[1]]
    spread = np.median([x.std(axis=0, dtype=np.float64) for x in samples], axis=0)
    shift = np.ptp(levels, axis=0) / np.where(spread > 0, spread, np.inf)
    pvalue = np.full(len(shift), np.nan)
    if n_spare:
        left = ((means - full @ fitted) ** 2).sum(axis=0)
        explained = ((means - nuisance @ np.linalg.lstsq(nuisance, means)[0]) ** 2).sum(axis=0) - left
        pvalue = fdtrc(n_tested, n_spare, explained.clip(0) / n_tested / np.maximum(left / n_spare, 1e-30))
    codes = np.unique(tubes.group)
    return Shifts(codes[levels.argmax(axis=0)], codes[levels.argmin(axis=0)], shift, adjust(pvalue, "holm"))
