"""The t-SNE schedule of `tl.embed`, beside openTSNE's default."""

from unittest.mock import patch

from common import once, real, show

import sc_mixtest as smt
from sc_mixtest._core import embedding

INPUTS = [
    ("rna_covid_pbmc", 3000),
    ("cytof_bcrxl", 8000),
    ("flow_wnv_cns", 12_000),
    ("cytof_krieg_2batches", 100_000),
]


def mapped(adata):
    """Return the seconds that a map takes, with its neighbour search, and its exact KL divergence."""
    elapsed, _ = once(smt.tl.embed, adata, "tsne", use_rep="X_pca")
    smt.tl.cross_entropy(adata, "tsne", normalize="global")
    return elapsed, adata.obs["cross_entropy_kl"].mean()


def tsne_schedule():
    mapped(real(*INPUTS[0]))
    show("Input", "Cells", "Seconds", "With openTSNE's default", "Ratio", "KL", "With its default", "Excess, %")
    for name, n_cells in INPUTS:
        adata = real(name, n_cells)
        ours, our_kl = mapped(adata)
        default = embedding.Schedule(250, 12, 500, n_cells, 0.8)
        with (
            patch("sc_mixtest.tl._embed.tsne_schedule", return_value=default),
            patch.object(embedding, "_FEWEST_INTERVALS", 50),
        ):
            theirs, their_kl = mapped(adata)
        show(name, f"{n_cells:,}", ours, theirs, theirs / ours, our_kl, their_kl, 100 * (our_kl / their_kl - 1))
