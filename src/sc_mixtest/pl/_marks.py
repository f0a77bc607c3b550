"""Marks on a heat map."""

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle


def frame(ax: Axes, row: int, column: int, color: str) -> None:
    """Draw a frame inside one square, which leaves its colour and its number in view."""
    ax.add_patch(Rectangle((column - 0.45, row - 0.43), 0.9, 0.86, fill=False, edgecolor=color, lw=1.5))
