"""Draw the manual's figures of simulated data again: ``python docs/draw_figures.py``."""

from pathlib import Path

import numpy as np

import sc_mixtest as smt

batches, samples = smt.datasets.simulated_batches(), smt.datasets.simulated_samples(n_cells=200)
smt.tl.within_state_mixing(batches, use_rep="X_pca")
smt.tl.compare_integrations(batches, ["X_pca", "X_corrected", "X_merged", "X_noise"])
smt.tl.embed(samples, "tsne")
smt.tl.cross_entropy(samples, "tsne")
smt.tl.cross_entropy_test(samples, "condition", replicate_key="sample")
smt.tl.enrichment(samples, "condition", replicate_key="sample")

figures = {
    "mixing_table": smt.pl.mixing_table(batches),
    "integrations": smt.pl.integrations(batches),
    "cross_entropy_cdf": smt.pl.cross_entropy_cdf(samples),
    "enrichment": smt.pl.embedding(samples, "condition", color="enrichment"),
}
for name, axes in figures.items():
    np.ravel(axes)[0].figure.savefig(Path(__file__).parent / "images" / name, dpi=110)
