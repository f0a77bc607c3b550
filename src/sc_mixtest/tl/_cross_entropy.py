"""Point cross entropy."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Mask, one_label, read_labels, select_cells
from sc_mixtest._adata.maps import find_map
from sc_mixtest._adata.representation import Representation, read_coordinates
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.cross_entropy.normalizer import MAX_MAP_DIMS
from sc_mixtest._core.cross_entropy.points import Tsne, Umap, point_cross_entropy
from sc_mixtest._core.groups import rows_by_code
from sc_mixtest._messages import InputError, named, warn
from sc_mixtest._progress import progress
from sc_mixtest.tl._map_settings import resolve_map
from sc_mixtest.tl._searching import (
    open_runner,
    resolve_search,
    search_params,
)


def cross_entropy(
    adata: AnnData,
    basis: str,
    *,
    kernel: str | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    perplexity: float | None = None,
    n_neighbors: int | None = None,
    a: float | None = None,
    b: float | None = None,
    normalize: str = "rows",
    map_key: str | None = None,
    metric: str | None = None,
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "cross_entropy",
    copy: bool = False,
) -> AnnData | None:
    """Compute each cell's cross entropy between its neighbourhood in the data and in a map (Roca et al. 2023).

    Settings left as None are read from what the map recorded. A t-SNE or UMAP that did not record its kernel's
    settings is an error. What had to be assumed about its input is stored as ``assumed``.

    Parameters
    ----------
    adata
        Holds the map, and the space that it was made from.
    basis
        The map's key in ``obsm``, with or without ``"X_"``. It has two or three dimensions.
    kernel
        ``"umap"`` for a UMAP, and ``"tsne"`` for any other map.
    use_rep, n_pcs, metric
        The space that the map was made from. By default, what the map recorded; else, except for a t-SNE, what
        ``sc.pp.neighbors`` recorded; else scanpy's default.
    perplexity
        For the t-SNE kernel. A map that has none of its own, such as PaCMAP, gets 30.
    n_neighbors, a, b
        For the UMAP kernel. As in UMAP, ``n_neighbors`` counts the cell itself.
    normalize
        For the t-SNE kernel. ``"rows"`` is the published statistic. ``"global"`` is the textbook form, whose mean
        KL is t-SNE's own.
    map_key
        A column that says which of several separately made maps each cell is in. Each is scored on its own. They
        must have been made with the same settings, and can be compared only at equal size.
    mask_obs
        The cells that the map was made from, if not all. To test a subset of a map, mask in the test instead.
    search, n_jobs, rng, key_added, copy
        As in `within_state_mixing`.

    Returns
    -------
    Writes ``obs[key_added]``, ``obs[key_added + "_entropy"]`` and ``obs[key_added + "_kl"]``, and the settings that
    were used in ``uns[key_added]``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=50)
    >>> adata.obsm["X_flat"] = adata.X[:, :2]
    >>> smt.tl.cross_entropy(adata, "flat")
    >>> smt.get.settings(adata, "cross_entropy")["kernel"]
    'tsne'
    """
    columns = [key_added, f"{key_added}_entropy", f"{key_added}_kl"]
    check_destination(adata, key_added, columns, copy)
    found = find_map(adata, basis)
    passed = {
        "use_rep": use_rep,
        "n_pcs": n_pcs,
        "metric": metric,
        "perplexity": perplexity,
        "n_neighbors": n_neighbors,
        "a": a,
        "b": b,
    }
    made = resolve_map(adata, found, kernel, normalize, passed)
    model, representation, how = made.model, made.representation, resolve_search(made.metric, search, rng)
    cells = select_cells(adata, mask_obs, {"map_key": map_key})
    maps = cells.labels.get("map_key") or one_label(adata.n_obs, found.key).among(cells.used)
    members = rows_by_code(maps.codes, len(maps.names))
    for name, rows in zip(maps.names, members, strict=True):
        _check_size(name, len(rows), model)

    values = np.full((2, adata.n_obs), np.nan)
    efforts = []
    with open_runner(n_jobs) as runner, progress("Cross entropy", cells.counts["n_cells"]) as advance:
        y = read_coordinates(adata, Representation(found.key, None), cells.used, runner)
        if y.shape[1] > MAX_MAP_DIMS:
            raise InputError(
                f"{named('basis', basis)} has {y.shape[1]} dimensions. Name a map, which has two or three."
            )
        x = read_coordinates(adata, representation, cells.used, runner, how.metric)
        for rows in members:
            values[:, rows], effort = point_cross_entropy(
                runner, advance, take_rows(x, rows), take_rows(y, rows), model, how
            )
            efforts.append(effort)

    if found.record.get("n_cells", cells.counts["n_cells"]) != cells.counts["n_cells"]:
        warn(
            f"{found.key!r} was made from {found.record['n_cells']:,} cells, but {cells.counts['n_cells']:,} are "
            "scored, which changes their neighbours. Score the whole map, and pass mask_obs to the test instead."
        )
    # A mask does not make a map smaller than it was when it was made.
    whole = read_labels(adata, map_key, "map_key") if map_key else maps
    sizes = pd.DataFrame({"map": whole.names, "n_cells": np.bincount(whole.codes[whole.codes >= 0])})
    params = {
        "basis": found.key,
        "kernel": "tsne" if isinstance(model, Tsne) else "umap",
        "assumed": made.assumed,
        **vars(model),
        **vars(representation),
        "n_dims": x.shape[1],
        "map_key": map_key,
        "map_library": found.record.get("library"),
        **search_params(how, efforts),
        **cells.counts,
    }
    return write_result(
        adata,
        key_added,
        "cross_entropy",
        params,
        {"maps": sizes},
        columns=dict(zip(columns, (values[0], values[1], values[0] - values[1]), strict=True)),
        values=columns[:1],
        basis=found.key,
        copy=copy,
    )


def _check_size(name: str, n_cells: int, model: Tsne | Umap) -> None:
    if n_cells <= model.k:
        setting = f"3 × perplexity={model.perplexity:g}" if isinstance(model, Tsne) else f"n_neighbors={model.k + 1}"
        raise InputError(
            f"The map {name!r} has {n_cells} cells, but {setting} needs at least {model.k + 1}. "
            "Use more cells, or make the map with a smaller neighbourhood."
        )
