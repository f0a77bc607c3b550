"""One joint map, with a record of what went into it."""

from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from sc_mixtest._adata.destination import check_map_destination
from sc_mixtest._adata.labels import Mask, check_adata, read_mask
from sc_mixtest._adata.maps import record_key
from sc_mixtest._adata.representation import choose_representation, read_coordinates, recorded
from sc_mixtest._adata.store import write_map
from sc_mixtest._checks import Seed, number_above, one_of, thread_count, whole_number
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.cross_entropy.fit import spread
from sc_mixtest._core.embedding import Layout, tsne_map, tsne_schedule, umap_map
from sc_mixtest._core.search import find_neighbors
from sc_mixtest._core.search.metrics import Metric, neighbor_distances, prepare
from sc_mixtest._core.search.tree import nearby_order
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, named
from sc_mixtest._progress import progress
from sc_mixtest.tl._searching import checked_perplexity, neighbor_count, open_runner, resolve_search, search_params

_FEWEST_CELLS = 10
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 20, 100_000


@documented
def embed(
    adata: AnnData,
    method: Literal["tsne", "umap"],
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    n_components: int = 2,
    perplexity: float = 30,
    n_neighbors: int = 15,
    min_dist: float = 0.5,
    n_iterations: int | None = None,
    parallel_umap: bool = False,
    metric: Metric = "euclidean",
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Make one seeded map of all cells, without their labels, and record what `cross_entropy` needs.

    Parameters
    ----------
    adata
        The cells to map; `sc_mixtest.pp.balance` takes equal numbers from each sample.
    method
        ``"tsne"``, by openTSNE, or ``"umap"``, by umap-learn. Both are given our neighbours.
    use_rep
        The coordinates: ``"X"``, a key of ``obsm``, or ``"layers/<name>"``. By default, ``X`` if it has at most 50
        variables, and else the PCA; a UMAP first takes what ``sc.pp.neighbors`` recorded.
    $n_pcs
    n_components
        The map's dimensions: 2 or 3.
    perplexity
        For t-SNE: about how many neighbours each cell keeps close.
    n_neighbors
        For UMAP: the size of a neighbourhood, counting the cell itself.
    min_dist
        For UMAP: how tightly cells may be packed, from 0 to 1.
    n_iterations
        The steps of a t-SNE after its exaggerated ones, or the epochs of a UMAP. Under 3,000 cells a t-SNE has
        openTSNE's 250 exaggerated steps, and by default 500 more. A larger one fits as well with 50, and then 150
        longer steps, or 100 from 10,000 cells. A UMAP takes 500 epochs by default, and 200 beyond 10,000 cells.
    parallel_umap
        Use umap-learn's newer optimiser, which is several times faster on large maps. The default is the classic one,
        as in scanpy and in published results.
    $metric
    $search
    mask_obs
        The cells to map. The others get NaN, so pass the same mask to `cross_entropy`.
    n_jobs
        The number of threads; by default, the cores that this process may use.
    $rng
    key_added
        Names both the map in ``obsm`` and its record in ``uns``. By default they are where scanpy's plots look:
        ``obsm["X_" + method]`` and ``uns[method]``. If that record belongs to a map in ``obsm[method]``, the new one
        goes to ``uns["X_" + method]``.
    $copy

    Returns
    -------
    Writes the map to ``obsm``, and its settings to ``uns``, under ``params``.

    References
    ----------
    Poličar, Stražar and Zupan (2024). openTSNE: a modular Python library for t-SNE dimensionality reduction and
    embedding. Journal of Statistical Software 109(3).

    McInnes, Healy and Melville (2018). UMAP: uniform manifold approximation and projection for dimension reduction.
    arXiv:1802.03426.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=10)
    >>> smt.tl.embed(adata, "tsne")
    >>> adata.obsm["X_tsne"].shape
    (180, 2)
    """
    is_tsne = one_of("method", method, ("tsne", "umap")) == "tsne"
    check_adata(adata)
    keys = (key_added, key_added) if key_added is not None else (f"X_{method}", record_key(adata, method))
    check_map_destination(adata, keys[1], copy)
    n_components = whole_number("n_components", n_components, 2, 3)
    if n_iterations is not None:
        n_iterations = whole_number("n_iterations", n_iterations, _FEWEST_ITERATIONS, _MOST_ITERATIONS)
    settings: dict[str, Any]
    if is_tsne:
        settings = {"perplexity": checked_perplexity(perplexity)}
        k = int(3 * perplexity)
    else:
        if not 0 <= number_above("min_dist", min_dist, -1) <= 1:
            raise InputError(f"{named('min_dist', min_dist)} must be from 0 to 1.")
        settings = {"n_neighbors": neighbor_count(n_neighbors, 3), "min_dist": float(min_dist)}
        settings["parallel_umap"] = bool(parallel_umap)
        k = n_neighbors - 1
    mask = read_mask(adata, mask_obs)
    rows = np.flatnonzero(mask)
    if len(rows) < max(k + 1, _FEWEST_CELLS):
        name, value = next(iter(settings.items()))
        raise InputError(
            f"A map with {named(name, value)} needs at least {max(k + 1, _FEWEST_CELLS)} cells, and there are "
            f"{len(rows)}. Use more cells, or a lower {named(name)}."
        )
    how = resolve_search(metric, search, rng)
    representation = choose_representation(adata, use_rep, n_pcs, {} if is_tsne else recorded(adata, "neighbors"))
    if representation.use_rep == keys[0]:
        raise InputError(f"{named('key_added', keys[0])} would overwrite the representation. Choose another.")

    with open_runner(n_jobs) as runner, progress("Neighbours", len(rows)) as advance:
        x = take_rows(read_coordinates(adata, representation, mask, runner, how.metric), rows)
        if is_tsne:  # On a large map, openTSNE's steps would otherwise wait on memory.
            order = nearby_order(x)
            x, rows = x[order], rows[order]
        graph, effort = find_neighbors(runner, advance, x, len(x), k, how)
        neighbors, x = graph.result(), prepare(x, how.metric)
        distances = neighbor_distances(x, np.arange(len(x)), neighbors, how.metric)
    layout = Layout(n_components, n_iterations, thread_count(n_jobs), how.seed)
    if is_tsne:
        schedule = tsne_schedule(len(x), n_iterations)
        y, settings["schedule"] = tsne_map(x, neighbors, distances, perplexity, layout, schedule), vars(schedule)
    else:
        y, settings["a"], settings["b"] = umap_map(x, neighbors, distances, min_dist, layout, parallel=parallel_umap)

    library = "openTSNE" if is_tsne else "umap-learn"
    choices = [str(schedule)] if is_tsne else [f"{n_iterations:,} iterations"] if n_iterations else []
    choices += ["parallel optimiser"] if settings.get("parallel_umap") else []
    params = {
        **settings,
        **vars(representation),
        **search_params(how, [effort]),
        "n_components": n_components,
        "n_iterations": n_iterations,
        "n_dims": x.shape[1],
        "n_cells": len(rows),
        "input_spread": spread(x),
        "map_spread": spread(y),
        "library": ", ".join([f"{library} {version(library)}", *choices]),
    }
    placed = np.full((adata.n_obs, n_components), np.nan, y.dtype)
    placed[rows] = y
    return write_map(adata, *keys, placed, params, copy=copy)
