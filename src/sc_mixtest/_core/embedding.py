"""Lay out a neighbour graph with openTSNE or umap-learn."""

import warnings

import numpy as np

from sc_mixtest._core.runner import one_library_call
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import bar_style, progress

_TSNE_STEPS = 750  # openTSNE's default: 250 with exaggeration, and 500 without.
_STEPS_PER_REPORT = 10


def tsne_map(
    x: Floats, neighbors: Ints, distances: Floats, perplexity: float, n_components: int, n_threads: int, seed: int
) -> Floats:
    """Return a t-SNE map."""
    from openTSNE import TSNE
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors

    # Affinities do not depend on the scale, but openTSNE's search for bandwidths does.
    graph = PrecomputedNeighbors(neighbors.astype(np.int64), distances / (distances.mean() or 1))
    affinities = PerplexityBasedNN(knn_index=graph, perplexity=perplexity, n_jobs=n_threads)
    has_axes = x.shape[1] >= n_components and np.ptp(x, axis=0).any()
    with progress("t-SNE", _TSNE_STEPS) as advance:
        tsne = TSNE(
            n_components,
            initialization="pca" if has_axes else "random",
            negative_gradient_method="auto" if n_components == 2 else "bh",
            callbacks=lambda *_: advance(_STEPS_PER_REPORT),
            callbacks_every_iters=_STEPS_PER_REPORT,
            n_jobs=n_threads,
            random_state=seed,
        )
        return np.array(tsne.fit(x, affinities=affinities))


def umap_map(
    x: Floats, neighbors: Ints, distances: Floats, min_dist: float, n_components: int, seed: int
) -> tuple[Floats, float, float]:
    """Return a UMAP map, and the ``a`` and ``b`` of its kernel."""
    from umap import UMAP
    from umap.umap_ import find_ab_params

    a, b = map(float, find_ab_params(1.0, min_dist))
    # UMAP counts each cell as its own first neighbour.
    graph = (
        np.column_stack([np.arange(len(x)), neighbors]).astype(np.int32),
        np.column_stack([np.zeros(len(x)), distances]).astype(np.float32),
    )
    model = UMAP(
        n_neighbors=neighbors.shape[1] + 1,
        n_components=n_components,
        a=a,
        b=b,
        precomputed_knn=graph,
        compatibility_layout=True,
        random_state=seed,
        n_jobs=1,
        tqdm_kwds=bar_style("UMAP"),
    )
    with one_library_call, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "precomputed_knn")  # It says only that new cells cannot be added.
        return np.array(model.fit_transform(x)), a, b
