"""Say what a design can show, before the long work."""

import numpy as np
import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest._words import ALPHA, counted
from sc_mixtest.cli._cells import ChosenCells
from sc_mixtest.cli._messages import note, quiet, say
from sc_mixtest.cli._request import Request

MAX_GROUPS = 100


def announce_design(adata: AnnData, request: Request) -> pd.DataFrame:
    """Refuse a design that is wrong, and describe a sound one."""
    if request.group in adata.obs and (n_groups := adata.obs[request.group].nunique()) > MAX_GROUPS:
        raise ValueError(f"--group {request.group!r} has {n_groups:,} groups, and the limit is {MAX_GROUPS}.")
    with quiet():  # `recheck_design` warns, of the cells that were taken.
        plan = smt.tl.check_design(adata, **request.design)
    say(f"Design: {counted(len(plan), 'comparison')}, with {plan['unit'].iloc[0]} as the unit.")
    if n_paired := plan["n_paired"].max():
        say(f"Treated as pairs: {counted(n_paired, 'replicate')} with the same {request.replicate!r} in two groups.")
    for status, count in plan["status"][plan["status"] != "ok"].value_counts().items():
        remedy = " If each group is one sample, use --no-replicates." * (status == "too few replicates")
        say(f"{counted(count, 'comparison')} can have no p-value: {status}.{remedy}")
    _announce_floor(plan, request)
    return plan


def _announce_floor(plan: pd.DataFrame, request: Request) -> None:
    tested, test = plan[plan["status"] == "ok"], "" if request.replicate else " by the overlap test"
    if len(tested):
        adjusted = f", or {tested['pvalue_adj_min'].min():.2g} after adjustment" * (len(tested) > 1)
        say(f"The smallest attainable p-value{test} is {tested['pvalue_min'].min():.2g}{adjusted}.")
    if n_limited := int((plan["note"] != "").sum()):
        say(f"In {counted(n_limited, 'comparison')}, this design cannot show a difference{test} at the {ALPHA} level.")


def recheck_design(cells: ChosenCells, notes: list[str]) -> None:
    """Say what the cells that were taken change about the design."""
    request = cells.request
    plan = smt.tl.check_design(cells.adata, **request.design)
    if (n_lost := int((cells.plan["status"] == "ok").sum() - (plan["status"] == "ok").sum())) > 0:
        remedy = " Raise --cells to keep more." * int(cells.adata.n_obs < cells.available.sum())
        note(notes, f"The cells taken are too few to test {counted(n_lost, 'comparison')} of the design.{remedy}")
    if not np.array_equal(plan["pvalue_adj_min"], cells.plan["pvalue_adj_min"], equal_nan=True):
        _announce_floor(plan, request)
