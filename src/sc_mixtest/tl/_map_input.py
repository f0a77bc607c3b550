"""Measure which space a map was made from, and hold its record to that."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from anndata import AnnData

from sc_mixtest._adata.maps import Map
from sc_mixtest._adata.representation import Representation, count_columns, open_matrix, small_matrices
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.cross_entropy.fit import PATCH_CELLS, Probe, is_related, lead
from sc_mixtest._core.groups import at_most
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._messages import InputError, in_python, named, warn
from sc_mixtest._words import listed

_CLEAR, _CERTAIN = 3.0, 4.0  # Leads in standard errors: enough to choose by, and enough to contradict a record.
_MATERIAL = 0.04  # On real data, no other space led a map's true input by over half of this.
_USUAL_PCS = (2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 75, 100)
_COARSE_PCS = 5  # A map that keeps only the broad layout, as PHATE does, fits the first few columns of anything best.
# What is computed from neighbours resembles a map more than the map's own input does.
_DERIVED = re.compile(r"umap|sne|diffmap|draw_graph|phate|pacmap|trimap|mde|spectral|magic|imput|smooth|/m[su]$", re.I)


@dataclass(frozen=True)
class Space:
    """Coordinates, and the distance in them."""

    use_rep: str
    n_pcs: int | None
    metric: str

    @property
    def representation(self) -> Representation:
        """The coordinates alone."""
        return Representation(self.use_rep, self.n_pcs)

    def __str__(self) -> str:
        columns = f"the first {self.n_pcs} columns of " if self.n_pcs else ""
        return f"{columns}{self.use_rep!r}" + f" by {self.metric} distance" * (self.metric != "euclidean")


class Fits:
    """How well one map fits each space of an object."""

    def __init__(self, adata: AnnData, found: Map, y: Floats, rows: Ints, runner: Runner, seed: int) -> None:
        self._adata, self._found, self._y, self._rows, self._runner = adata, found, y, rows, runner
        self._rng = np.random.default_rng(seed)
        self._matrices: dict[str, Floats] = {}
        self._fits: dict[Space, Floats] = {}

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._y, self._rng)

    def _read(self, use_rep: str, at: Ints) -> Floats:
        x = open_matrix(self._adata, Representation(use_rep, None))
        return take_rows(self._runner.load(x[self._rows[at]]), np.arange(len(at)))

    def _fit(self, space: Space) -> Floats:
        if space.use_rep not in self._matrices:
            self._matrices[space.use_rep] = self._read(space.use_rep, self._probe.rows)
        if space not in self._fits:
            self._fits[space] = self._probe.fit(self._matrices[space.use_rep][:, : space.n_pcs], space.metric)
        return self._fits[space]

    def top(self, spaces: list[Space]) -> Space:
        """Return the space that fits best."""
        return max(spaces, key=lambda space: self._fit(space).mean())

    def beats(self, space: Space, other: Space, *, surely: bool = False) -> bool:
        """Say whether one space fits clearly better than another."""
        share, errors = lead(self._fit(space), self._fit(other))
        return errors > _CERTAIN and share > _MATERIAL if surely else errors > _CLEAR

    def is_related(self, space: Space) -> bool:
        """Say whether the map has anything to do with a space."""
        at = at_most(np.arange(len(self._y)), PATCH_CELLS, self._rng)
        return is_related(self._read(space.use_rep, at)[:, : space.n_pcs], self._y[at], space.metric, self._rng)

    def best(self, claim: Space | None, metric: str | None) -> Space:
        """Return the space that fits best, keeping as much of the claim as the map does not speak against."""
        names = [name for name in small_matrices(self._adata) if name != self._found.key and not _DERIVED.search(name)]
        names = [name for name in names if self._width(name) > self._y.shape[1]]
        metric = claim.metric if claim else metric or "euclidean"
        plain = [claim] if claim else []
        plain += [Space(name, None, metric) for name in dict.fromkeys([*(space.use_rep for space in plain), *names])]
        if not plain:
            raise InputError(
                f"{self._found.key!r} has no record of its input, and there is no PCA or other embedding that it could "
                f"have been made from. Name its input with {named('use_rep')}."
            )
        top = self.top([*plain, *(cut for space in plain for cut in self._cuts(space, _USUAL_PCS))])
        if (
            top.n_pcs
            and top != claim
            and top.n_pcs <= (_COARSE_PCS if self._found.maker == "other" else self._y.shape[1])
        ):
            top = self.top(plain)
        else:
            top = self._refined(top)
            top = self._refined(self.top([replace(top, metric=name) for name in (metric, "euclidean", "cosine")]))
        simpler = [replace(top, n_pcs=n_pcs, metric=metric) for n_pcs in (claim.n_pcs if claim else None, None)]
        simpler = [space for space in simpler if not space.n_pcs or self._cuts(space, [space.n_pcs])]
        return next(
            space for space in (*plain[:1], *simpler, replace(top, metric=metric), top) if not self.beats(top, space)
        )

    def _width(self, use_rep: str) -> int:
        return count_columns(self._adata, Representation(use_rep, None))

    def _cuts(self, space: Space, sizes: Iterable[int]) -> list[Space]:
        width = self._width(space.use_rep) * (space.use_rep in self._adata.obsm)
        return [replace(space, n_pcs=size) for size in sizes if size < width]

    def _refined(self, space: Space) -> Space:
        """Try every number of columns between the usual ones on either side."""
        at = space.n_pcs or self._width(space.use_rep)
        low = max([size for size in _USUAL_PCS if size < at] + [self._y.shape[1]])
        high = min([size for size in _USUAL_PCS if size > at], default=0)
        return self.top([space, *self._cuts(space, range(low + 1, high))])


def settle(
    fits: Fits, found: Map, claim: Space | None, best: Space, fixed: set[str], passed: Mapping[str, Any]
) -> Space:
    """Return the space to use. ``fixed`` names the parts of the claim that come from the map's record."""
    given = {name: passed[name] for name in vars(best) if passed[name] is not None}
    if claim is None:
        return replace(best, **given)
    differing = {name for name, value in vars(best).items() if value != getattr(claim, name)}
    if not differing & (fixed | set(given)):
        return best
    if not fits.beats(best, claim, surely=True):
        return claim
    finding = f"{found.key!r} fits {best} clearly better than {claim}"
    if "use_rep" in given or differing & set(given):
        warn(f"{finding}, which is used as you asked. If the map was made from the former, the values are wrong.")
        return claim
    options = listed(
        named(name, getattr(best, name))
        for name in vars(best)
        if name in {"use_rep", *differing} and getattr(best, name)
    )
    raise InputError(
        f"{finding}, which is what the object's record says that it was made from. The record may be from a later "
        f"step, such as a new neighbour graph. If the map was made from the former, pass {options}; "
        "or make the map again." + in_python(" If it holds separate maps, pass map_key.")
    )
