"""Embeddings side by side."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from sc_mixtest import get
from sc_mixtest._checks import one_of
from sc_mixtest._messages import InputError
from sc_mixtest.pl import _style as style
from sc_mixtest.pl._colors import category_colors
from sc_mixtest.pl._heat_map import color_bar, column_inches, heat_map
from sc_mixtest.pl._selection import worst_states

_VIEW_WIDTH, _VIEW_HEIGHT = 5.0, 4.3
_CHARACTERS_AN_INCH = 13.5


@style.styled
def integrations(
    adata: AnnData,
    view: str = "both",
    *,
    key: str = "integrations",
    states: Sequence[str] | None = None,
    max_states: int = 80,
    ax: Axes | None = None,
) -> Any:
    """Draw a comparison of embeddings, best first.

    Parameters
    ----------
    adata
        Holds a result of `sc_mixtest.tl.compare_integrations`.
    view
        ``"table"``: ``mixing`` by state × embedding, with lost states marked. ``"scatter"``: mixing against
        purity. ``"both"`` draws the two in a new figure, and returns an array of their Axes.
    key, states, max_states, ax
        As in `mixing_table`. Lost states come first, then those least mixed in the best embedding.
    """
    if one_of("view", view, ("both", "table", "scatter")) == "both" and ax is not None:
        raise InputError("One `ax` holds one view. Pass view='table' or view='scatter'.")
    summary = get.integrations(adata, key=key).query("weighting == 'states'").set_index("use_rep")
    table = get.integrations(adata, "state", key=key)
    is_lost = table["lost"] & table["use_rep"].isin(summary.index[summary["verdict"] == "loses states"])
    weakness = table["mixing"].where(table["use_rep"] == summary.index[0]).mask(is_lost, -1)
    names, note = worst_states(table.assign(mixing=weakness), states, max_states)
    verdict = get.verdict(adata, key)
    labels = [f"{name} ({'not ranked' if pd.isna(rank) else f'#{rank}'})" for name, rank in summary["rank"].items()]

    width = max(column_inches(len(summary)) * len(summary), 2.6) + style.label_inches(names) + 1.2
    height = max(style.ROW_INCHES * len(names), 1.3) + style.label_inches(labels) + 1.0
    view_height = _VIEW_HEIGHT + 0.17 * len(summary)
    if view == "table":
        ax = style.axes(ax, width, height)
        _draw_table(ax, table, summary, names, labels, note)
        return ax
    if view == "scatter":
        ax = style.axes(ax, _VIEW_WIDTH + 0.6, view_height + 0.4 * len(verdict))
        _draw_scatter(ax, adata, table, summary)
        style.heading(ax, *verdict, width=int(_CHARACTERS_AN_INCH * _VIEW_WIDTH))
        return ax

    size = width + _VIEW_WIDTH, max(height, view_height) + 0.2 * len(verdict) + 0.2
    ratios = [width - style.label_inches(names) - 1.2, _VIEW_WIDTH - 0.8]
    figure, panels = plt.subplots(1, 2, figsize=size, layout="constrained", width_ratios=ratios)
    if height > view_height:
        panels[1].set(box_aspect=1, anchor="N")
    _draw_table(panels[0], table, summary, names, labels, note)
    _draw_scatter(panels[1], adata, table, summary)
    style.heading(panels[1], "Mixing against purity")
    figure.suptitle(style.wrapped(verdict, int(_CHARACTERS_AN_INCH * size[0])), x=0.01, ha="left", size=9.5)
    return panels


def _draw_table(
    ax: Axes, table: pd.DataFrame, summary: pd.DataFrame, names: list[str], labels: list[str], note: str
) -> None:
    mixing, lost = (
        table.pivot(index="state", columns="use_rep", values=name).loc[names, summary.index]
        for name in ("mixing", "lost")
    )
    # A high score from lost biology must not look like a good one.
    crossed = lost.to_numpy(bool) | (summary["verdict"] == "no state structure").to_numpy()
    color_bar(
        ax, heat_map(ax, mixing.set_axis(labels, axis="columns").mask(crossed), "Blues", Normalize(0, 1)), "Mixing"
    )
    for row, column in np.argwhere(crossed):
        ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor="#fde4d5", edgecolor="white", lw=0.5))
        ax.text(column, row, "lost" if len(summary) <= 12 else "×", ha="center", va="center", size=7, color=style.ALERT)
    for label, rank in zip(ax.get_xticklabels(), summary["rank"], strict=True):
        label.set_color(style.ALERT if pd.isna(rank) else style.INK)
    if (blank := mixing.isna().to_numpy() & ~crossed).any():
        ax.plot(*np.nonzero(blank)[::-1], ".", color=style.MUTED, ms=2, scalex=False, scaley=False)
    keys = ["lost: purity has collapsed"] * bool(crossed.any()) + ["dot: not assessed"] * bool(blank.any())
    ax.set_xlabel("; ".join(keys))
    style.heading(ax, "Mixing by state", note.replace("least mixed", "weakest"))


def _draw_scatter(ax: Axes, adata: AnnData, table: pd.DataFrame, summary: pd.DataFrame) -> None:
    colors = category_colors(adata, None, map(str, summary.index))
    entries: dict[str, Artist] = {}
    for place, (name, row) in enumerate(summary.iterrows()):
        own, color, is_ranked = table[table["use_rep"] == name], colors[str(name)], row["verdict"] == "ranked"
        shape = "o" if is_ranked else "X"
        ax.plot(own["purity"], own["mixing"], ".", color=color, ms=5, alpha=0.45, mew=0)
        ax.plot(*own.loc[own["lost"], ["purity", "mixing"]].to_numpy().T, "x", color=color, ms=5)
        ax.plot(
            row["purity"],
            row["mixing"],
            shape,
            color=color,
            ms=11,
            mec="white",
            zorder=4 - place / len(summary),
            label=str(name),
        )
        standing = f"#{row['rank']}" if is_ranked else f"not ranked, {row['verdict']}"
        entries[f"{style.short(name)}: {standing}"] = style.marker(shape, color, ms=7)
    lowest = min(np.nanmin([0, *table["purity"]]), 0)
    ax.set(xlim=(lowest - 0.05, 1.05), ylim=(-0.05, 1.05))
    ax.set(xlabel="Purity (0 noise, 1 distinct states)", ylabel="Mixing (0 separate, 1 as shuffled)")
    style.legend(ax, entries, below=34, title="Small: a state (×: lost). Large: the mean of states")
