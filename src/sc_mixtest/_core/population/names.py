"""Name a population as its cells would be described: by the state that fills it, or by its most distinctive markers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sc_mixtest._core.population import ALL_CELLS
from sc_mixtest._core.types import Bools, Floats, Ints

_FILLS, _WHOLE, _NEARLY_ALL = 0.8, 0.8, 0.995
_DISTINCT = 0.6  # In standard deviations.
_TIGHT_NAME, _LOOSE_NAME, _EXACT_NAME = 0.4, 0.75, 0.2  # Other cells that a name also fits, for each member.
_MOST_PASSING = 0.75
_MOST_MARKERS = 3


def contrast(x: Any, first: Floats, second: Floats) -> Floats:
    """Return how far each column's mean is higher under one weighting of the rows than another, in its usual spread."""
    squares = x.multiply(x) if hasattr(x, "multiply") else np.square(x)
    weights = np.array([own / (own.sum() or 1) for own in (first, second)])
    means = np.asarray(weights @ x)
    within = np.maximum(np.asarray(weights @ squares) - means**2, 0).mean(axis=0)
    return np.asarray((means[0] - means[1]) / np.sqrt(within + 0.5 * within.mean() + 1e-30))


@dataclass(frozen=True)
class Namer:
    """Looks at a sample of cells: their variables, and their states as codes."""

    x: Any
    variables: Sequence[str]
    states: Ints
    state_names: Sequence[str]

    def name(self, members: Bools, changing: Collection[str], *, is_counted: bool = False) -> str:
        """Name some cells. Markers that are ``changing`` are avoided, since they fit only one group's cells.

        If their frequency is a finding, the name must fit few others: "fewer CD4+ cells" is false of only some of them.
        """
        if members.mean() >= _NEARLY_ALL:
            return ALL_CELLS
        shares = np.bincount(self.states[members] + 1, minlength=len(self.state_names) + 1)[1:] / (members.sum() or 1)
        largest = np.argsort(-shares)[:2]
        if len(largest) and shares[largest[0]] >= _FILLS:
            among, noun = self.states == largest[0], self.state_names[largest[0]]
            if members[among].mean() >= _WHOLE:
                return f"mostly {noun}"
        elif len(largest) == 2 and shares[largest].sum() >= _FILLS:
            among, noun = np.isin(self.states, largest), " and ".join(self.state_names[state] for state in largest)
        else:
            among, noun = np.ones_like(members), "cells"
        tight, loose = (_EXACT_NAME, _EXACT_NAME) if is_counted else (_TIGHT_NAME, _LOOSE_NAME)
        words, others = self._gate(members, among & ~members, changing, tight * members.sum())
        opening = (
            ["a subset of"] if others.sum() > loose * members.sum() else ["most"] * (not words and noun == "cells")
        )
        return " ".join([*opening, *words, noun])

    def _gate(self, members: Bools, others: Bools, changing: Collection[str], enough: float) -> tuple[list[str], Bools]:
        """Choose markers as one would gate, each the best at shutting out the other cells. Return those that pass.

        Each sign and threshold holds against all cells, or the upper part of a negative peak would be called positive.
        """
        words: list[str] = []
        is_open = np.array([name not in changing for name in self.variables]) & members.any()
        signs = np.sign(contrast(self.x, members.astype(float), (~members).astype(float)))
        for _ in range(2 * _MOST_MARKERS):
            gaps = contrast(self.x, members.astype(float), others.astype(float))
            merits = np.where(gaps > 0, gaps, -(0.7 if words else 0.35) * gaps)  # What cells have says more.
            merits *= is_open & (np.sign(gaps) == signs)
            best = int(merits.argmax())
            is_done = len(words) == _MOST_MARKERS or others.sum() <= enough
            if is_done or not merits[best] or (words and abs(gaps[best]) < _DISTINCT):
                break
            column = np.ravel(self.x[:, [best]].toarray() if hasattr(self.x, "toarray") else self.x[:, best])
            passes = others & ((column - (column[members].mean() + column[~members].mean()) / 2) * gaps[best] > 0)
            is_open[best] = False
            if not words or passes.sum() <= _MOST_PASSING * others.sum():
                words.append(self.variables[best] + ("+" if gaps[best] > 0 else "−"))
                others = passes
        return words, others
