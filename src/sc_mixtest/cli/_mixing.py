"""``sc-mixtest mixing``: the scores, and their figures."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest._words import counted
from sc_mixtest.cli._messages import quiet, say
from sc_mixtest.cli._mixing_findings import describe_comparison, describe_mixing
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._store import keep_labels


def run_mixing(
    adata: AnnData,
    source: str,
    *,
    batch: str,
    state: str,
    reps: Sequence[str],
    pcs: int | None = None,
    neighbors: int = 30,
    permutations: int = 199,
    seed: int,
    threads: int | None,
) -> Part:
    """Score one embedding; or compare several, and show the first in detail."""
    part = Part("Are the batches mixed?", source)
    options: dict[str, Any] = {
        "n_pcs": pcs,
        "n_neighbors": neighbors,
        "n_permutations": permutations,
        "rng": seed,
        "n_jobs": threads,
    }
    if batch == state:
        raise ValueError(f"--batch and --state both name {batch!r}. They must be different columns.")
    keep_labels(adata, [batch, state])
    part.settings["mixing_input"] = {"source": source}
    with quiet():
        use_rep = reps[0] if reps else None
        if len(reps) > 1:
            say(f"Comparing {len(reps)} embeddings of {counted(adata.n_obs, 'cell')}")
            smt.tl.compare_integrations(adata, reps, batch, state, per_cell=True, key_added="integrations", **options)
            use_rep = smt.get.integrations(adata)["use_rep"].iloc[0]
        else:
            say(f"Scoring {counted(adata.n_obs, 'cell')}")
        smt.tl.within_state_mixing(adata, batch, state, use_rep=use_rep, **options)
        describe_mixing(part, adata)
        say(f"Drawing {part.settings['mixing']['use_rep']}")
        if len(reps) > 1:
            describe_comparison(part, adata)
            part.add_figure(
                "integrations",
                smt.pl.integrations(adata),
                "Every embedding in every state. A good one is at the upper right: mixed, with its states still "
                "distinct.",
            )
        _draw(part, adata)
    prefix = "integrations_" if len(reps) > 1 else "mixing_"
    scores = adata.obs.drop(columns=[batch, state]).filter(regex=f"^{prefix}")
    cells = adata.obs[[batch, state, *scores]]
    part.tables["mixing_cells"] = cells.reset_index(names="cell_id" if "cell_id" not in cells else "obs_name")
    return part


def _draw(part: Part, adata: AnnData) -> None:
    where = f"in {part.settings['mixing']['use_rep']}"
    part.add_figure("mixing_table", smt.pl.mixing_table(adata), f"Each state's score, size and batches, {where}.")
    part.add_figure(
        "batch_composition",
        smt.pl.batch_composition(adata, "separation"),
        f"Which batch is at fault, {where}: the darker, the more it keeps to itself.",
    )
    part.add_figure(
        "mixing_distribution",
        smt.pl.mixing_distribution(adata),
        f"The cells' own scores, {where}. In a mixed state, the mean lies on the mark for shuffled labels.",
    )
