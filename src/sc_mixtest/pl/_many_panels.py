"""Very many copies of one map, in bounded time and memory."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from sc_mixtest._checks import whole_number
from sc_mixtest._core.types import Floats
from sc_mixtest.pl._map import bare
from sc_mixtest.pl._style import figure

_WIDTH, _LARGEST_SIDE, _TITLE, _BAR, _FOOT = 9.6, 1.8, 0.42, 1.1, 0.3  # Inches.


def many_panels(count: int, n_columns: int | None, y: Floats) -> tuple[NDArray[Any], Axes]:
    """Return panels that span some points, and Axes for a colour bar.

    They are placed and scaled by hand, since shared axes take time with the square of their number.
    """
    n_columns = whole_number("n_columns", int(np.ceil(np.sqrt(1.4 * count))) if n_columns is None else n_columns, 1)
    n_rows, side = -(-count // n_columns), min(_WIDTH / n_columns, _LARGEST_SIDE)
    width, height = side * n_columns + _BAR, (side + _TITLE) * n_rows + _FOOT
    page = figure(width, height)
    page.set_layout_engine("none")
    low, high = y.min(axis=0), y.max(axis=0)
    x_limits, y_limits = ((low + high) / 2 + np.array([[-0.53], [0.53]]) * ((high - low).max() or 1)).T

    def place(left: float, bottom: float, across: float, up: float) -> Axes:
        return page.add_axes((left / width, bottom / height, across / width, up / height))

    grid = np.empty(count, object)
    for number, (row, column) in enumerate(zip(*np.divmod(np.arange(count), n_columns), strict=True)):
        ax = grid[number] = place(side * (column + 0.03), height - (row + 1) * (side + _TITLE), 0.94 * side, side)
        bare(ax)
        ax.set(xlim=x_limits, ylim=y_limits)
        # In a PDF, each run of rasterised artists holds an image of the whole page. Whole panels make one run.
        ax.set_rasterized(True)
    bar = min(2.4, 0.8 * height)
    return grid, place(width - _BAR + 0.15, (height - bar) / 2, 0.14, bar)
