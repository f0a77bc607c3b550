"""Point cross entropy."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Key, Mask, one_label, read_labels, select_cells
from sc_mixtest._adata.maps import find_map
from sc_mixtest._adata.representation import Representation, read_coordinates
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, seed_from
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.cross_entropy.normalizer import MAX_MAP_DIMS
from sc_mixtest._core.cross_entropy.points import Tsne, point_cross_entropy
from sc_mixtest._core.groups import rows_by_code
from sc_mixtest._core.search.metrics import Metric
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, keeps_warnings, named
from sc_mixtest._progress import progress
from sc_mixtest.tl._map_settings import MapCells, check_size, resolve_map
from sc_mixtest.tl._searching import open_runner, resolve_search, search_params


@documented
@keeps_warnings
def cross_entropy(
    adata: AnnData,
    basis: str,
    *,
    kernel: Literal["tsne", "umap"] | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    perplexity: float | None = None,
    n_neighbors: int | None = None,
    a: float | None = None,
    b: float | None = None,
    normalize: Literal["rows", "global"] = "rows",
    map_key: Key | None = None,
    metric: Metric | None = None,
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "cross_entropy",
    copy: bool = False,
) -> AnnData | None:
    """Compute each cell's cross entropy: how poorly a map keeps the cell next to its neighbours in the data.

    Settings left as None are read from what the map recorded, and the space that it was made from is checked against
    the map itself. Where the record is silent, the space that fits best is used. Where the map contradicts its record,
    fits no space, or has lost cells, that is an error that says what to pass.

    Parameters
    ----------
    adata
        Holds the map, and the space that it was made from.
    basis
        The map's key in ``obsm``, with or without ``"X_"``. It has two or three dimensions.
    kernel
        By default, ``"umap"`` for a UMAP, and ``"tsne"`` for any other map.
    use_rep
        The space that the map was made from: ``"X"``, a key of ``obsm``, or ``"layers/<name>"``. It is obeyed, with a
        warning if the map speaks against it.
    n_pcs
        The number of that space's first columns that the map was made from.
    perplexity
        For the t-SNE kernel. A map that has none of its own, such as PaCMAP, gets 30.
    n_neighbors
        For the UMAP kernel. As in UMAP, it counts the cell itself.
    a, b
        The curve of the UMAP kernel, which follows from the map's ``min_dist``.
    normalize
        For the t-SNE kernel. ``"rows"`` is the published statistic. ``"global"`` is the textbook form, whose mean
        KL is t-SNE's own.
    map_key
        A column that says which of several separately made maps each cell is in, or a list of columns. Each map is
        scored on its own. They must have been made with the same settings, and can be compared only at equal size.
    metric
        The distance that the map was made with.
    $search
    mask_obs
        The cells that the map was made from, if not all. To test a subset of a map, mask in the test instead.
    $n_jobs
    $rng
    $key_added
    $copy

    Returns
    -------
    Writes the cross entropy to ``obs[key_added]``, the entropy to ``obs[key_added + "_entropy"]``, and their difference
    to ``obs[key_added + "_kl"]``. ``uns[key_added]`` has the settings that were used. Among them, ``assumed`` names
    those that came from neither the arguments nor the map's own record, and ``measured`` says whether the space was
    chosen by its fit.

    References
    ----------
    Roca et al. (2023). A cross entropy test allows quantitative statistical comparison of t-SNE and UMAP
    representations. Cell Reports Methods 3:100390.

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
        "kernel": kernel,
        "normalize": normalize,
        "use_rep": use_rep,
        "n_pcs": n_pcs,
        "metric": metric,
        "perplexity": perplexity,
        "n_neighbors": n_neighbors,
        "a": a,
        "b": b,
    }
    seed = seed_from(rng)
    cells = select_cells(adata, mask_obs, {"map_key": map_key})
    maps = cells.labels.get("map_key") or one_label(adata.n_obs, found.key).among(cells.used)
    members = rows_by_code(maps.codes, len(maps.names))

    values = np.full((2, adata.n_obs), np.nan)
    efforts = []
    with open_runner(n_jobs) as runner, progress("Cross entropy", cells.counts["n_cells"]) as advance:
        y = read_coordinates(adata, Representation(found.key, None), cells.used, runner)
        if y.shape[1] > MAX_MAP_DIMS:
            raise InputError(
                f"{named('basis', basis)} has {y.shape[1]} dimensions. Name a map, which has two or three."
            )
        largest = max(members, key=len)
        made = resolve_map(adata, found, MapCells(cells.used, largest, take_rows(y, largest)), passed, runner, seed)
        model, x, how = made.model, made.x, resolve_search(made.metric, search, seed)
        for name, rows in zip(maps.names, members, strict=True):
            check_size(name, len(rows), model)
        for rows in members:
            values[:, rows], effort = point_cross_entropy(
                runner, advance, take_rows(x, rows), take_rows(y, rows), model, how
            )
            efforts.append(effort)

    # A mask does not make a map smaller than it was when it was made.
    whole = read_labels(adata, map_key, "map_key") if map_key else maps
    sizes = pd.DataFrame({"map": whole.names, "n_cells": np.bincount(whole.codes[whole.codes >= 0])})
    params = {
        "basis": found.key,
        "kernel": "tsne" if isinstance(model, Tsne) else "umap",
        "assumed": made.assumed,
        "measured": made.measured,
        **vars(model),
        **vars(made.representation),
        "n_dims": x.shape[1],
        "map_key": map_key,
        "map_library": made.found.record.get("library"),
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
