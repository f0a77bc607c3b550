"""Groups on a map."""

import textwrap
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from numpy.typing import NDArray

from sc_mixtest._adata.labels import Key, Labels, key_columns, key_name, read_column, read_values, select_cells
from sc_mixtest._adata.maps import default_map, find_map
from sc_mixtest._adata.store import Result, owner_of, stored_results
from sc_mixtest._checks import one_of
from sc_mixtest._core.types import Floats
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, named
from sc_mixtest._words import map_name
from sc_mixtest.get._comparisons import TEST_TOOLS
from sc_mixtest.get._enrichment import enrichment, is_current
from sc_mixtest.pl import _style as style
from sc_mixtest.pl._colors import category_colors
from sc_mixtest.pl._map import MOST_POINTS, bare, dots, panels, read_map, some_cells
from sc_mixtest.pl._selection import choose

_MOST_PANELS, _MOST_SHARP_PANELS = 100, 6
_MOST_IN_A_LEGEND = 3 * style.LEGEND_ROWS
_POINTS_IN_ALL = 400_000
_STRONG_ENRICHMENT = 2
_VALUES = {"cross_entropy": "Cross entropy", "entropy": "Entropy", "kl": "KL divergence"}


@documented
@style.styled
def embedding(
    adata: AnnData,
    groupby: Key,
    *,
    color: Literal["cross_entropy", "entropy", "kl", "enrichment", "group"] = "cross_entropy",
    basis: str | None = None,
    key: str = "cross_entropy",
    groups: Sequence[str] | None = None,
    n_columns: int | None = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """Draw the groups on a map, in a panel each or all in one.

    Parameters
    ----------
    adata
        Holds the map. Of a three-dimensional one, the first two dimensions are drawn.
    groupby
        The column of groups, samples or any other labels, or a list of columns.
    color
        ``"cross_entropy"``, ``"entropy"`` or ``"kl"`` colours each group's own cells, over the others in grey.
        ``"enrichment"`` colours the whole map by how much commoner the group is there, so it also shows where the group
        is missing. It draws a stored result of `sc_mixtest.tl.enrichment` for these groups and this map. If there is
        none, it runs that tool without storing anything, with the design of a stored test of these groups if there is
        one. ``"group"`` gives one panel, with a colour for each label. Large groups are thinned at random.
    basis
        The map. By default it is the one that was scored, or else the UMAP or the t-SNE.
    key
        The ``key_added`` of `sc_mixtest.tl.cross_entropy`, or of `sc_mixtest.tl.enrichment`.
    groups
        The groups to draw. There can be at most 100 panels.
    n_columns
        The number of panels in a row.
    n_jobs
        The threads for an enrichment that is not stored; by default, the cores that this process may use.

    Returns
    -------
    An array of the panels' Axes.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=50)
    >>> adata.obsm["X_flat"] = adata.X[:, :2]
    >>> len(smt.pl.embedding(adata, "sample", color="group", basis="flat"))
    1
    """
    one_of("color", color, (*_VALUES, "enrichment", "group"))
    if color == "enrichment":
        return _draw_enrichment(*_find_enrichment(adata, groupby, basis, key, n_jobs), groups, n_columns)
    source = owner_of(adata, key)
    scored = source.params.get("basis") if source else None
    if color != "group" and basis is None and scored is None:
        raise InputError(
            f"adata has no cross entropy under {named('key', key)}. Run smt.tl.cross_entropy, or pass {named('basis')}."
        )
    basis = _choose_map(adata, basis, key)
    y = read_map(adata, basis)
    known = np.isfinite(y).all(axis=1)
    if color == "group":
        labels = select_cells(adata, None, {"groupby": groupby}, known).labels["groupby"]
        return _draw_labels(adata, groupby, labels, y, basis, groups)
    if source and basis == scored and source.is_outdated(adata, basis):
        raise InputError(f"{basis!r} or {key!r} has changed since it was scored. Run smt.tl.cross_entropy again.")
    values = read_values(adata, key if color == "cross_entropy" else f"{key}_{color}", "key")
    cells = select_cells(adata, None, {"groupby": groupby}, known & ~np.isnan(values))
    labels = cells.labels["groupby"]
    names = _panel_names(labels.names, groups)
    grid, n_points = panels(len(names), n_columns), min(_POINTS_IN_ALL // len(names), MOST_POINTS)
    scale = ScalarMappable(Normalize(*np.quantile(values[cells.used], [0.01, 0.99])), "viridis")
    backdrop = some_cells(cells.used, n_points)
    for ax, name in zip(grid, names, strict=True):
        is_own = labels.codes == labels.names.index(name)
        shown = some_cells(is_own, n_points)
        ax.scatter(*y[backdrop].T, color=style.FAINT, **dots(len(backdrop)))
        ax.scatter(*y[shown].T, c=values[shown], norm=scale.norm, cmap=scale.cmap, **dots(len(shown)))
        ax.set_title(_title(name, int(is_own.sum())), size=8.5)
    return _finish(grid, scale, _VALUES[color], basis)


def _choose_map(adata: AnnData, basis: str | None, key: str) -> str:
    source = owner_of(adata, key)
    basis = basis or (source and source.params.get("basis")) or default_map(adata)
    if basis is None:
        raise InputError(f"adata has no t-SNE or UMAP. Name a map with {named('basis')}.")
    return find_map(adata, basis).key


def _find_enrichment(
    adata: AnnData, groupby: Key, basis: str | None, key: str, n_jobs: int | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the values and the settings of the stored result that fits, or else of one made on the side."""

    def of_these_groups(tools: Sequence[str]) -> list[Result]:
        results = [result for tool in tools for result in stored_results(adata, (tool,))]
        return [result for result in results if key_columns(result.params["groupby"]) == key_columns(groupby)]

    wanted = basis and find_map(adata, basis).key
    stored = of_these_groups(["enrichment"])
    fitting = [result for result in stored if wanted in {None, result.params["basis"]}]
    chosen = [result for result in fitting if result.key == key] or [r for r in fitting if is_current(adata, r)]
    if chosen:
        return enrichment(adata, chosen[0].key), chosen[0].params

    from sc_mixtest import tl  # No other plot needs numba.

    design: dict[str, Any] = {"replicate_key": None, "min_cells": 2}
    for result in [*stored, *of_these_groups(TEST_TOOLS[::-1])][:1]:
        design = {name: result.params.get(name) for name in (*design, "block_key", "paired", "reference")}
    basis = _choose_map(adata, basis, key)
    columns = [name for own in (groupby, design["replicate_key"], design.get("block_key")) for name in key_columns(own)]
    obs = pd.DataFrame({name: read_column(adata, name, "groupby").array for name in columns}, index=adata.obs_names)
    scored = {result.key: result.entry for result in stored_results(adata, ("cross_entropy",))}
    scratch = AnnData(obs=obs, obsm={basis: read_map(adata, basis)}, uns=scored)
    tl.enrichment(scratch, groupby, basis=basis, n_jobs=n_jobs, **design)
    return enrichment(scratch), stored_results(scratch, ("enrichment",))[0].params


def _draw_enrichment(
    table: pd.DataFrame, used: dict[str, Any], groups: Sequence[str] | None, n_columns: int | None
) -> NDArray[Any]:
    by_group = {str(name): own for name, own in table.groupby("group", observed=True)}
    names = _panel_names(list(by_group), groups)
    grid, scale = (
        panels(len(names), n_columns),
        ScalarMappable(Normalize(-_STRONG_ENRICHMENT, _STRONG_ENRICHMENT), "RdBu_r"),
    )
    for ax, name in zip(grid, names, strict=True):
        own = by_group[name].sample(frac=1, random_state=0)
        ax.set_facecolor("#d9d9d9")
        ax.scatter(own["x"], own["y"], c=own["enrichment"], norm=scale.norm, cmap=scale.cmap, **dots(len(own)))
        ax.set_title(_title(name, own["n_cells"].iloc[0]), size=8.5)
    others = "the other group" + "s" * (used["n_groups"] > 2)
    against = others if used["reference"] is None else textwrap.shorten(used["reference"], 24, placeholder="…")
    return _finish(grid, scale, f"Enrichment\n(log2 against {against})", used["basis"])


def _draw_labels(
    adata: AnnData, groupby: Key, labels: Labels, y: Floats, basis: str, groups: Sequence[str] | None
) -> NDArray[Any]:
    names = labels.names if groups is None else choose("groups", groups, labels.names)
    colors = category_colors(adata, key_name(groupby), names)
    n_columns = -(-len(names) // style.LEGEND_ROWS) if len(names) <= _MOST_IN_A_LEGEND else 0
    ax = style.axes(None, 4.4 + n_columns * (style.label_inches(names) + 0.5), 4.4)
    shown = some_cells(labels.codes >= 0)
    shown = shown[np.argsort(np.isin(labels.names, names)[labels.codes[shown]], kind="stable")]
    shades = to_rgba_array([colors.get(name, style.FAINT) for name in labels.names])
    ax.scatter(*y[shown].T, c=shades[labels.codes[shown]], **dots(len(shown) // 2))
    bare(ax)
    if n_columns:
        style.legend(ax, {name: style.marker("o", colors[name], ms=5) for name in names}, columns=n_columns)
    too_many = f", of which there are {len(names):,}" * (not n_columns)
    style.heading(ax, f"{map_name(basis)}, coloured by {key_name(groupby)}{too_many}", width=60)
    return np.array([ax])


def _panel_names(known: list[str], groups: Sequence[str] | None) -> list[str]:
    names = known if groups is None else choose("groups", groups, known)
    if len(names) > _MOST_PANELS:
        raise InputError(f"There are {len(names):,} groups, and {_MOST_PANELS} can be drawn. Pass {named('groups')}.")
    return names


def _title(name: str, n_cells: int) -> str:
    return f"{textwrap.fill(style.short(name), 26)}\n{n_cells:,} cells"


def _finish(grid: NDArray[Any], scale: ScalarMappable, label: str, basis: str) -> NDArray[Any]:
    figure = grid[0].figure
    figure.colorbar(scale, ax=list(grid), label=label, extend="both", shrink=min(0.9, 2.8 / figure.get_figheight()))
    figure.supxlabel(map_name(basis), size=8.5)
    # In a PDF, each run of rasterised artists holds an image of the whole figure. Whole panels make one run.
    for ax in grid if len(grid) > _MOST_SHARP_PANELS else ():
        ax.set_rasterized(True)
    return grid
