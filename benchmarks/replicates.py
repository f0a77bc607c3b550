"""The tools that compare samples, as their number grows."""

import io

import matplotlib.pyplot as plt
import numpy as np
from common import atlas, flat_map, seconds, show, with_memory

import sc_mixtest as smt


def samples(n_samples, n_cells):
    adata = atlas(n_samples * n_cells, n_dims=10)
    sample = np.arange(adata.n_obs) % n_samples
    adata.obs = adata.obs.assign(sample=sample, condition=sample % 2)
    return adata


def many_replicates():
    show("Replicates", "Cells in each", "Overlap test, seconds", "Sample distances, seconds")
    for n_samples, n_cells in ((20, 1000), (200, 1000), (100, 50), (1000, 50)):
        adata = samples(n_samples, n_cells)
        test = seconds(smt.tl.overlap_test, adata, "condition", replicate_key="sample")
        show(f"{n_samples:,}", f"{n_cells:,}", test, seconds(smt.tl.sample_distances, adata, "sample"))


def many_panels():
    adata = flat_map(samples(100, 500))
    smt.tl.enrichment(adata, "sample", replicate_key=None, basis="map")

    def draw_and_save():
        figure = smt.pl.embedding(adata, "sample", color="enrichment")[0].figure
        figure.savefig(io.BytesIO(), format="png", dpi=150)
        figure.savefig(io.BytesIO(), format="pdf", dpi=300)
        plt.close(figure)

    show("Plot", "Seconds", "Added GB")
    show("Enrichment of 100 groups, saved as PNG and PDF", *with_memory(draw_and_save))
