"""Test one comparison, and reduce its thousands of features to a few distinct findings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.population.features import Family
from sc_mixtest._core.population.model import Model, Nuisance
from sc_mixtest._core.population.statistic import Scorer, Scores
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.types import Bools, Floats, Ints
from sc_mixtest._core.population import FREQUENCY, LEVEL
from sc_mixtest._core.population.survey import Survey

_TIE = 1e-3  # Scores are rounded to float32 on the way, and an arrangement must tie with its mirror image.
_SAME_CELLS, _NESTED = 0.6, 0.5
_BREADTH = 0.3
_MOST_FINDINGS, _FEWEST_FINDINGS = 20, 3


class Finding(NamedTuple):
    """A feature, and its p-value among all of its comparison's."""

    kind: int
    population: int
    marker: int
    pvalue: float


@dataclass(frozen=True)
class Outcome:
    """A comparison's scores, with their adjusted p-values. Those are NaN if it could not be tested."""

    scores: Scores
    pvalues: Floats
    floor: float

    @property
    def pvalue(self) -> float:
        """The comparison's own p-value."""
        return float(self.pvalues.min())


def model_of(comparison: Comparison, covariates: Floats) -> Model:
    """Return the model of a comparison's units. Groups that share no block are described as if there were none."""
    design = comparison.design
    strata = design.strata if design.pools else np.zeros_like(design.strata)
    doses = None if comparison.doses is None else np.array(comparison.doses)
    return Model(design.groups, strata, covariates, len(comparison.groups), doses)


def is_balanced(comparison: Comparison) -> bool:
    """Say whether every unit weighs alike: there is no trend, and each block has equally many from its groups."""
    design = comparison.design
    counts = (np.unique(design.groups[pool], return_counts=True)[1] for pool in design.pools)
    return comparison.doses is None and not any(map(np.ptp, counts))


def run_test(
    runner: Runner, comparison: Comparison, model: Model, families: list[Family], n_permutations: int, seed: int
) -> Outcome:
    """Score the features under the real labels, and under each arrangement of the replicates."""
    design = comparison.design
    scorer = Scorer(families, model, is_balanced=is_balanced(comparison))
    scores = scorer.each(model.term)
    if comparison.status != "ok":
        return Outcome(scores, np.full(len(scores.score), np.nan), np.nan)

    arrangements = labels = comparison.arrangements(n_permutations, within_strata=True)
    term = model.coding[model.groups]
    if not np.allclose(model.nuisance.remove(term), Nuisance(model.strata, model.covariates[:, :0]).remove(term)):
        # Labels that go with a covariate are not exchangeable, but what it leaves of them nearly is.
        term = model.term
        distinct = np.unique(term.round(9), axis=0, return_inverse=True)[1].ravel()
        arrangements = design.arrangements(n_permutations, distinct.astype(float), within_strata=True)
    parts = [runner.submit(scorer.largest, term[chunk]) for chunk in arrangements.chunks(np.random.default_rng(seed))]
    largest = np.sort(np.concatenate([part.result() for part in parts]))
    n_extreme = len(largest) - np.searchsorted(largest, scores.score - _TIE * (1 + np.abs(scores.score)))
    return Outcome(scores, np.maximum(arrangements.pvalue(n_extreme.astype(float)), labels.floor), labels.floor)


def distinct_findings(outcome: Outcome, survey: Survey, alpha: float) -> list[Finding]:
    """Return the strongest features, without those that say the same of the same cells at another scale.

    Among equal p-values, the levels and spreads of mixtures come late, since a change in frequency moves them too.
    """
    scores, pvalues = outcome.scores, np.nan_to_num(outcome.pvalues, nan=1)
    is_significant = pvalues <= alpha
    is_open = is_significant.copy() if is_significant.any() else np.ones(len(pvalues), bool)
    coherence = np.where(scores.kind == FREQUENCY, 1, survey.gauge.coherence[scores.population])
    order = np.lexsort((-scores.size * coherence, pvalues))
    found: list[Finding] = []
    while is_open.any() and len(found) < (_MOST_FINDINGS if is_significant.any() else _FEWEST_FINDINGS):
        best = order[is_open[order].argmax()]
        alike = np.flatnonzero(is_open & (scores.kind == scores.kind[best]) & (scores.marker == scores.marker[best]))
        alike = alike[(scores.change[alike] @ scores.change[best] > 0) | (alike == best)]
        is_merged = _are_nested(survey, scores.population[alike], scores.population[best]) | (alike == best)
        chosen = _stand_in(scores, survey, best, alike[is_merged & (pvalues[alike] <= pvalues[best])], found)
        is_open[alike[is_merged | _are_nested(survey, scores.population[alike], scores.population[chosen])]] = False
        kind, population, marker = (int(column[chosen]) for column in scores[:3])
        found.append(Finding(kind, population, marker, float(outcome.pvalues[chosen])))
    return found


def _are_nested(survey: Survey, populations: Ints, other: int) -> Bools:
    members = survey.sampled_members
    smaller = np.minimum(members[populations].sum(axis=1), members[other].sum())
    return np.asarray(members[populations] @ members[other] >= np.maximum(_NESTED * smaller, 1))


def _stand_in(scores: Scores, survey: Survey, best: int, equals: Ints, found: list[Finding]) -> int:
    """Choose among features that tell one story with one p-value.

    A level is given for the widest population that keeps its size, since part of a cluster that was cut along that
    marker understates it. Then a state, or a population that is already named, stands in if it is much the same cells.
    """
    members = survey.sampled_members[scores.population[equals]]
    if scores.kind[best] == LEVEL:
        best = equals[np.argmax(np.linalg.norm(scores.change[equals], axis=1) * members.sum(axis=1) ** _BREADTH)]
    own = survey.sampled_members[scores.population[best]]
    likeness = members @ own / np.maximum(np.maximum(members, own).sum(axis=1), 1)
    likeness *= np.isin(scores.population[equals], [*survey.forest.partition, *(each.population for each in found)])
    return int(equals[likeness.argmax()] if likeness.max() >= _SAME_CELLS else best)
