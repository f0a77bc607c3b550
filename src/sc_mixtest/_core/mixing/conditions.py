"""How far the conditions overlap within each state: what a correction of their samples may erase."""

from typing import Any

import numpy as np

from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._core.mixing.states import Settings, score_states
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Search
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import Advance

MOST_CELLS = 2000


def condition_overlap(
    runner: Runner, advance: Advance, x: Any, states: Ints, conditions: Ints, n_neighbors: int, search: Search
) -> Floats:
    """Return each state's mean overlap of two conditions, from seeded cells of each, or NaN if it has too few."""
    drawn = np.full(len(states), -1)
    for state, rows in enumerate(rows_by_code(states, int(states.max()) + 1)):
        for own in rows_by_code(conditions[rows], int(conditions[rows].max()) + 1):
            drawn[at_most(rows[own], MOST_CELLS, np.random.default_rng(search.seed))] = state
    advance(int(np.count_nonzero(drawn != states)))
    results, _ = score_states(runner, advance, x, drawn, conditions, Settings([n_neighbors], 0, search, False))
    overlaps = (blame.overlap if (blame := state.scores[0].blame) else np.empty(0) for state in results)
    return np.array([np.nanmean(pairs) if np.isfinite(pairs).any() else np.nan for pairs in overlaps])
