"""Where groups differ on a map."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.colors import Normalize
from numpy.typing import NDArray

from sc_mixtest._adata.labels import read_values, select_cells
from sc_mixtest._adata.maps import find_map
from sc_mixtest._adata.representation import Representation, read_coordinates
from sc_mixtest._adata.store import owner_of
from sc_mixtest._checks import one_of, thread_count, whole_number
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.groups import at_most
from sc_mixtest._core.runner import Runner, threads
from sc_mixtest._messages import InputError, named
from sc_mixtest.pl import _style as style
from sc_mixtest.pl._selection import choose

_MOST_PANELS = 100
_POINTS_IN_ALL = 400_000
_STRONG_ENRICHMENT = 2


@style.styled
def embedding(
    adata: AnnData,
    groupby: str,
    *,
    color: str = "cross_entropy",
    basis: str | None = None,
    key: str = "cross_entropy",
    groups: Sequence[str] | None = None,
    n_columns: int | None = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """Draw a panel for each group, on shared axes, and return the panels' Axes.

    Parameters
    ----------
    adata
        Holds the map. Of a three-dimensional one, the first two dimensions are drawn.
    groupby
        The column of groups.
    color
        ``"cross_entropy"``, ``"entropy"`` or ``"kl"`` colours each group's own cells, over the others in grey. Large
        groups are thinned at random. ``"enrichment"`` colours the whole map by how much commoner the group is there
        than the others, so it also shows where the group is missing.
    basis
        The map; by default, the one that `sc_mixtest.tl.cross_entropy` scored.
    key
        That tool's ``key_added``.
    groups
        The groups to draw, at most 100.
    n_columns
        Panels in a row.
    n_jobs
        Threads for the search behind ``"enrichment"``; by default, the cores that this process may use.
    """
    one_of("color", color, ("cross_entropy", "entropy", "kl", "enrichment"))
    source = owner_of(adata, key)
    used = source.params if source else {}
    if basis is None and "basis" not in used:
        raise InputError(f"adata has no cross entropy under key={key!r}. Run smt.tl.cross_entropy, or pass basis.")
    found = find_map(adata, basis or used["basis"])
    is_scored_map = used.get("basis") == found.key
    if color == "enrichment" and is_scored_map and used["map_key"]:
        raise InputError("Places on separately made maps do not correspond, so enrichment needs one joint map.")
    if color != "enrichment" and is_scored_map and source and source.is_outdated(adata, found.key):
        raise InputError(f"{found.key!r} or {key!r} has changed since it was scored. Run smt.tl.cross_entropy again.")
    values = None
    if color != "enrichment":
        values = read_values(adata, key if color == "cross_entropy" else f"{key}_{color}", "key")
    scored = ~np.isnan(read_values(adata, key, "key")) if is_scored_map or values is not None else None
    cells = select_cells(adata, None, {"groupby": groupby}, scored)
    labels, rows = cells.labels["groupby"], np.flatnonzero(cells.used)
    names = labels.names if groups is None else choose("groups", groups, labels.names)
    if len(names) > _MOST_PANELS:
        raise InputError(
            f"{named('groupby', groupby)} has {len(names)} groups, and {_MOST_PANELS} can be drawn. Pass groups."
        )
    y = take_rows(read_coordinates(adata, Representation(found.key, 2), cells.used, Runner()), rows)
    codes = labels.codes[rows]

    panels = _panels(len(names), n_columns)
    rng = np.random.default_rng(0)
    n_points = min(_POINTS_IN_ALL // len(names), 30_000)
    backdrop = at_most(np.arange(len(rows)), n_points, rng)
    if values is None:
        from sc_mixtest._core.comparison.enrichment import enrichment  # No other plot needs numba.

        with threads(thread_count(n_jobs)) as runner:
            enriched = enrichment(runner, y, codes, backdrop)
        scale = {"cmap": "RdBu_r", "norm": Normalize(-_STRONG_ENRICHMENT, _STRONG_ENRICHMENT)}
        label = "Enrichment (log2 against the other groups)"
    else:
        scale = {"cmap": "viridis", "norm": Normalize(*np.quantile(values[rows], [0.01, 0.99]))}
        label = {"cross_entropy": "Cross entropy", "entropy": "Entropy", "kl": "KL divergence"}[color]

    for ax, name in zip(panels, names, strict=True):
        code = labels.names.index(name)
        own = np.flatnonzero(codes == code)
        if values is None:
            ax.set_facecolor("#ececec")
            shown, shades = backdrop, enriched[:, code]
        else:
            ax.scatter(*y[backdrop].T, color=style.FAINT, **_dots(len(backdrop)))
            shown = at_most(own, n_points, rng)
            shades = values[rows[shown]]
        order = rng.permutation(len(shown))
        points = ax.scatter(*y[shown[order]].T, c=shades[order], **scale, **_dots(len(shown)))
        ax.set_title(f"{textwrap.fill(style.short(name), 26)}\n{len(own):,} cells", size=8.5)
    figure = panels[0].figure
    figure.colorbar(points, ax=list(panels), label=label, extend="both", shrink=min(0.9, 2.8 / figure.get_figheight()))
    figure.supxlabel(found.key, size=8.5)
    return panels


def _dots(count: int) -> dict[str, Any]:
    return {"s": np.clip(9000 / count, 0.5, 6), "lw": 0, "rasterized": True}


def _panels(count: int, n_columns: int | None) -> NDArray[Any]:
    if n_columns is None:
        n_columns = count if count <= 4 else int(np.ceil(np.sqrt(1.5 * count)))
    n_rows = -(-count // whole_number("n_columns", n_columns, 1))
    side = 2.7 if count <= 6 else 1.8
    size = side * n_columns + 1, (side + 0.3) * n_rows + 0.3
    _, grid = plt.subplots(
        n_rows, n_columns, figsize=size, sharex=True, sharey=True, squeeze=False, layout="constrained"
    )
    for ax in grid.flat[count:]:
        ax.remove()
    for ax in grid.flat[:count]:
        ax.set(xticks=[], yticks=[], aspect="equal")
        ax.spines[:].set_visible(False)
    return np.asarray(grid.flat[:count])
