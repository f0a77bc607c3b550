"""Distances between groups, as a tree and as a heat map."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from sc_mixtest import get
from sc_mixtest._adata.labels import read_labels
from sc_mixtest._adata.store import Result, read_result
from sc_mixtest._messages import InputError
from sc_mixtest.get._comparisons import TEST_TOOLS, rows_of_state
from sc_mixtest.pl import _style as style
from sc_mixtest.pl._colors import category_colors
from sc_mixtest.pl._heat_map import color_bar, column_inches, heat_map

_DISTANCES = {"cross_entropy_test": "L∞ of cross entropy", "overlap_test": "1 − overlap"}
_SEVERAL = "(several)"
_MOST_GROUPS = 300


@style.styled
def dendrogram(
    adata: AnnData,
    *,
    key: str = "cross_entropy_test",
    color: str | None = None,
    state: object = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the complete-linkage tree of the groups, by L∞ or by 1 − overlap.

    Parameters
    ----------
    adata
        Holds a test of all pairs of groups. Groups with too few cells are left out, and counted.
    key
        The test's ``key_added``: ``"overlap_test"`` gives the tree by overlap.
    color
        A column of ``obs`` to colour the leaves by, such as each sample's condition.
    state
        The state to draw, for a test by state.
    ax
        Draw here, instead of in a new figure.
    """
    result, square, note = _read(adata, key, state)
    if square.isna().any(axis=None):
        raise InputError(f"A tree needs every pair of groups, but {key!r} has a reference. Test with reference=None.")
    tree = _tree(square)
    names = list(square.index[tree["leaves"]])
    labels = _leaf_labels(adata, result, color) if color else dict(zip(names, names, strict=True))
    colors = category_colors(adata, color or result.params["groupby"], (labels[name] for name in names))
    if _SEVERAL in colors:
        colors[_SEVERAL] = style.MUTED

    width = 4.2 + style.label_inches(names) + (style.label_inches([*colors, color]) + 0.6 if color else 0)
    ax = style.axes(ax, width, max(style.ROW_INCHES * len(names), 0.9) + 1.1)
    for rows, heights in zip(tree["icoord"], tree["dcoord"], strict=True):
        ax.plot(heights, (np.array(rows) - 5) / 10, color=style.INK, lw=1)  # scipy puts leaves at 5, 15, 25, …
    ax.scatter(np.zeros(len(names)), range(len(names)), c=[colors[labels[name]] for name in names], s=45, zorder=3)
    style.name_rows(ax, names)
    ax.set_xlabel(f"{_DISTANCES[result.tool]}, complete linkage")
    if color:
        entries = {name: style.marker("o", colors[name]) for name in sorted(colors)}
        style.legend(ax, dict(entries), title=color)
    style.heading(ax, f"Similarity by {result.params['groupby']}" + ("" if state is None else f", in {state}"), note)
    return ax


@style.styled
def distances(adata: AnnData, *, key: str = "cross_entropy_test", state: object = None, ax: Axes | None = None) -> Axes:
    """Draw the distances between groups as a heat map, in the order of `dendrogram`, whose parameters it shares."""
    result, square, note = _read(adata, key, state)
    if square.notna().all(axis=None):
        order = _tree(square)["leaves"]
        square = square.iloc[order, order]
    labels, side = style.label_inches(square.index), max(column_inches(len(square)) * len(square), 2.4)
    ax = style.axes(ax, side + labels + 1.4, side + labels + 0.9)
    scale = Normalize(0, float(np.nanmax(square.to_numpy())) or 1)
    color_bar(ax, heat_map(ax, square.mask(np.eye(len(square), dtype=bool)), "Blues", scale), _DISTANCES[result.tool])
    limited = (rows_of_state(result.table("comparisons"), state)["note"] != "").any()
    caution = "This design cannot show a difference by p-value" if limited else ""
    style.heading(ax, "Distances between groups" + ("" if state is None else f", in {state}"), note, caution, width=50)
    return ax


def _read(adata: AnnData, key: str, state: object) -> tuple[Result, pd.DataFrame, str]:
    """Return the distances between the groups that have any, and a note on the others."""
    result, square = read_result(adata, key, TEST_TOOLS), get.distances(adata, key, state=state)
    measured = square.notna().sum().to_numpy() > 1
    if not 2 <= measured.sum() <= _MOST_GROUPS:
        raise InputError(
            f"{measured.sum()} groups have enough cells for a distance, and from 2 to {_MOST_GROUPS} can be drawn. "
            "See smt.get.distances."
        )
    note = "" if measured.all() else f"{(~measured).sum()} with too few cells left out"
    return result, square.loc[measured, measured], note


def _tree(square: pd.DataFrame) -> Any:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    return hierarchy.dendrogram(hierarchy.linkage(squareform(square.to_numpy()), "complete"), no_plot=True)


def _leaf_labels(adata: AnnData, result: Result, color: str) -> dict[str, str]:
    """Return the label that each group's cells share."""
    result.check_cells(adata)
    groups, labels = read_labels(adata, result.params["groupby"], "groupby"), read_labels(adata, color, "color")
    texts = [*labels.names, "(missing)"]
    found = pd.Series(labels.codes).groupby(groups.codes).agg(["min", "max"]).drop(-1, errors="ignore")
    return {groups.names[code]: texts[low] if low == high else _SEVERAL for code, low, high in found.itertuples()}
