"""Test one comparison, by permuting its replicates."""

from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.population.features import Family
from sc_mixtest._core.population.model import Model, Nuisance
from sc_mixtest._core.population.statistic import Scorer, Scores
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.types import Floats

_TIE = 1e-3  # Scores are rounded to float32 on the way, and an arrangement must tie with its mirror image.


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
