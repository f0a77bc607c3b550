"""Search and score every state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._core.mixing import CELL_COLUMNS, SCORES
from sc_mixtest._core.mixing.blame import Blame, assign_blame
from sc_mixtest._core.mixing.cells import cell_scores
from sc_mixtest._core.mixing.expected import expected_scores
from sc_mixtest._core.mixing.islands import Islands, count_islands, pair_depth
from sc_mixtest._core.mixing.reach import Reach, measure_reach
from sc_mixtest._core.mixing.shuffles import shuffle_pvalue
from sc_mixtest._core.pairs import same_label_pairs
from sc_mixtest._core.runner import Handle, Runner
from sc_mixtest._core.search import Effort, Search, find_neighbors
from sc_mixtest._core.types import LABEL, Floats, Ints
from sc_mixtest._progress import Advance, share

_SHUFFLES_PER_SEARCH = 1000  # Roughly as costly, for the progress bar.
_FEWEST_CELLS = 4
_FEWEST_IN_SECOND_BATCH = 3
FEWEST_OUTSIDE_LARGEST = 10


@dataclass(frozen=True)
class Settings:
    """What to compute. One search serves every value of ``n_neighbors``."""

    n_neighbors: Sequence[int]
    n_permutations: int
    search: Search
    keep_cells: bool
    max_cells: int | None = None


@dataclass
class Scores:
    """One state at one neighbourhood size. What its status leaves undefined is None or absent."""

    k: int | None = None
    effort: Effort | None = None
    means: dict[str, float] = field(default_factory=dict)
    islands: Islands | None = None
    reach: Reach | None = None
    blame: Blame | None = None
    pvalue: float = np.nan
    cells: Floats | None = None


@dataclass
class State:
    """A state's size, the composition of the cells that were scored, and the scores at each neighbourhood size."""

    n_cells: int
    batches: Ints
    sizes: Ints
    scores: list[Scores]

    @property
    def status(self) -> str:
        """Say how far the state can be assessed."""
        if len(self.sizes) == 1:
            return "single batch"
        if self.sizes.sum() < _FEWEST_CELLS:
            return "too few cells"
        is_enough = self.has_pairs and self.sizes.sum() - self.sizes.max() >= FEWEST_OUTSIDE_LARGEST
        return "ok" if is_enough else "sparse overlap"

    @property
    def has_pairs(self) -> bool:
        """Say whether two batches could each give a cell a pair of neighbours of its own batch."""
        return bool(np.count_nonzero(self.sizes >= _FEWEST_IN_SECOND_BATCH) > 1)


def score_states(
    runner: Runner, advance: Advance, x: Any, states: Ints, batches: Ints, settings: Settings
) -> tuple[list[State], Floats]:
    """Return each state's result, and for each neighbourhood size a row for each of `CELL_COLUMNS`, if they are kept.

    Cells with a negative state code take no part; every code up to the largest occurs.
    """
    members = rows_by_code(states, int(states.max()) + 1)
    cells = np.full((len(settings.n_neighbors) * settings.keep_cells, len(CELL_COLUMNS), len(states)), np.nan)

    def steer(code: int) -> State:
        rows = members[code]
        if settings.max_cells:
            rows = at_most(rows, settings.max_cells, np.random.default_rng(settings.search.seed))
            advance(len(members[code]) - len(rows))
        codes = batches[rows]
        sizes = np.bincount(codes)
        unscored = [Scores() for _ in settings.n_neighbors]
        state = State(len(members[code]), np.flatnonzero(sizes), sizes[sizes > 0], unscored)
        if state.status in {"single batch", "too few cells"}:
            advance(len(rows))
            return state
        labels = (np.cumsum(sizes > 0) - 1).astype(LABEL)[codes]
        state.scores = runner.run(_score_state, len(rows), advance, runner.take(x, rows), labels, state, settings)
        for kept, scores in zip(cells, state.scores, strict=False):
            kept[1:, rows], scores.cells = scores.cells, None
            if scores.reach:
                kept[0, rows], scores.reach.cells = scores.reach.cells, None
        return state

    largest_first = sorted(range(len(members)), key=lambda code: -len(members[code]))
    results = dict(zip(largest_first, runner.each(steer, largest_first), strict=True))
    return [results[code] for code in range(len(members))], cells.reshape(-1, len(states))


def _score_state(
    runner: Runner, advance: Advance, x: Floats | Handle[Floats], batches: Ints, state: State, settings: Settings
) -> list[Scores]:
    # A neighbourhood that is the whole state always looks perfectly mixed.
    ks = [min(k, len(batches) // 2) for k in settings.n_neighbors]
    n_shuffles = settings.n_permutations if state.has_pairs else 0
    searching = _SHUFFLES_PER_SEARCH / (_SHUFFLES_PER_SEARCH + n_shuffles * len(ks))
    shuffling = share(advance, (1 - searching) * len(batches) / len(ks))
    neighbors, effort = find_neighbors(runner, share(advance, searching), x, len(batches), max(ks), settings.search)
    labels = runner.submit(np.asarray, batches)
    results = []
    for k in ks:
        scoring = runner.submit(_score_graph, neighbors, k, labels, state, settings.keep_cells)
        h, seed = pair_depth(state.sizes, k), settings.search.seed
        reach = blame = None
        if state.status == "ok":
            reach = runner.submit(measure_reach, neighbors, h, labels, state.sizes, seed, settings.keep_cells)
            blame = runner.submit(assign_blame, neighbors, h, labels, state.sizes)
        pvalue = shuffle_pvalue(runner, shuffling, neighbors, h, labels, n_shuffles, seed) if n_shuffles else np.nan
        scores = scoring.result()
        if reach and blame:
            scores.reach, scores.blame = reach.result(), blame.result()
        scores.effort, scores.pvalue = effort, pvalue
        results.append(scores)
    return results


def _score_graph(neighbors: Ints, k: int, batches: Ints, state: State, keep_cells: bool) -> Scores:
    sizes, h = state.sizes, pair_depth(state.sizes, k)
    shares = sizes / len(batches)
    cells, totals = cell_scores(neighbors, k, h, batches, shares)
    means = dict(zip(SCORES, cells[: len(SCORES)].mean(axis=1).tolist(), strict=True))
    means |= {f"{name}_expected": value for name, value in expected_scores(sizes, k).items()}
    means["inverse_simpson_reference"] = float(1 / (shares**2).sum())
    scores = Scores(k=k, means=means, cells=cells if keep_cells else None)
    if state.has_pairs:
        scores.islands = count_islands(sizes, h, same_label_pairs(neighbors, h, batches, len(sizes)), totals)
    return scores
