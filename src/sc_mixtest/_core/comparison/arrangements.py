"""The one permutation scheme: which units may exchange their group labels, and the p-value that follows."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.types import Bools, Floats, Ints

_TIE = 1e-12
_LABELS_PER_CHUNK = 2**19
_MOST_PER_CHUNK = 256


@dataclass(frozen=True)
class Design:
    """Units of two groups, and the *pools* within which their labels move. A pair is a pool of two."""

    in_first: Bools
    pools: list[Ints]
    n_pairs: int

    @classmethod
    def of(cls, in_first: Bools, replicates: Ints, blocks: Ints) -> "Design":
        """Pair the replicates that are in both groups, and pool the other units by block.

        A pair whose sides lie in different blocks cannot swap, so it stays as it is.
        """
        is_paired = np.isin(replicates, np.intersect1d(replicates[in_first], replicates[~in_first]))
        pools: dict[tuple[int, int], list[int]] = {}
        for unit, key in enumerate(zip(blocks.tolist(), np.where(is_paired, replicates, -1).tolist(), strict=True)):
            pools.setdefault(key, []).append(unit)
        movable = [np.array(units) for units in pools.values() if 0 < in_first[units].sum() < len(units)]
        return cls(in_first, movable, int(is_paired.sum()) // 2)

    @property
    def size(self) -> int:
        """The number of arrangements, the observed one included."""
        return math.prod(math.comb(len(pool), int(self.in_first[pool].sum())) for pool in self.pools)

    @property
    def status(self) -> str:
        """Say whether the design can be tested."""
        if min(self.in_first.sum(), (~self.in_first).sum()) < 2:
            return "too few replicates"
        return "ok" if self.pools else "confounded with block"

    def pvalue_min(self, n_permutations: int) -> float:
        """Return the smallest p-value. If the groups can trade places, that arrangement always ties."""
        if self.size > n_permutations:
            return 1 / (1 + n_permutations)
        can_trade = sum(len(pool) for pool in self.pools if 2 * self.in_first[pool].sum() == len(pool))
        return (2 if can_trade == len(self.in_first) else 1) / self.size

    def pvalue(self, statistic: Callable[[Bools], Floats], n_permutations: int, rng: np.random.Generator) -> float:
        """Return the p-value of a statistic whose large values are extreme. It takes a row for each arrangement."""
        threshold = statistic(self.in_first[None])[0] - _TIE
        is_enumerated = self.size <= n_permutations
        chunks = self._every() if is_enumerated else self._draws(n_permutations, rng)
        n_extreme = sum(int((statistic(chunk) >= threshold).sum()) for chunk in chunks)
        return n_extreme / self.size if is_enumerated else (1 + n_extreme) / (1 + n_permutations)

    def _chunks(self, total: int) -> Iterator[tuple[Ints, Bools]]:
        step = min(max(_LABELS_PER_CHUNK // len(self.in_first), 1), _MOST_PER_CHUNK)
        for start in range(0, total, step):
            numbers = np.arange(start, min(start + step, total))
            yield numbers, np.tile(self.in_first, (len(numbers), 1))

    def _every(self) -> Iterator[Bools]:
        choices = [
            pool[list(itertools.combinations(range(len(pool)), int(self.in_first[pool].sum())))] for pool in self.pools
        ]
        for numbers, chunk in self._chunks(self.size):
            for pool, chosen in zip(self.pools, choices, strict=True):
                numbers, digit = np.divmod(numbers, len(chosen))
                chunk[:, pool] = False
                np.put_along_axis(chunk, chosen[digit], True, axis=1)
            yield chunk

    def _draws(self, total: int, rng: np.random.Generator) -> Iterator[Bools]:
        for _, chunk in self._chunks(total):
            for pool in self.pools:
                chunk[:, pool] = rng.permuted(chunk[:, pool].astype(np.intp), axis=1)  # Numpy swaps words fastest.
            yield chunk


def group_weights(in_first: Bools) -> tuple[Floats, Floats]:
    """Spread equal weight over each group's units, for each arrangement."""
    first, second = (member / member.sum(axis=1, keepdims=True) for member in (in_first, ~in_first))
    return first, second
