"""Test one comparison, and reduce its thousands of features to a few distinct findings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.population.features import Family
from sc_mixtest._core.population.model import Model, Nuisance
from sc_mixtest._core.population.statistic import Scorer, Scores
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.types import Floats, Ints

_TIE = 1e-3  # Scores are rounded to float32 on the way, and an arrangement must tie with its mirror image.
_SAME_CELLS, _NESTED = 0.55, 0.5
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


def run_test(
    runner: Runner, comparison: Comparison, model: Model, families: list[Family], n_permutations: int, seed: int
) -> Outcome:
    """Score the features under the real labels, and under each arrangement of the replicates."""
    design = comparison.design
    is_balanced = model.doses is None and all(
        np.ptp(np.unique(design.groups[pool], return_counts=True)[1]) == 0 for pool in design.pools
    )
    scorer = Scorer(families, model, is_balanced=is_balanced)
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


def distinct_findings(outcome: Outcome, members: Floats, parts: Ints, alpha: float) -> list[Finding]:
    """Return the strongest features, without those that say the same of the same cells at another scale.

    ``members`` is populations × a sample of cells. Where one of the ``parts``, or a population that is
    already named, is nearly the same cells and as significant, it stands in.
    """
    scores, pvalues, sizes = outcome.scores, np.nan_to_num(outcome.pvalues, nan=1), members.sum(axis=1)
    is_significant = pvalues <= alpha
    is_open = is_significant.copy() if is_significant.any() else np.ones(len(pvalues), bool)
    order = np.lexsort((-scores.size, pvalues))
    found: list[Finding] = []
    while is_open.any() and len(found) < (_MOST_FINDINGS if is_significant.any() else _FEWEST_FINDINGS):
        best = order[is_open[order].argmax()]
        own, others = scores.population[best], scores.population
        shared = members @ members[own]
        is_alike = (scores.kind == scores.kind[best]) & (scores.marker == scores.marker[best])
        is_alike &= scores.direction @ scores.direction[best] > 0
        likeness = (shared / np.maximum(sizes + sizes[own] - shared, 1))[others]
        is_known = np.isin(others, [*parts, *(finding.population for finding in found)])
        stand_ins = np.flatnonzero(
            is_open & is_alike & is_known & (likeness >= _SAME_CELLS) & (pvalues <= pvalues[best])
        )
        chosen = stand_ins[likeness[stand_ins].argmax()] if len(stand_ins) else best
        found.append(
            Finding(
                int(scores.kind[best]), int(others[chosen]), int(scores.marker[best]), float(outcome.pvalues[chosen])
            )
        )
        is_open &= ~(is_alike & (shared >= _NESTED * np.minimum(sizes, sizes[own]))[others])
        is_open[best] = False
    return found
