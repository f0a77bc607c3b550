"""What the plots share: figures, legends, and labels that stay as they were typed."""

import functools
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from sc_mixtest.pl._fonts import add_missing_fonts

P = ParamSpec("P")
T = TypeVar("T")

INK, MUTED, FAINT, ACCENT, ALERT = "#222222", "#707070", "#e6e6e6", "#1b5e8c", "#c2410c"
ROW_INCHES = 0.21
LEGEND_ROWS = 22
CHARACTER_INCHES = 0.066
_LONGEST_LABEL = 60
_is_off_screen = ContextVar("is_off_screen", default=False)

_RC: dict[Any, Any] = {
    "text.parse_math": False,  # A label such as "$5 or $10" is not a formula.
    "text.usetex": False,
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.labelsize": 8.5,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def styled(plot: Callable[P, T]) -> Callable[P, T]:
    """Draw with our text settings, and leave the user's alone."""

    @functools.wraps(plot)
    def draw(*args: P.args, **kwargs: P.kwargs) -> T:
        # Not rc_context, which would also undo the interactive mode that a notebook's backend sets as it loads.
        theirs = {name: mpl.rcParams[name] for name in _RC}
        mpl.rcParams.update(_RC)
        try:
            drawn = plot(*args, **kwargs)
            add_missing_fonts(np.ravel(drawn)[0].get_figure(root=True))  # type: ignore[call-overload]
            return drawn
        finally:
            mpl.rcParams.update(theirs)

    return draw


@contextmanager
def off_screen() -> Iterator[None]:
    """Make new figures without pyplot, which would choose a backend, and show them in a notebook."""
    token = _is_off_screen.set(True)
    try:
        yield
    finally:
        _is_off_screen.reset(token)


def figure(width: float, height: float) -> Figure:
    """Return a new figure of this size."""
    if _is_off_screen.get():
        return FigureCanvasAgg(Figure((width, height), layout="constrained")).figure
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return the user's Axes, or new ones in a figure of this size."""
    return ax if ax is not None else figure(width, height).subplots()


def short(name: object) -> str:
    """Cut the middle out of a label that would crowd out the plot."""
    text, half = str(name), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def label_inches(names: Iterable[object]) -> float:
    """Estimate the room that the longest label needs."""
    return CHARACTER_INCHES * max((len(short(name)) for name in names), default=0)


def name_ticks(axis: Axis, names: Iterable[object], **style: Any) -> None:
    """Put a name at each whole number."""
    labels = [short(name) for name in names]
    axis.set_ticks(range(len(labels)), labels, parse_math=False, **style)
    axis.set_tick_params(length=0)


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Name rows from the top down."""
    name_ticks(ax.yaxis, names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.spines["left"].set_visible(False)


def wrapped(lines: Iterable[str], width: int) -> str:
    """Join the lines that are not empty, breaking the long ones."""
    return "\n".join(textwrap.fill(line, width) for line in lines if line)


def heading(ax: Axes, *lines: str, pad: float = 6, width: int = 80) -> None:
    """Set a left-aligned title."""
    ax.set_title(wrapped(lines, width), loc="left", pad=pad, parse_math=False)


def marker(shape: str, color: str, *, filled: bool = True, **style: Any) -> Line2D:
    """Return a marker for a legend."""
    return Line2D([], [], marker=shape, color=color, markerfacecolor=color if filled else "white", ls="", **style)


def swatches(colors: Mapping[str, str]) -> dict[str, Artist]:
    """Return a legend's entries for some colours."""
    return {name: Patch(color=color) for name, color in colors.items()}


def legend(
    ax: Axes, entries: Mapping[str, Artist], *, below: float | None = None, columns: int = 1, title: str | None = None
) -> None:
    """Add a legend to the right of the Axes, or some points below them."""
    corner = (1, 1) if below is None else (0, 0)
    anchor = offset_copy(ax.transAxes, ax.get_figure(root=True), 6 if below is None else 0, -(below or 0), "points")
    box = Legend(
        ax,
        list(entries.values()),
        [name if below is not None else short(name) for name in entries],
        loc="upper left",
        bbox_to_anchor=corner,
        bbox_transform=anchor,
        ncols=columns,
        title=title,
        alignment="left",
        borderaxespad=0,
        borderpad=0,
        handlelength=1.2,
        columnspacing=1.2,
    )
    ax.add_artist(box).set_clip_on(False)
