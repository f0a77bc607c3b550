"""Whether cells that are neighbours in an embedding were alike before: the guard against erasing all but the states.

Cells are compared only within a state and a batch, where a correction has nothing to remove.
"""

from typing import NamedTuple

import numpy as np

from sc_mixtest._core.groups import rows_by_code
from sc_mixtest._core.jit import kernel
from sc_mixtest._core.mixing import FOCAL_CELLS
from sc_mixtest._core.search.metrics import neighbor_distances, prepare
from sc_mixtest._core.types import Floats, Ints

N_NEIGHBORS = 10
FEWEST_CELLS, MOST_CELLS = 20, 1000


class Groups(NamedTuple):
    """Seeded cells in groups of one state and batch. Cells are known by their place in the ascending ``rows``."""

    rows: Ints
    members: Ints  # Group after group, each in a random order.
    spans: Ints  # (focal cells, 3): where in members its group starts, where it stands, and where its group stops.
    states: Ints  # Of the focal cells.
    n_states: int

    @property
    def n_neighbors(self) -> Ints:
        """Each focal cell's number of neighbours: at most a quarter of its group."""
        return np.minimum((self.spans[:, 2] - self.spans[:, 0]) // 4, N_NEIGHBORS)


class Neighborhoods(NamedTuple):
    """In one space, each focal cell's neighbours, padded with itself, and its mean squared distance to its group."""

    neighbors: Ints
    spread: Floats


def draw_groups(states: Ints, batches: Ints, seed: int) -> Groups:
    """Choose the focal cells, and the cells among which each is to find its neighbours."""
    n_states, n_members = int(states.max()) + 1, 0
    members, spans = [], []
    for rows in rows_by_code(states, n_states):
        sizes = np.bincount(batches[rows])
        drawn = np.random.default_rng(seed).permutation(rows[sizes[batches[rows]] >= FEWEST_CELLS])
        n_focal = np.bincount(batches[drawn[:FOCAL_CELLS]], minlength=len(sizes))
        for group, count in zip(rows_by_code(batches[drawn], len(sizes)), n_focal, strict=True):
            if count:
                members.append(drawn[group[:MOST_CELLS]])
                start, n_members = n_members, n_members + len(members[-1])
                spans.append((start, count, n_members))
    cells = np.concatenate([np.empty(0, np.int64), *members])
    starts, counts, stops = np.array(spans, np.int64).reshape(-1, 3).T
    focal = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
    rows, places = np.unique(cells, return_inverse=True)
    by_focal = np.column_stack([np.repeat(starts, counts), focal, np.repeat(stops, counts)])
    return Groups(rows, places, by_focal, states[cells[focal]], n_states)


def find_neighborhoods(x: Floats, groups: Groups, metric: str) -> Neighborhoods:
    """Search exactly, in the coordinates of ``groups.rows``."""
    columns = np.ascontiguousarray(prepare(x, metric)[groups.members].T)
    nearest, spread = np.repeat(groups.spans[:, 1:2], N_NEIGHBORS, axis=1), np.empty(len(groups.spans))
    _search(columns, groups.spans, groups.n_neighbors, nearest, spread, np.empty(MOST_CELLS), np.empty(N_NEIGHBORS))
    return Neighborhoods(groups.members[nearest].astype(np.int32), spread)


def kept_structure(x: Floats, groups: Groups, metric: str, own: Neighborhoods, others: list[Neighborhoods]) -> Floats:
    """Return, by other space and state, how near its neighbours are in ``x``: 1 as its own, and 0 as random cells."""
    x, focal = prepare(x, metric), groups.members[groups.spans[:, 1]]

    def gain(found: Neighborhoods) -> Floats:
        near = (neighbor_distances(x, focal, found.neighbors, "euclidean") ** 2).sum(axis=1) / groups.n_neighbors
        return np.bincount(groups.states, own.spread - near, groups.n_states)

    best = gain(own)
    return np.array([gain(found) / np.where(best > 0, best, np.nan) for found in others])


@kernel
def _search(
    columns: Floats, spans: Ints, n_neighbors: Ints, nearest: Ints, spread: Floats, squared: Floats, best: Floats
) -> None:
    for row in range(len(spans)):
        start, focal, k = spans[row, 0], spans[row, 1], n_neighbors[row]
        size = spans[row, 2] - start
        for at in range(size):
            squared[at] = 0
        for dim in range(len(columns)):
            value = np.float64(columns[dim, focal])
            for at in range(np.uint64(size)):
                gap = columns[dim, np.uint64(start) + at] - value
                squared[at] += gap * gap
        for slot in range(k):
            best[slot] = np.inf
        total, at = 0.0, focal - start
        for _ in range(size - 1):  # Onwards from the focal cell, so that each breaks ties in its own way.
            at = at + 1 if at + 1 < size else 0
            total += squared[at]
            if squared[at] < best[k - 1]:
                slot = k - 1
                while slot and best[slot - 1] > squared[at]:
                    best[slot], nearest[row, slot] = best[slot - 1], nearest[row, slot - 1]
                    slot -= 1
                best[slot], nearest[row, slot] = squared[at], start + at
        spread[row] = total / (size - 1)
