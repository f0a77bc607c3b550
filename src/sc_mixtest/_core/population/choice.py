"""Reduce thousands of features to a few distinct findings, in the order in which a reader should meet them.

A strong change gives many features the smallest possible p-value. A marker that rises in a population also makes the
bright part of it commoner, and a population that shrinks also moves the mean of every wider one. Of such rivals, the
cause is taken to be the one that accounts for more of the difference between the groups' cells.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sc_mixtest._core.population import FREQUENCY, LEVEL
from sc_mixtest._core.population.statistic import Scores
from sc_mixtest._core.population.survey import Survey
from sc_mixtest._core.types import Bools, Floats, Ints

_MOST_FINDINGS, _FEWEST_FINDINGS = 20, 3
_SAME_CELLS, _NESTED, _HOLDS = 0.6, 0.5, 0.95
_BREADTH = 0.15  # A level is given for the widest population that keeps nearly all of its change.
_UNTESTED_TIER = 100
_ANOTHER_KIND, _FEWEST_CELLS = 2.5, 10  # Cells are of another kind if they lie this many standard deviations away.


class Finding(NamedTuple):
    """A feature, and its p-value among all of its comparison's."""

    kind: int
    population: int
    marker: int
    pvalue: float


def distinct_findings(scores: Scores, pvalues: Floats, survey: Survey, alpha: float) -> list[Finding]:
    """Return the significant findings, or else the few strongest, with the most telling first."""
    tiers = pvalues if not np.isnan(pvalues).any() else np.argsort(np.argsort(-scores.score)) // _UNTESTED_TIER
    is_open, most = pvalues <= alpha, _MOST_FINDINGS
    if not is_open.any():
        is_open, most = ~is_open, _FEWEST_FINDINGS
    shares = survey.sampled_sizes[scores.population] / survey.sampled_members.shape[1]
    accounted = _accounted_for(scores, shares) * np.where(
        scores.kind == FREQUENCY, 1, survey.gauge.coherence[scores.population]
    )
    merits = np.where(scores.kind == LEVEL, scores.step * scores.unit * shares**_BREADTH, accounted)
    found: list[Finding] = []
    while is_open.any() and len(found) < most:
        equals = np.flatnonzero(is_open & (tiers == tiers[is_open].min()))
        is_level = scores.kind[equals] == LEVEL
        n_levels = sum(finding.kind == LEVEL for finding in found)
        is_turn = is_level == (n_levels < 2 * (len(found) - n_levels + 1))  # Or many levels would crowd out the rest.
        candidates = equals[is_turn] if is_turn.any() else equals
        best = candidates[merits[candidates].argmax()]
        best = _cause(scores, survey, best, equals, np.flatnonzero(is_open), accounted)

        alike = np.flatnonzero(is_open & (scores.kind == scores.kind[best]) & (scores.marker == scores.marker[best]))
        alike = alike[(scores.direction[alike] @ scores.direction[best] > 0) | (alike == best)]
        equals = np.union1d(np.intersect1d(alike, equals), [best])
        if scores.kind[best] == LEVEL and pvalues[best] <= alpha:
            # A cluster that was cut along the marker understates its change, which is also one in what holds it.
            own = survey.sampled_members[scores.population[best]]
            equals = np.union1d(
                equals, alike[survey.sampled_members[scores.population[alike]] @ own >= _HOLDS * own.sum()]
            )
            near = equals[_are_nested(survey, scores.population[equals], best, scores)]
            is_open[best], best = False, near[merits[near].argmax()]
        chosen = _stand_in(scores, survey, best, equals, found)
        is_open[alike[_are_nested(survey, scores.population[alike], chosen, scores)]] = is_open[best] = False
        kind, population, marker = (int(column[chosen]) for column in scores[:3])
        found.append(Finding(kind, population, marker, float(pvalues[chosen])))
        if kind == FREQUENCY:
            is_open &= ~_follow_from(scores, survey, chosen, is_open)
    return found


def _accounted_for(scores: Scores, shares: Floats) -> Floats:
    """Return twice the squared Hellinger distance between the groups' cells that each change implies by itself."""
    low, high = (np.sqrt(expit(scores.mean + sign * scores.step / 2)) for sign in (-1, 1))
    return np.where(scores.kind == FREQUENCY, (high - low) ** 2, -2 * shares * np.expm1(-(scores.step**2) / 8))


def _cause(scores: Scores, survey: Survey, best: int, equals: Ints, others: Ints, accounted: Floats) -> int:
    """Return the feature that accounts for most among a strong one's rivals, which are changes in the same cells."""
    nested = others[_are_nested(survey, scores.population[others], best, scores)]
    levels = nested[scores.kind[nested] == LEVEL]
    if scores.kind[best] == LEVEL:
        # In a mixture a level accounts for little, so its best population speaks for it.
        own = accounted[np.intersect1d(levels[scores.marker[levels] == scores.marker[best]], equals)].max()
        rivals = np.setdiff1d(np.intersect1d(nested, equals), levels)
    else:
        own, rivals = accounted[best], levels
    return int(rivals[accounted[rivals].argmax()] if accounted[rivals].max(initial=0) > own else best)


def _follow_from(scores: Scores, survey: Survey, frequency: int, is_open: Bools) -> Bools:
    """Mark the levels and spreads of mixtures that change only because one kind of cell is commoner or rarer."""
    follows, x = np.zeros_like(is_open), survey.sampled_cells
    is_counted = survey.sampled_members[scores.population[frequency]] > 0
    candidates = np.flatnonzero(is_open & (scores.kind != FREQUENCY))
    for population in np.unique(scores.population[candidates]):
        members = survey.sampled_members[population] > 0
        part, rest = x[members & is_counted], x[members & ~is_counted]
        if min(len(part), len(rest)) < _FEWEST_CELLS:
            continue
        gaps = (part.mean(axis=0) - rest.mean(axis=0)) / np.sqrt((part.var(axis=0) + rest.var(axis=0)) / 2 + 1e-12)
        own = candidates[scores.population[candidates] == population]
        agrees = np.sign(scores.direction[own] @ scores.direction[frequency]) * gaps[scores.marker[own]]
        follows[own] = np.where(scores.kind[own] == LEVEL, agrees, np.abs(gaps).max()) > _ANOTHER_KIND
    return follows


def _are_nested(survey: Survey, populations: Ints, feature: int, scores: Scores) -> Bools:
    """Say which populations share over half of their cells with a feature's, or hold over half of its."""
    members, own = survey.sampled_members, survey.sampled_members[scores.population[feature]]
    is_nested = members @ own >= np.maximum(_NESTED * np.minimum(survey.sampled_sizes, own.sum()), 1)
    return np.asarray(is_nested[populations] | (populations == scores.population[feature]))


def _stand_in(scores: Scores, survey: Survey, best: int, equals: Ints, found: list[Finding]) -> int:
    """Prefer a state, or a population that is already named, if it is much the same cells."""
    states = survey.forest.states
    known = equals[np.isin(scores.population[equals], [*states, *(finding.population for finding in found)])]
    members, own = survey.sampled_members[scores.population[known]], survey.sampled_members[scores.population[best]]
    likeness = members @ own / np.maximum(np.maximum(members, own).sum(axis=1), 1)
    return int(known[likeness.argmax()] if likeness.max(initial=0) >= _SAME_CELLS else best)
