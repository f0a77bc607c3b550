"""``mixing`` beside scib-metrics' scores, on batches that are shuffled, partly separated and fully separated."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scib_metrics
from common import labelled
from scib_metrics.nearest_neighbors import NeighborsResults
from sklearn.neighbors import NearestNeighbors

import sc_mixtest as smt
from validation import tools
from validation.correction import RNA

SCORES = ("mixing", "iLISI", "kBET", "BRAS", "sBEE")
N_STATES, N_CELLS, N_DIMS = 3, 1000, 20
COMPOSITIONS = {
    "2 equal": [[1, 1]] * N_STATES,
    "80:20": [[4, 1]] * N_STATES,
    "95:5": [[19, 1]] * N_STATES,
    "5 equal": [[1] * 5] * N_STATES,
    "20 equal": [[1] * 20] * N_STATES,
    "3, uneven by state": [[8, 1, 1], [1, 8, 1], [1, 1, 0]],
}
SEPARATIONS = {"Shuffled": 0, "Partly separated": 2.5, "Fully separated": 15}  # Between any two batches, in SD.
NEIGHBORS = {15: "v", 30: "o", 90: "^"}


def all_scores(x, state, batch, k=None):
    """Give every score ``k`` neighbours; or else its usual number, which for the peers is that of the Benchmarker."""
    adata = labelled(x.astype(np.float32), state, batch)
    smt.tl.within_state_mixing(adata, n_neighbors=k or 30)
    distances, indices = NearestNeighbors(n_neighbors=k + 1 if k else 90).fit(x).kneighbors(x)
    neighbors = NeighborsResults(indices, distances)
    return (
        smt.get.mixing(adata, "summary").set_index("weighting").loc["states", "mixing"],
        float(scib_metrics.ilisi_knn(neighbors, batch)),
        float(scib_metrics.kbet_per_label(neighbors if k else neighbors.subset_neighbors(50), batch, state)),
        float(scib_metrics.bras(x, state, batch)),
        float(scib_metrics.sbee(neighbors, x, batch, state)),
    )


def simulated(rng):
    state, axes = np.repeat(np.arange(N_STATES), N_CELLS), np.eye(N_DIMS)
    for composition, shares in COMPOSITIONS.items():
        batch = np.concatenate([np.repeat(range(len(own)), N_CELLS * np.array(own) // sum(own)) for own in shares])
        x = rng.normal(size=(len(state), N_DIMS)) + 10 * rng.normal(size=(N_STATES, N_DIMS))[state]
        for separation, gap in SEPARATIONS.items():
            for k in NEIGHBORS:
                yield composition, separation, k, *all_scores(x + gap / np.sqrt(2) * axes[batch], state, batch, k)


def real(rng):
    for name, key in RNA.items():
        adata = tools.read(name)
        x, state, batch = (
            adata.obsm["X_pca"],
            *(adata.obs[column].cat.codes.to_numpy() for column in ("cell_type", key)),
        )
        shuffled = pd.Series(batch).groupby(state).transform(rng.permutation).to_numpy()
        apart = x + 10 * x.std(axis=0).max() * np.eye(x.shape[1])[-1 - batch]
        versions = {"Shuffled": (x, shuffled), "As measured": (x, batch), "Moved apart": (apart, batch)}
        for version, (coordinates, labels) in versions.items():
            yield name, version, *all_scores(coordinates, state, labels)


def run():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(simulated(rng), columns=["Composition", "Batches", "k", *SCORES])
    ranges = table.groupby("Batches", sort=False)[list(SCORES)].agg(lambda own: f"{own.min():z.2f} to {own.max():z.2f}")
    tools.save_table("scores_simulated", ranges.reset_index())
    tools.save_table("scores_real", pd.DataFrame(real(rng), columns=["Set", "Batches", *SCORES]))

    figure, panels = plt.subplots(1, len(SCORES), figsize=(8.5, 3.2), sharex=True, sharey=True, layout="constrained")
    for ax, score in zip(panels, SCORES, strict=True):
        for separation, color in zip(SEPARATIONS, ("C0", "C1", "C3"), strict=True):
            for offset, (k, shape) in zip((-0.22, 0, 0.22), NEIGHBORS.items(), strict=True):
                values = table.loc[(table["Batches"] == separation) & (table["k"] == k), score]
                label = f"{separation}, k = {k}"
                ax.plot(values, np.arange(len(values)) + offset, shape, color=color, ms=3.5, label=label)
        ax.set(title=score, xlim=(-0.08, 1.08), xticks=[0, 0.5, 1])
    ax.set(yticks=range(len(COMPOSITIONS)), yticklabels=COMPOSITIONS, ylim=(len(COMPOSITIONS) - 0.5, -0.5))
    panels[0].set_ylabel("Simulated batches")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    tools.save_figure("scores", panels)
