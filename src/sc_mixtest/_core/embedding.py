"""Lay out a neighbour graph with openTSNE or umap-learn."""

import warnings
from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.native_threads import one_library_call
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import bar_style, progress

_EXAGGERATED_STEPS, _TSNE_STEPS = 250, 500  # openTSNE's defaults.
_STEPS_PER_REPORT = 10


@dataclass(frozen=True)
class Layout:
    """What both libraries are told. Without ``n_iterations``, each uses its own default."""

    n_components: int
    n_iterations: int | None
    n_threads: int
    seed: int


def tsne_map(x: Floats, neighbors: Ints, distances: Floats, perplexity: float, layout: Layout) -> Floats:
    """Return a t-SNE map."""
    from openTSNE import TSNE
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors

    # Affinities do not depend on the scale, but openTSNE's search for bandwidths does.
    graph = PrecomputedNeighbors(neighbors.astype(np.int64), distances / (distances.mean() or 1))
    affinities = PerplexityBasedNN(knn_index=graph, perplexity=perplexity, n_jobs=layout.n_threads)
    has_axes = x.shape[1] >= layout.n_components and np.ptp(x, axis=0).any()
    n_steps = layout.n_iterations or _TSNE_STEPS
    with progress("t-SNE", _EXAGGERATED_STEPS + n_steps) as advance:
        tsne = TSNE(
            layout.n_components,
            early_exaggeration_iter=_EXAGGERATED_STEPS,
            n_iter=n_steps,
            initialization="pca" if has_axes else "random",
            negative_gradient_method="auto" if layout.n_components == 2 else "bh",
            callbacks=lambda *_: advance(_STEPS_PER_REPORT),
            callbacks_every_iters=_STEPS_PER_REPORT,
            n_jobs=layout.n_threads,
            random_state=layout.seed,
        )
        return np.array(tsne.fit(x, affinities=affinities))


def umap_map(
    x: Floats, neighbors: Ints, distances: Floats, min_dist: float, layout: Layout, *, parallel: bool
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
        n_components=layout.n_components,
        n_epochs=layout.n_iterations,
        a=a,
        b=b,
        precomputed_knn=graph,
        compatibility_layout=not parallel,
        random_state=layout.seed,
        n_jobs=layout.n_threads if parallel else 1,
        tqdm_kwds=bar_style("UMAP"),
    )
    with one_library_call, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "precomputed_knn")  # It says only that new cells cannot be added.
        return np.array(model.fit_transform(x)), a, b
