"""Whether states stay apart: the guard against an embedding that mixes batches by losing the biology."""

from typing import Any, NamedTuple

import numpy as np

from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._core.mixing import FOCAL_CELLS
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Search, find_neighbors
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import Advance


class Purity(NamedTuple):
    """By state: 1 if it is distinct and 0 in noise; the standard error; and the commonest other neighbour, or −1."""

    purity: Floats
    error: Floats
    nearest_other: Ints


def state_purity(runner: Runner, advance: Advance, x: Any, states: Ints, n_neighbors: int, search: Search) -> Purity:
    """Search from some seeded cells of each state, exactly, among all cells whose state code is not negative."""
    rows = np.flatnonzero(states >= 0)
    states = states[rows]
    sizes, n_cells = np.bincount(states), len(rows)
    result = Purity(np.full(len(sizes), np.nan), np.full(len(sizes), np.nan), np.full(len(sizes), -1))
    if len(sizes) == 1 or n_cells - 1 <= n_neighbors:  # Every cell's neighbours would say nothing about it.
        advance(n_cells)
        return result

    members = rows_by_code(states, len(sizes))
    drawn = [at_most(own, FOCAL_CELLS, np.random.default_rng(search.seed)) for own in members]
    focal = np.sort(np.concatenate(drawn))
    exact = Search(search.metric, "exact", search.seed)
    neighbors, _ = find_neighbors(runner, advance, runner.take(x, rows), n_cells, n_neighbors, exact, focal)
    seen = states[neighbors.result()]
    for state, own in enumerate(rows_by_code(states[focal], len(sizes))):
        counts = np.bincount(seen[own].ravel(), minlength=len(sizes))
        others = sizes[state] - 1
        if others:
            chance = others / (n_cells - 1)
            by_cell = ((seen[own] == state).mean(axis=1) - chance) / (min(1, others / n_neighbors) - chance)
            result.purity[state] = by_cell.mean()
            # A cell also counts as a neighbour of the other focal cells: if all are focal, it counts twice.
            result.error[state] = by_cell.std(ddof=1) / np.sqrt(len(own)) * np.sqrt(1 + 3 * len(own) / sizes[state])
        counts[state] = 0
        if counts.any():
            result.nearest_other[state] = counts.argmax()
    return result
