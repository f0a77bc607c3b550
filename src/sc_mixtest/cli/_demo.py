"""``sc-mixtest demo``: both analyses, on simulated data."""

from pathlib import Path

import sc_mixtest as smt
from sc_mixtest.cli._compare import compare_cells
from sc_mixtest.cli._from_store import from_store
from sc_mixtest.cli._mixing import run_mixing
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._request import Request

_SOURCE = "simulated data"


def run_demo(seed: int, threads: int | None) -> list[Part]:
    """Return the two parts of the report, each with its known answer."""
    batches = smt.datasets.simulated_batches(rng=seed)
    mixing = run_mixing(batches, _SOURCE, batch="batch", state="cell_type", reps=["X_pca"], seed=seed, threads=threads)
    mixing.cautions.insert(0, "These cells are simulated, and each state is named for its right answer.")

    request = Request(Path(_SOURCE), "condition", "sample", reference="control", seed=seed, threads=threads)
    comparison = compare_cells(from_store(smt.datasets.simulated_samples(n_cells=200, rng=seed), request), [])
    comparison.cautions.insert(
        0, "These mice are simulated. Only treated truly differs: any sign of that in sham is chance."
    )
    return [mixing, comparison]
