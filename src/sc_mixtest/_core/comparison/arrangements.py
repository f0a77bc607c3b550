"""The one permutation scheme: which units may exchange their labels, and the p-value that follows."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from sc_mixtest._core.groups import rows_by_code
from sc_mixtest._core.types import Bools, Floats, Ints

Count = TypeVar("Count", float, Floats)

_TIE, _RELATIVE_TIE = 1e-12, 1e-9
_LABELS_PER_CHUNK = 2**19
_MOST_PER_CHUNK = 256
_FEWEST_DRAWS = 1000


@dataclass(frozen=True)
class Design:
    """The table of replicates: each unit's group, block and stratum, as codes that count from zero.

    A *stratum* is a subject's units within a block, or else a block's other units. Labels move only within a stratum,
    so a pair whose sides lie in different blocks stays as it is.
    """

    groups: Ints
    blocks: Ints
    strata: Ints
    n_pairs: int = 0
    """The subjects, which are the replicates that are in several groups."""

    @classmethod
    def of(cls, groups: Ints, replicates: Ints, blocks: Ints) -> "Design":
        """Find the strata of some units. No replicate is twice in one group."""
        _, own, n_units = np.unique(replicates, return_inverse=True, return_counts=True)
        subjects = np.where(n_units[own] > 1, replicates, -1)
        strata = _codes(zip(blocks.tolist(), subjects.tolist(), strict=True))
        return cls(groups, _codes(blocks.tolist()), strata, int((n_units > 1).sum()))

    @property
    def in_first(self) -> Bools:
        """Which units are in the first group."""
        return np.asarray(self.groups == 0)

    @cached_property
    def pools(self) -> list[Ints]:
        """The units of each stratum that holds several groups."""
        strata = rows_by_code(self.strata, int(self.strata.max(initial=-1)) + 1)
        return [units for units in strata if np.ptp(self.groups[units])]

    def arrangements(
        self, n_permutations: int, values: Floats | None = None, *, within_strata: bool = False
    ) -> "Arrangements":
        """Return the arrangements of the groups, or of one number a unit, such as a dose.

        ``within_strata`` says that the statistic removes each stratum's mean, so that units which cannot move do not
        enter it. That can only raise the floor.
        """
        labels = self.groups if values is None else np.unique(values, return_inverse=True)[1]
        if values is not None:
            is_mirrored = all(_is_symmetric(values[pool]) for pool in self.pools)
            n_ties = 1 + (is_mirrored and (within_strata or sum(map(len, self.pools)) == len(labels)))
        else:
            n_ties = self._n_relabellings(within_strata)
        return Arrangements(labels, self.pools, n_permutations, n_ties)

    def _n_relabellings(self, within_strata: bool) -> int:
        """Count the ways in which whole groups can trade places. Each ties with the observed arrangement."""
        n_groups = int(self.groups.max(initial=0)) + 1
        counts = np.array([np.bincount(self.groups[pool], minlength=n_groups) for pool in self.pools], int)
        counts = counts.reshape(-1, n_groups).T
        moving = counts.sum(axis=1)
        can_trade = (moving > 0) & (within_strata | (moving == np.bincount(self.groups, minlength=n_groups)))
        return math.prod(map(math.factorial, Counter(map(tuple, counts[can_trade].tolist())).values()))


@dataclass(frozen=True)
class Arrangements:
    """Every distinct arrangement of some labels within pools, or a random ``n_permutations`` if there are more."""

    labels: Ints
    pools: list[Ints]
    n_permutations: int
    n_ties: int = 1
    """The arrangements that always tie with the observed one, itself included."""

    @cached_property
    def size(self) -> int:
        """The number of distinct arrangements, the observed one included."""
        size = 1
        for pool in self.pools:
            counts = np.bincount(self.labels[pool])
            size *= math.prod(map(math.comb, counts.cumsum().tolist(), counts.tolist()))
        return size

    @property
    def is_enumerated(self) -> bool:
        """Say whether every arrangement is tried."""
        return self.size <= self.n_permutations

    @property
    def count(self) -> int:
        """The number of arrangements that `chunks` gives."""
        return min(self.size, self.n_permutations)

    @property
    def floor(self) -> float:
        """The smallest p-value."""
        return min(self.n_ties / self.size, 1) if self.is_enumerated else 1 / (1 + self.n_permutations)

    def pvalue(self, n_extreme: Count) -> Count:
        """Return the p-value, from the number of the arrangements of `chunks` that are as extreme as the observed."""
        return n_extreme / self.size if self.is_enumerated else (1 + n_extreme) / (1 + self.n_permutations)

    def test(self, statistic: Callable[[Ints], Floats], rng: np.random.Generator, enough: float = math.inf) -> float:
        """Return the p-value of a statistic whose large values are extreme. It takes a row of labels for each.

        After the first thousand draws, it stops once ``enough`` were as extreme (Besag and Clifford 1991).
        """
        observed = statistic(self.labels[None])[0]
        threshold = min(observed - _TIE, observed * (1 - _RELATIVE_TIE * np.sign(observed)))
        n_extreme, n_tried = 0.0, 0
        for chunk in self.chunks(rng):
            n_extreme += int((statistic(self.labels[chunk]) >= threshold).sum())
            n_tried += len(chunk)
            if n_extreme >= enough and n_tried >= _FEWEST_DRAWS and not self.is_enumerated:
                return (1 + n_extreme) / (1 + n_tried)
        return self.pvalue(n_extreme)

    def chunks(self, rng: np.random.Generator) -> Iterator[Ints]:
        """Yield arrangements × units of indices: ``vector[chunk]`` rearranges any vector that has a value a unit."""
        n_units = len(self.labels)
        choices = [pool[_distinct_orders(self.labels[pool])] for pool in self.pools] if self.is_enumerated else []
        step = min(max(_LABELS_PER_CHUNK // n_units, 1), _MOST_PER_CHUNK)
        for start in range(0, self.count, step):
            numbers = np.arange(start, min(start + step, self.count))
            chunk = np.tile(np.arange(n_units), (len(numbers), 1))
            for place, pool in enumerate(self.pools):
                if self.is_enumerated:
                    numbers, digit = np.divmod(numbers, len(choices[place]))
                    chunk[:, pool] = choices[place][digit]
                else:
                    chunk[:, pool] = rng.permuted(chunk[:, pool], axis=1)
            yield chunk


def _codes(keys: Iterable[object]) -> Ints:
    """Give keys codes in the order in which they first come, which does not depend on their names."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _is_symmetric(values: Floats) -> bool:
    centred = np.sort(values - values.mean())
    return bool(np.abs(centred + centred[::-1]).max() <= 1e-9 * centred[-1])


def _distinct_orders(labels: Ints) -> Ints:
    """Return one permutation for each distinct order of some labels."""
    orders = np.full((1, len(labels)), -1)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        free = np.nonzero(orders < 0)[1].reshape(len(orders), -1)
        chosen = np.array(list(itertools.combinations(range(free.shape[1]), len(members))))
        orders = np.repeat(orders, len(chosen), axis=0)
        np.put_along_axis(orders, free[:, chosen].reshape(len(orders), -1), members, axis=1)
    return orders
