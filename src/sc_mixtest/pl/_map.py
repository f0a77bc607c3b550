"""Cells drawn on a map."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from numpy.typing import NDArray

from sc_mixtest._adata.maps import find_map
from sc_mixtest._adata.representation import Representation, open_matrix
from sc_mixtest._checks import whole_number
from sc_mixtest._core.coordinates import as_coordinates
from sc_mixtest._core.groups import at_most
from sc_mixtest._core.types import Bools, Floats, Ints
from sc_mixtest.pl._style import figure

MOST_POINTS = 30_000


def read_map(adata: AnnData, basis: str) -> Floats:
    """Return a map's first two dimensions. Cells that are not on it have NaN."""
    return as_coordinates(open_matrix(adata, Representation(find_map(adata, basis).key, 2)))


def some_cells(chosen: Bools, most: int = MOST_POINTS) -> Ints:
    """Return up to ``most`` of the chosen rows in a random order, so that no label is always drawn on top."""
    rng = np.random.default_rng(0)
    return rng.permutation(at_most(np.flatnonzero(chosen), most, rng))


def dots(count: int) -> dict[str, Any]:
    """Return the options with which ``scatter`` draws this many cells."""
    return {"s": np.clip(9000 / max(count, 1), 0.5, 6), "lw": 0, "rasterized": True}


def bare(ax: Axes) -> None:
    """Take the axes off a map, whose coordinates mean nothing."""
    ax.set(xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set_visible(False)


def panels(count: int, n_columns: int | None = None) -> NDArray[Any]:
    """Return Axes for several copies of one map, in a new figure."""
    if n_columns is None:
        n_columns = count if count <= 4 else int(np.ceil(np.sqrt(1.5 * count)))
    n_rows = -(-count // whole_number("n_columns", n_columns, 1))
    side = 2.7 if count <= 6 else 1.8
    size = side * n_columns + 1, (side + 0.3) * n_rows + 0.3
    grid = figure(*size).subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False)
    for ax in grid.flat[count:]:
        ax.remove()
    for ax in grid.flat[:count]:
        bare(ax)
    return np.asarray(grid.flat[:count])
