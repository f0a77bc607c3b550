"""The headline score: the share of its state that each cell mingles with. docs/mixing.md has the formulas."""

from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.jit import kernel, random_bits, shuffle
from sc_mixtest._core.mixing.islands import pair_chances
from sc_mixtest._core.types import Floats, Ints

_SHUFFLED_CELLS = 1000  # Shuffles go on until this many cells from outside the largest batch have been placed.
_MOST_SHUFFLES = 24
FEW_CELLS, LARGE_STATE, DOMINANT_SHARE = 200, 1000, 0.9
_SURE_AFTER_SHUFFLES, _SURE_ERRORS = 3, 10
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
    n, n_outside = len(batches), len(batches) - sizes.max()
    own, crowding = np.empty(n), np.empty(n)
    terms = 2 * n / (h * (h - 1) * sizes), (len(sizes) - 1) / (n - 1), np.zeros(len(sizes), np.int64), own
    mean, variance = _crowding(neighbors, h, batches, *terms, crowding)
    is_fragile = _is_fragile(sizes)
    n_shuffles = _MOST_SHUFFLES * (mean > 1) if is_fragile else min(-(-_SHUFFLED_CELLS // n_outside), _MOST_SHUFFLES)
    local_noise, mean_noise = _chance(neighbors, h, batches.copy(), *terms, np.empty(n), n_shuffles, mean, seed)

    signal = max(1 - local_noise * max(mean, 1) / variance, 0) if variance else 0
    excess = mean - 1 + np.sqrt(signal) * (crowding - mean)
    if is_fragile:
        excess *= np.interp((mean - 1) / max(np.sqrt(mean_noise), 1e-12), CHANCE_ERRORS, (0, 1))
    reach = 1 / np.maximum(1 + excess, _LEAST_CROWDING)
    floor = _reach_when_apart(sizes, h)
    mixing = np.clip((reach.mean() - floor) / (1 - floor), 0, 1)  # Capping first would count noise against it.
    np.minimum(reach, 1, out=reach)
    return Reach(float(mixing), reach if keep_cells else None, np.bincount(batches, reach) / sizes)


def _is_fragile(sizes: Ints) -> bool:
    """Say whether two cells of a small batch that lie close by chance could pass for a separation of the whole state.

    A small, balanced state is noisy too, but its size shows that, and discounting chance there would hide real faults.
    """
    n, largest = sizes.sum(), sizes.max()
    has_few = n - largest <= FEW_CELLS * np.sqrt(len(sizes) - 1)
    return bool(has_few and (n >= LARGE_STATE or largest >= DOMINANT_SHARE * n))


def _reach_when_apart(sizes: Ints, h: int) -> float:
    """Return the mean reach if every batch keeps to itself. Those too small to fill a neighbourhood count as one."""
    chance, apart = pair_chances(sizes, h)
    term = np.cumsum(sizes > h) * (sizes > h)
    shares, room = np.bincount(term, sizes / sizes.sum()), np.bincount(term, apart - chance)
    return float((shares[shares > 0] ** 2 / (shares + room)[shares > 0]).sum())


@kernel
def _crowding(
    neighbors: Ints, h: int, batches: Ints, weights: Floats, offset: float, tally: Ints, own: Floats, out: Floats
) -> tuple[float, float]:
    """Write Σ p²/q without its sampling bias, averaged over each cell and its neighbours: 1 where batches mix.

    Return its mean and variance. ``tally`` holds zeros, and ``own`` is scratch.
    """
    for cell in range(len(out)):
        total = offset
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
        own[cell] = total
    mean = variance = 0.0
    for cell in range(len(out)):
        total = own[cell]
        for slot in range(np.uint64(h)):
            total += own[np.uint32(neighbors[cell, slot])]
        out[cell] = total / (h + 1)
        mean += out[cell] / len(out)
    for cell in range(len(out)):
        variance += (out[cell] - mean) ** 2 / len(out)
    return mean, variance


@kernel
def _chance(
    neighbors: Ints,
    h: int,
    batches: Ints,
    weights: Floats,
    offset: float,
    tally: Ints,
    own: Floats,
    crowding: Floats,
    n_shuffles: int,
    observed: float,
    seed: int,
) -> tuple[float, float]:
    """Return the variance of crowding between cells, and that of its mean, under shuffled labels."""
    local_noise = mean_noise = 0.0
    for done in range(1, n_shuffles + 1):
        shuffle(batches, random_bits(seed, done))
        mean, variance = _crowding(neighbors, h, batches, weights, offset, tally, own, crowding)
        local_noise += (variance - local_noise) / done
        mean_noise += ((mean - 1) ** 2 - mean_noise) / done
        if done >= _SURE_AFTER_SHUFFLES and (observed - 1) ** 2 > _SURE_ERRORS**2 * mean_noise:
            break
    return local_noise, mean_noise
