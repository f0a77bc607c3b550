"""Find tubes that resemble another group more than their own."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from sc_mixtest._core.tubes.design import Tubes
from sc_mixtest._core.types import Floats, Ints

LEAST_POSITION = 0.75
"""How far a tube must lie along the way from its own group to the other."""
LEAST_SEPARATION = 5.0
"""How far apart the groups must lie, in robust standard deviations of their tubes."""
FEWEST_REPLICATES = 3

_CUTS = (0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97)
_MAD_TO_SD = 1.4826
_POLISH_ROUNDS = 5
_AT_HOME = 0.25


def profiles(samples: Sequence[Floats]) -> Floats:
    """Describe each tube by the shares of its cells under some cuts of each channel, on a scale of even noise."""
    cuts = np.mean([np.quantile(x, _CUTS, axis=0) for x in samples], axis=0)
    return np.arcsin(np.sqrt([(x[:, None] <= cuts).mean(axis=0).ravel() for x in samples]))


def groups_to_check(tubes: Tubes) -> list[int]:
    """Return the groups that have enough replicates to say what their tubes are like."""
    groups = np.unique(tubes.group).tolist()
    return [group for group in groups if len(set(tubes.replicate[tubes.group == group])) >= FEWEST_REPLICATES]


def resembled_groups(profile: Floats, tubes: Tubes) -> tuple[Ints, Ints]:
    """Return the group that each tube resembles instead of its own, or −1, and the channel that says so most."""
    resembled, channel = np.full((2, len(profile)), -1)
    best = np.zeros(len(profile))
    for first, second in combinations(groups_to_check(tubes), 2):
        members = np.flatnonzero(np.isin(tubes.group, (first, second)))
        pair, own = tubes.among(members), profile[members]
        side = (pair.group == second).astype(np.intp)
        own = _without_effects(own, side, pair.block)
        position, separation, telling = _positions(own, side, pair.replicate)
        strength = np.where(position > LEAST_POSITION, separation, 0.0)
        if pair.is_paired:
            # A donor may lie far from the others and still respond as they do: one of its tubes is then as far beyond
            # its group as the other falls short. A swap within a donor shows best once that level is removed.
            strength *= np.array([position[pair.replicate == name].mean() for name in pair.replicate]) > _AT_HOME
            within = _without_effects(own, side, pair.replicate)
            position, separation, telling = _positions(within, side, pair.replicate)
            strength = np.maximum(strength, np.where(position > LEAST_POSITION, separation, 0))
        found = (strength > LEAST_SEPARATION) & (strength > best[members])
        at = members[found]
        best[at], resembled[at], channel[at] = strength[found], np.where(side, first, second)[found], telling[found]
    return resembled, channel


def _without_effects(profile: Floats, side: Ints, levels: Ints) -> Floats:
    """Remove what the tubes of a block or donor share, by median polish, which a wrong label hardly moves."""
    names, codes = np.unique(levels, return_inverse=True)
    adjusted = profile - _medians(profile, codes)[codes]
    for _ in range(_POLISH_ROUNDS * (len(names) > 1)):
        adjusted = profile - _medians(profile - _medians(adjusted, side)[side], codes)[codes]
    return adjusted


def _medians(profile: Floats, codes: Ints) -> Floats:
    return np.array([np.median(profile[codes == code], axis=0) for code in range(codes.max() + 1)])


def _positions(profile: Floats, side: Ints, replicate: Ints) -> tuple[Floats, float, Ints]:
    """Place each tube from 0, at its own group, to 1, at the other, on a line drawn without its replicate.

    Also return how far apart the groups are, and the channel that draws each tube most towards the other group.
    """
    along, telling = np.zeros(len(side)), np.zeros(len(side), np.intp)
    is_smallest = np.array([len(set(replicate[side == each])) == FEWEST_REPLICATES for each in (0, 1)])
    for name in np.unique(replicate):
        held = replicate == name
        # The median of two replicates would be spoilt by one wrong label, so the smallest groups stay whole.
        drawn = ~held | is_smallest[side]
        centres = _medians(profile[drawn], side[drawn])
        variance = np.median((profile[drawn] - centres[side[drawn]]) ** 2, axis=0)
        step = centres[1] - centres[0]
        weight = step**2 / (variance + variance.mean() + 1e-12)
        # Clipped, so that one failed channel cannot carry a tube across.
        shares = ((profile[held] - centres[0]) / np.where(step, step, 1)).clip(-1, 2)
        along[held] = shares @ weight / (weight.sum() or 1)
        away = np.where(side[held, None], 1 - shares, shares) * weight
        telling[held] = away.reshape(len(away), len(_CUTS), -1).sum(axis=1).argmax(axis=1)
    ends = _medians(along, side)
    if (length := ends[1] - ends[0]) < 0.5:  # The line does not carry over to tubes that did not draw it.
        return np.zeros(len(side)), 0.0, telling
    position = np.where(side, ends[1] - along, along - ends[0]) / length
    # Tubes that drew the line lie close to its ends, which flatters the separation.
    spread = _MAD_TO_SD * np.median(abs(position)) * (2 if is_smallest.any() else 1)
    return position, float(1 / max(spread, 1e-6)), telling
