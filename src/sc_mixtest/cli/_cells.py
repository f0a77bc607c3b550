"""Get the cells to compare, from a sheet or a store, checking the design first."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest.cli._messages import counted, listed, say
from sc_mixtest.cli._output import Destination
from sc_mixtest.cli._request import Request

MAX_GROUPS = 100
MAX_MAPPED_CELLS = 2_000_000
_MOST_CELLS, _FEWEST_CELLS, _CELLS_IN_ALL = 5000, 1000, 120_000
_MIN_CELLS = 10
_SMALL_X = 50


@dataclass
class Cells:
    """The cells to compare, the column of their samples, and each sample's size before any were left out."""

    adata: AnnData
    request: Request
    sample_key: str
    available: pd.Series
    n_unlabelled: int = 0


def from_sheet(request: Request, destination: Destination) -> Cells:
    """Read a subsample of each file, so that memory follows the subsample."""
    if request.source.is_dir() or request.source.suffix.lower() == ".fcs":
        raise ValueError(f"{request.source} is not a sample sheet. Make a CSV with a 'file' column and one of groups.")
    if request.basis or request.rep:
        raise ValueError("--basis and --rep name parts of an h5ad, which a sample sheet does not have. Leave them out.")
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
    planned = labels.loc[labels.index.repeat(_MIN_CELLS)]
    _announce_design(AnnData(obs=planned.set_axis(pd.RangeIndex(len(planned)).astype(str))), request)
    n_samples = sheet["sample"].nunique()
    most = request.cells or _default_cells(n_samples)
    _check_map_size(most * n_samples)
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
    return Cells(_balanced(adata, "sample", available, request), request, "sample", available)


def _column(sheet: pd.DataFrame, option: str, name: str) -> str:
    """Return the sheet's column for an option. The sheet's headers are in lower case."""
    key = " ".join(name.lower().replace("/", "_").split())
    if key not in sheet:
        raise ValueError(f"--{option} {name!r} is not a column of the sheet, which has {listed(map(repr, sheet), 20)}.")
    if sheet[key].isna().any():
        file = Path(sheet["file"][sheet[key].isna()].iloc[0]).name
        raise ValueError(f"{file} has no {key!r} in the sheet. Fill it in, or remove that row.")
    return key


def from_store(adata: AnnData, request: Request) -> Cells:
    """Take each replicate of each group as a sample. The cells of a map that exists are all kept, to be scored."""
    if request.compensate is not None:
        raise ValueError("--compensate and --no-compensate apply to the FCS files of a sample sheet. Leave them out.")
    cofactor, channels = request.cofactors, request.channel_names
    _announce_design(adata, request)
    labels = adata.obs[list(dict.fromkeys(key for key in (request.group, request.replicate) if key))]
    grouped = labels.groupby(list(labels), observed=True)
    units = grouped.size().index.to_frame().astype(str)
    names = list(units.iloc[:, -1]) if units.iloc[:, -1].is_unique else list(map(" / ".join, units.to_numpy()))
    is_labelled = adata.obs[request.keys].notna().all(axis=1)
    sample_key = next(key for key in ("sample", "unit", "sample_", "unit_", "sample__") if key not in request.keys)
    codes = grouped.ngroup().where(is_labelled, -1).astype(int)
    adata.obs = adata.obs[request.keys].assign(**{sample_key: pd.Categorical.from_codes(codes, pd.Index(names))})
    available = adata.obs[sample_key].value_counts(sort=False).loc[lambda sizes: sizes > 0]
    cells = Cells(adata, request, sample_key, available, int((~is_labelled).sum()))
    if request.basis:
        return cells

    if cofactor or channels:
        cells.request = request = dataclasses.replace(request, rep="X")
    recorded = adata.uns.get("neighbors", {}).get("params", {})
    may_use_x = adata.n_vars <= _SMALL_X or recorded.get("use_rep") == "X" or recorded.get("n_pcs") == 0
    adata = AnnData(
        adata.X if request.rep == "X" or (may_use_x and not request.rep) else None,
        obs=adata.obs,
        var=adata.var,
        uns=adata.uns,
        obsm=dict(adata.obsm),
        layers={
            name: adata.layers[name]
            for name in adata.layers
            if name and f"layers/{name}" in {request.rep, f"layers/{recorded.get('layer')}"}
        },
    )
    if missing := [name for name in channels or [] if name not in adata.var_names]:
        raise ValueError(
            f"--channels has {listed(map(repr, missing))}, but the file has {listed(adata.var_names, 20)}."
        )
    adata = _balanced(adata, sample_key, available, request)
    cells.adata = adata = adata[:, channels].copy() if channels else adata
    if cofactor:
        if isinstance(cofactor, dict) and (missing := [name for name in adata.var_names if name not in cofactor]):
            raise ValueError(
                f"--cofactor has no value for {listed(missing)}. Add it, or list the others in --channels."
            )
        scale = [cofactor[name] for name in adata.var_names] if isinstance(cofactor, dict) else cofactor
        adata.X = np.arcsinh(adata.to_df().to_numpy() / scale)
    return cells


def _default_cells(n_samples: int) -> int:
    return min(max(_CELLS_IN_ALL // n_samples, _FEWEST_CELLS), _MOST_CELLS)


def _balanced(adata: AnnData, sample_key: str, available: pd.Series, request: Request) -> AnnData:
    """Cut samples to the smallest, but do not let a tiny one starve the others."""
    size = request.cells or min(max(int(available.min()), _FEWEST_CELLS), _default_cells(len(available)))
    _check_map_size(int(available.clip(upper=size).sum()))
    return smt.pp.balance(adata, sample_key, n_cells=size, rng=request.seed)


def _check_map_size(n_cells: int) -> None:
    if n_cells > MAX_MAPPED_CELLS:
        raise ValueError(
            f"That could be {n_cells:,} cells on one map, and the limit is {MAX_MAPPED_CELLS:,}. Lower --cells."
        )


def _announce_design(adata: AnnData, request: Request) -> None:
    """Refuse a design that is wrong, and say what a sound one can show."""
    if request.group in adata.obs and (n_groups := adata.obs[request.group].nunique()) > MAX_GROUPS:
        raise ValueError(f"--group {request.group!r} has {n_groups:,} groups, and the limit is {MAX_GROUPS}.")
    plan = smt.tl.check_design(adata, **request.design)
    tested = plan[plan["status"] == "ok"]
    say(f"Design: {counted(len(plan), 'comparison')}, with {plan['unit'].iloc[0]} as the unit.")
    for status, count in plan["status"][plan["status"] != "ok"].value_counts().items():
        remedy = " If each group is one sample, use --no-replicates." * (status == "too few replicates")
        say(f"{counted(count, 'comparison')} can have no p-value: {status}.{remedy}")
    if len(tested):
        test = "" if request.replicate else " of the overlap test"
        adjusted = f", or {tested['pvalue_adj_min'].min():.2g} after adjustment" * (len(tested) > 1)
        say(f"The smallest attainable p-value{test} is {tested['pvalue_min'].min():.2g}{adjusted}.")
    if n_limited := int((plan["note"] != "").sum()):
        say(f"In {counted(n_limited, 'comparison')}, this design cannot show a difference at the 0.05 level.")
