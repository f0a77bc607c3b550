"""What went into a comparison, and what was left out."""

import numpy as np
import pandas as pd

from sc_mixtest._words import counted, listed
from sc_mixtest.cli._cells import ChosenCells
from sc_mixtest.cli._messages import note, say
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._request import Request

_RAW_ABOVE = 5000  # FlowJo's transformed channel values end at 4,095.
_TRANSFORMED_BELOW = 15


def announce_channels(cells: ChosenCells, notes: list[str]) -> None:
    """Name the channels, and question a transform that does not fit their values."""
    if cells.channels is None:
        return
    say(f"Channels: {listed(cells.adata.var_names, 60)}")
    largest, cofactors = float(abs(cells.adata.X).max()), cells.request.cofactors
    if not cofactors and largest > _RAW_ABOVE:
        note(notes, f"The values reach {largest:,.0f}, as raw intensities do. If they are raw, give --cofactor.")
    if isinstance(cofactors, float) and (raw := cofactors * np.sinh(largest)) < _TRANSFORMED_BELOW:
        note(notes, f"The values reach only {raw:.1f}. If they were already transformed, give --transformed instead.")


def describe_inputs(part: Part, cells: ChosenCells) -> None:
    """Add the first paragraph of the methods, and the list of what was left out."""
    request = cells.request
    sentences = [*_channels(part, cells), *_samples(part, cells)]
    if sentences:
        part.methods.append(" ".join(f"{sentence}." for sentence in sentences))
    _units(part, request)
    part.settings["compare_input"] = {
        "source": request.source.name,
        "channels": None if cells.channels is None else list(cells.adata.var_names),
        "cofactor": request.cofactors,
        "compensate": request.compensate,
        "cells": int(part.tables["samples_used"]["n_cells_used"].max()),
    }
    if not request.basis:
        part.settings["map"] = cells.adata.uns[request.method or "tsne"]["params"]


def _channels(part: Part, cells: ChosenCells) -> list[str]:
    if cells.channels is None:
        return []
    part.tables["channels_used"] = cells.channels
    for reason, names in cells.channels[~cells.channels["kept"]].groupby("reason", observed=True)["channel"]:
        part.left_out.append(f"Channels ({reason}): {listed(names, 60)}.")
    sentences = [f"The channels were {listed(cells.adata.var_names, 100)}"]
    if cells.request.compensate is not None:
        applied = cells.adata.uns["read_samples"]["params"]["compensate"]
        sentences.append("Each file's spillover matrix was applied" if applied else "No spillover matrix was applied")
    if not (cofactors := cells.request.cofactors):
        return [*sentences, "Their values were taken as already transformed"]
    each = [f"{value:g} for {name}" for name, value in cofactors.items()] if isinstance(cofactors, dict) else []
    return [
        *sentences,
        f"Values were transformed by arcsinh, with the cofactor {listed(each, 100) or f'{cofactors:g}'}",
    ]


def _samples(part: Part, cells: ChosenCells) -> list[str]:
    used = cells.adata.obs[cells.sample_key].value_counts().reindex(cells.available.index)
    samples = pd.DataFrame({"n_cells": cells.available, "n_cells_used": used})
    part.tables["samples_used"] = samples.rename_axis("sample").reset_index()
    if cells.n_unlabelled:
        part.left_out.append(f"{counted(cells.n_unlabelled, 'cell')} had a label missing.")
    if used.sum() == cells.available.sum():
        return []
    taken = f"At most {counted(used.max(), 'cell')} were taken at random from each of {counted(len(used), 'sample')}"
    part.left_out.append(f"{taken}, so that none dominates: {used.sum():,} of {cells.available.sum():,} in all.")
    if small := [f"{name} ({size:,})" for name, size in used[used < used.max()].items()]:
        part.left_out.append(f"Smaller samples were kept whole: {listed(small)}.")
    return [taken]


def _units(part: Part, request: Request) -> None:
    table = part.tables["overlap_test"]
    reasons = {
        "n_left_out": f"Replicates with under {request.min_cells:,} cells",
        "n_confounded": "Blocks with only one of the two groups",
    }
    for column, what in reasons.items():
        if n_affected := int((table[column] > 0).sum()):
            part.left_out.append(f"{what} were left out of {counted(n_affected, 'comparison')}.")
    for status, count in table["status"][table["status"] != "ok"].astype(str).value_counts().items():
        part.left_out.append(f"No p-value for {counted(count, 'comparison')}: {status}.")
    if len(table.query("status == 'ok' and n_cells_used1 + n_cells_used2 < n_cells1 + n_cells2")):
        part.left_out.append(
            "Larger replicates were thinned for the tests, since unequal sizes alone can look like a difference."
            if request.replicate
            else "The overlap test used equal numbers of cells from both groups, and at most 1,000."
        )
