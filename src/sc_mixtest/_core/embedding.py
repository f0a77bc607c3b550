"""Lay out a neighbour graph with openTSNE or umap-learn."""

import warnings
from dataclasses import dataclass

import numpy as np

from sc_mixtest._core.native_threads import one_library_call
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import bar_style, progress

_STEPS_PER_REPORT = 25  # Each report makes openTSNE compute its cost.
_SMALL_MAP, _LARGE_MAP = 3000, 10_000
_FEWEST_INTERVALS = 10  # openTSNE's own 50 spend a fine grid on a map that is still tiny.


@dataclass(frozen=True)
class Layout:
    """What both libraries are told. Without ``n_iterations``, each uses its own default."""

    n_components: int
    n_iterations: int | None
    n_threads: int
    seed: int


@dataclass(frozen=True)
class Schedule:
    """The two phases of a t-SNE. The first has openTSNE's learning rate and momentum."""

    exaggerated_steps: int
    exaggeration: int
    steps: int
    learning_rate: int
    momentum: float

    def __str__(self) -> str:
        return (
            f"{self.exaggerated_steps} iterations at exaggeration {self.exaggeration}, then {self.steps:,} iterations "
            f"at learning rate {self.learning_rate:,} and momentum {self.momentum}"
        )


def tsne_schedule(n_cells: int, n_steps: int | None) -> Schedule:
    """Return few and long steps, or openTSNE's own for a small map, which is quick anyway and would overshoot.

    Most of openTSNE's 750 steps go on slowly inflating a map that is already sorted, which momentum does sooner.
    """
    if n_cells < _SMALL_MAP:
        return Schedule(250, 12, n_steps or 500, n_cells, 0.8)
    return Schedule(50, 12, n_steps or (150 if n_cells < _LARGE_MAP else 100), 2 * n_cells, 0.95)


def tsne_map(
    x: Floats, neighbors: Ints, distances: Floats, perplexity: float, layout: Layout, schedule: Schedule
) -> Floats:
    """Return a t-SNE map."""
    from openTSNE import TSNE
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors

    # Affinities do not depend on the scale, but openTSNE's search for bandwidths does.
    graph = PrecomputedNeighbors(neighbors.astype(np.int64), distances / (distances.mean() or 1))
    affinities = PerplexityBasedNN(knn_index=graph, perplexity=perplexity, n_jobs=layout.n_threads)
    has_axes = x.shape[1] >= layout.n_components and np.ptp(x, axis=0).any()
    with progress("t-SNE", schedule.exaggerated_steps + schedule.steps) as advance:
        tsne = TSNE(
            layout.n_components,
            min_num_intervals=_FEWEST_INTERVALS,
            initialization="pca" if has_axes else "random",
            negative_gradient_method="auto" if layout.n_components == 2 else "bh",
            callbacks=lambda *_: advance(_STEPS_PER_REPORT),
            callbacks_every_iters=_STEPS_PER_REPORT,
            n_jobs=layout.n_threads,
            random_state=layout.seed,
        )
        y = tsne.prepare_initial(x, affinities=affinities)
        y.optimize(schedule.exaggerated_steps, exaggeration=schedule.exaggeration, inplace=True)
        y.optimize(schedule.steps, learning_rate=schedule.learning_rate, momentum=schedule.momentum, inplace=True)
        return np.array(y)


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
