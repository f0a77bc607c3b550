"""The headline score: the share of its state that each cell mingles with. docs/mixing.md has the formulas."""

from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.jit import kernel, random_bits, shuffle
from sc_mixtest._core.mixing.islands import pair_chances
from sc_mixtest._core.types import Floats, Ints

# Chance matters the more, the fewer cells lie outside the largest batch: it gets 24 shuffles at 100, and one at 2,400.
_SHUFFLED_CELLS, _MOST_SHUFFLES = 2400, 24
FEW_CELLS = 200
CHANCE_ERRORS = (1.5, 3.5)
_LEAST_CROWDING = 0.5


@dataclass
class Reach:
    """A state's score, and the reach of its cells and of its batches, which is capped at 1."""

    mixing: float
    cells: Floats | None
    batches: Floats


def measure_reach(neighbors: Ints, h: int, batches: Ints, sizes: Ints, seed: int, keep_cells: bool) -> Reach:
    """Score a state from each cell's ``h`` nearest neighbours."""
    crowding = _crowding(neighbors, h, batches, sizes)
    n_outside = len(batches) - sizes.max()
    labels, n_shuffles = batches.copy(), int(np.clip(_SHUFFLED_CELLS // n_outside, 1, _MOST_SHUFFLES))
    local_noise = mean_noise = 0.0
    for number in range(n_shuffles):
        shuffle(labels, random_bits(seed, number))
        shuffled = _crowding(neighbors, h, labels, sizes)
        local_noise += shuffled.var() / n_shuffles
        mean_noise += (shuffled.mean() - 1) ** 2 / n_shuffles

    mean, variance = crowding.mean(), crowding.var()
    signal = max(1 - local_noise * max(mean, 1) / variance, 0) if variance else 0
    excess = mean - 1 + np.sqrt(signal) * (crowding - mean)
    if n_outside <= FEW_CELLS and mean_noise:
        # Two of so few cells that lie close by chance would otherwise pass for a separation of the whole batch.
        excess *= np.interp((mean - 1) / np.sqrt(mean_noise), CHANCE_ERRORS, (0, 1))
    reach = 1 / np.maximum(1 + excess, _LEAST_CROWDING)
    floor = _reach_when_apart(sizes, h)
    mixing = np.clip((reach.mean() - floor) / (1 - floor), 0, 1)  # Capping first would count noise against it.
    np.minimum(reach, 1, out=reach)
    return Reach(float(mixing), reach if keep_cells else None, np.bincount(batches, reach) / sizes)


def _reach_when_apart(sizes: Ints, h: int) -> float:
    """Return the mean reach if every batch keeps to itself. Those too small to fill a neighbourhood count as one."""
    chance, apart = pair_chances(sizes, h)
    term = np.cumsum(sizes > h) * (sizes > h)
    shares, room = np.bincount(term, sizes / sizes.sum()), np.bincount(term, apart - chance)
    return float((shares[shares > 0] ** 2 / (shares + room)[shares > 0]).sum())


def _crowding(neighbors: Ints, h: int, batches: Ints, sizes: Ints) -> Floats:
    """Return Σ p²/q without its sampling bias, averaged over each cell and its neighbours. It is 1 if they mix."""
    n = len(batches)
    own, around = np.empty(n), np.empty(n)
    _weighted_pairs(neighbors, h, batches, 2 * n / (h * (h - 1) * sizes), np.zeros(len(sizes), np.int64), own)
    _average_around(neighbors, h, own, around)
    around += 1 - (n - len(sizes)) / (n - 1)
    return around


@kernel
def _weighted_pairs(neighbors: Ints, h: int, batches: Ints, weights: Floats, tally: Ints, out: Floats) -> None:
    for cell in range(len(out)):
        total = 0.0
        for slot in range(np.uint64(h)):
            batch = batches[np.uint32(neighbors[cell, slot])]
            total += tally[batch] * weights[batch]
            tally[batch] += 1
        if len(tally) <= 2 * h:
            for label in range(np.uint64(len(tally))):
                tally[label] = 0
        else:
            for slot in range(np.uint64(h)):
                tally[batches[np.uint32(neighbors[cell, slot])]] = 0
        out[cell] = total


@kernel
def _average_around(neighbors: Ints, h: int, values: Floats, out: Floats) -> None:
    for cell in range(len(out)):
        total = values[cell]
        for slot in range(np.uint64(h)):
            total += values[np.uint32(neighbors[cell, slot])]
        out[cell] = total / (h + 1)
