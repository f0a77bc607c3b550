"""Get the cells to compare from a sample sheet, checking the design first."""

import dataclasses
from pathlib import Path

import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest._words import counted, listed
from sc_mixtest.cli._cells import ChosenCells, balanced, check_map_size, default_cells
from sc_mixtest.cli._design import announce_design
from sc_mixtest.cli._messages import say
from sc_mixtest.cli._output import Destination
from sc_mixtest.cli._request import Request


def from_sheet(request: Request, destination: Destination) -> ChosenCells:
    """Read a subsample of each file, so that memory follows the subsample."""
    if request.source.is_dir() or request.source.suffix.lower() == ".fcs":
        raise ValueError(f"{request.source} is not a sample sheet. Make a CSV with a 'file' column and one of groups.")
    if request.basis or request.rep or request.pcs:
        raise ValueError("--basis, --rep and --pcs name parts of an h5ad, not of a sample sheet. Leave them out.")
    if not request.cofactor and not request.transformed:
        raise ValueError(
            "Give --cofactor to apply arcsinh to raw values (5 is usual for mass cytometry, and 150 or more for flow), "
            "or --transformed if the values are already transformed."
        )
    cofactor, sheet = request.cofactors, smt.io.read_sheet(request.source)
    destination.protect([request.source, *map(Path, sheet["file"])])
    names = {option: getattr(request, option) for option in ("group", "replicate", "state", "block")}
    columns = {option: _column(sheet, option, name) for option, name in names.items() if name is not None}
    request = dataclasses.replace(request, **columns)  # type: ignore[arg-type]
    for key in filter(None, (request.group, request.replicate)):
        spread = sheet.groupby("sample")[key].nunique()
        if spread.max() > 1:
            raise ValueError(f"The sample {spread.idxmax()!r} has more than one {key!r} in the sheet. Name each apart.")

    labels = sheet[request.keys].astype("category")
    planned = labels.loc[labels.index.repeat(request.min_cells)]
    plan = announce_design(AnnData(obs=planned.set_axis(pd.RangeIndex(len(planned)).astype(str))), request)
    n_samples = sheet["sample"].nunique()
    most = request.cells or default_cells(n_samples)
    check_map_size(most * n_samples)
    say(f"Reading {counted(len(sheet), 'file')}")
    adata = smt.io.read_samples(
        sheet,
        cofactor=cofactor,
        channels=request.channel_names,
        compensate=request.compensate,
        n_cells=most,
        rng=request.seed,
    )
    available = adata.uns["read_samples"]["files"].groupby("sample", observed=True)["n_events"].sum()
    channels = adata.uns["read_samples"]["channels"]
    return ChosenCells(balanced(adata, "sample", available, request), request, "sample", available, plan, channels)


def _column(sheet: pd.DataFrame, option: str, name: str) -> str:
    """Return the sheet's column for an option. The sheet's headers are in lower case."""
    key = " ".join(name.lower().replace("/", "_").split())
    if key not in sheet:
        raise ValueError(f"--{option} {name!r} is not a column of the sheet, which has {listed(map(repr, sheet), 20)}.")
    if sheet[key].isna().any():
        file = Path(sheet["file"][sheet[key].isna()].iloc[0]).name
        raise ValueError(f"{file} has no {key!r} in the sheet. Fill it in, or remove that row.")
    spellings = sheet.groupby(sheet[key].str.casefold())[key].unique()
    for labels in spellings:
        if len(labels) > 1:
            raise ValueError(
                f"The sheet's {key!r} has {listed(map(repr, labels))}. Spell them alike, or name them apart."
            )
    return key
