"""Get the cells to compare from an AnnData, checking the design first."""

import dataclasses

import numpy as np
import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest._words import listed
from sc_mixtest.cli._cells import ChosenCells, balanced
from sc_mixtest.cli._design import announce_design
from sc_mixtest.cli._request import Request
from sc_mixtest.cli._store import keep_labels

_SMALL_X = 50
_LARGEST_PANEL = 200  # More variables are genes, whose names say nothing of time or scatter.


def from_store(adata: AnnData, request: Request) -> ChosenCells:
    """Take each replicate of each group as a sample. The cells of a map that exists are all kept, to be scored."""
    if request.compensate is not None:
        raise ValueError("--compensate and --no-compensate apply to the FCS files of a sample sheet. Leave them out.")
    keep_labels(adata, request.keys)
    plan = announce_design(adata, request)
    sample_key = "sample"
    while sample_key in request.keys:
        sample_key += "_"
    adata.obs[sample_key] = samples = _samples(adata.obs, request)
    available = samples.value_counts(sort=False).loc[lambda sizes: sizes > 0]
    cells = ChosenCells(adata, request, sample_key, available, plan, n_unlabelled=int(samples.isna().sum()))
    if request.basis:
        return cells

    rep = _space(adata, request)
    cells.request = dataclasses.replace(request, rep=rep)
    if rep == "X":
        cells.channels = _channels(adata, request.channel_names)
    needed = AnnData(
        adata.X if rep == "X" else None,
        obs=adata.obs,
        var=adata.var,
        uns={key: value for key, value in adata.uns.items() if key.endswith("_colors")},
        obsm={key: adata.obsm[key] for key in adata.obsm if key == rep},
        layers={key: adata.layers[key] for key in adata.layers if f"layers/{key}" == rep},
    )
    cells.adata = balanced(needed, sample_key, available, request)
    if cells.channels is not None:
        cells.adata = cells.adata[:, cells.channels["kept"].to_numpy()].copy()
        _transform(cells.adata, request.cofactors)
    return cells


def _samples(obs: pd.DataFrame, request: Request) -> pd.Series:
    """Name samples by their replicate, and by their group too if a replicate is in several."""
    grouped = obs.groupby(list(dict.fromkeys(filter(None, (request.group, request.replicate)))), observed=True)
    units = grouped.size().index.to_frame().astype(str)
    names = list(units.iloc[:, -1]) if units.iloc[:, -1].is_unique else list(map(" / ".join, units.to_numpy()))
    codes = grouped.ngroup().where(obs.notna().all(axis=1), -1).astype(int)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)), index=obs.index)


def _space(adata: AnnData, request: Request) -> str:
    """Choose as scanpy does for a t-SNE, whichever map is made."""
    spaces = [*adata.obsm, *(f"layers/{key}" for key in adata.layers if key), *["X"] * (adata.X is not None)]
    if request.rep or request.cofactor or request.channels:
        wanted = [request.rep or "X"]
    else:
        wanted = ["X"] * (0 < adata.n_vars <= _SMALL_X and not request.pcs) + ["X_pca", "pca"]
    for name in wanted:
        if name in spaces:
            return name
    raise ValueError(f"The file has no {wanted[0]!r}. Give --rep one of its spaces: {listed(spaces, 20) or 'none'}.")


def _channels(adata: AnnData, asked: list[str] | None) -> pd.DataFrame:
    """Say which variables are kept, and why the others are not."""
    names = list(adata.var_names)
    for name in asked or []:
        if names.count(name) != 1:
            raise ValueError(
                f"--channels has {name!r}, which the file has {names.count(name)} times. It has {listed(names, 20)}."
            )
    if asked:
        reasons = ["" if name in asked else "not asked for" for name in names]
    else:
        is_panel = len(names) <= _LARGEST_PANEL and not all(name.isdigit() for name in names)
        reasons = [smt.io.why_not_marker(name) if is_panel else "" for name in names]
    if all(reasons):
        raise ValueError(f"None of {listed(names)} looks like a marker. Name those to use in --channels.")
    return pd.DataFrame({"channel": names, "kept": [not reason for reason in reasons], "reason": reasons})


def _transform(adata: AnnData, cofactors: float | dict[str, float] | None) -> None:
    if isinstance(cofactors, dict) and (missing := [name for name in adata.var_names if name not in cofactors]):
        raise ValueError(f"--cofactor has no value for {listed(missing)}. Add it, or list the others in --channels.")
    if cofactors:
        scale = [cofactors[name] for name in adata.var_names] if isinstance(cofactors, dict) else cofactors
        adata.X = np.arcsinh(adata.to_df().to_numpy() / scale)
