"""The findings of ``sc-mixtest mixing``, in plain words."""

from typing import Any

import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest._words import ALPHA, counted, decimals, listed, pvalue, quoted
from sc_mixtest.cli._part import Part

_WELL_MIXED = 0.9
_STANDS_OUT = 0.2
_MOST_FINDINGS = 5
_GLOSSARY = {
    "Mixing": "1 when a state's batches are as mixed as shuffled labels, and 0 when each keeps to itself, whatever "
    "their number and sizes.",
    "Islands": "The effective number of separate groups that the batches form.",
    "p": "How often shuffled labels look at least this separate; not adjusted. In a large state even a slight "
    "separation is significant, so read the score first.",
}
_PURITY = (
    "1 when a state's cells lie among their own kind, and 0 in noise. It cannot see structure lost within a state, "
    "and it favours methods that were given the state labels."
)


def describe_mixing(part: Part, adata: AnnData) -> None:
    """Add the tables of one embedding, and what they show."""
    used = part.settings["mixing"] = smt.get.settings(adata, "mixing")
    states, batches, summary = (smt.get.mixing(adata, level) for level in ("state", "batch", "summary"))
    for name, table in (("states", states), ("batches", batches), ("summary", summary)):
        part.tables[f"mixing_{name}"] = table.assign(use_rep=used["use_rep"])[["use_rep", *table.columns]]
    states = states.sort_values("mixing", kind="stable")
    _findings(part, states, batches, summary, used)
    _state_table(part, states, used)
    part.methods.append(smt.get.methods(adata, "mixing"))


def _findings(
    part: Part, states: pd.DataFrame, batches: pd.DataFrame, summary: pd.DataFrame, used: dict[str, Any]
) -> None:
    scored = states[states["status"] == "ok"]
    low = scored[scored["mixing"] < _WELL_MIXED]
    can_tell_chance = 1 / (1 + used["n_permutations"]) <= ALPHA
    poor = low[low["pvalue"] <= ALPHA] if can_tell_chance else low
    of_all = f"of the {counted(len(scored), 'state')} that could be assessed"
    if scored.empty:
        part.headline = "Mixing cannot be assessed: no state has enough cells from two batches."
    elif poor.empty:
        part.headline = f"No clear separation of batches was found in any {of_all}."
    else:
        part.headline = f"Batches are not fully mixed in {len(poor):,} {of_all}."

    if len(scored):
        by_cells, by_states = summary["mixing"]
        part.findings.append(
            f"In {used['use_rep']}, mixing averages {by_states:.2f} over states and {by_cells:.2f} over cells, where 1 "
            f"is as mixed as shuffled labels and 0 is fully separate. Under {_WELL_MIXED} counts as not fully mixed."
        )
    for row in poor.head(_MOST_FINDINGS).itertuples():
        blame = _blame(batches[batches["state"] == row.state])
        part.findings.append(f"{quoted(row.state)} scores {row.mixing:.2f}: {blame}.")
    if len(unsure := low.drop(poor.index)):
        part.findings.append(f"Chance could explain the low score of {listed(map(quoted, unsure['state']))}.")
    if len(uneven := scored[scored["uneven_batches"] != ""]):
        where = listed(f"{row.uneven_batches} in {quoted(row.state)}" for row in uneven.itertuples())
        part.findings.append(
            f"Some batches are far noisier or tighter than the rest, which mixing understates: {where}."
        )
    part.cautions.append("Well-mixed batches do not show that an integration is right: pure noise mixes perfectly.")


def _state_table(part: Part, states: pd.DataFrame, used: dict[str, Any]) -> None:
    part.shown[f"States in {used['use_rep']}"] = pd.DataFrame(
        {
            "State": states["state"],
            "Cells": [f"{n:,}" for n in states["n_cells"]],
            "Batches": states["n_batches"],
            "Mixing": decimals(states["mixing"]),
            "Islands": decimals(states["islands"], 1),
            "p": list(map(pvalue, states["pvalue"])),
            "Remark": [f"not assessed: {status}" * (status != "ok") for status in states["status"]],
        }
    )
    part.glossary = dict(_GLOSSARY)
    reasons = {
        "single batch": "all cells come from one batch, which is evidence of neither success nor failure",
        "too few cells": "there are fewer than 4 cells",
        "sparse overlap": "the second largest batch has fewer than 3 cells",
    }
    for status, names in states[states["status"] != "ok"].groupby("status", observed=True)["state"]:
        part.left_out.append(f"Not assessed, because {reasons[str(status)]}: {listed(map(quoted, names), 30)}.")
    if used["n_missing"]:
        part.left_out.append(f"{counted(used['n_missing'], 'cell')} had no batch or no state.")


def _blame(batches: pd.DataFrame) -> str:
    """Name the batches of a state whose separation is near its highest."""
    worst = batches[batches["separation"] >= batches["separation"].max() - _STANDS_OUT]
    if len(worst) == batches["separation"].count():
        return "no one batch stands out as the cause"
    names = listed(map(quoted, worst.sort_values("separation", ascending=False)["batch"]), 3)
    return f"{names} keeps most to itself" if len(worst) == 1 else f"{names} keep most to themselves"


def describe_comparison(part: Part, adata: AnnData) -> None:
    """Lead with the ranking, and replace the tables of one embedding with those of all."""
    part.headline, *sentences = smt.get.verdict(adata)
    summary = smt.get.integrations(adata)
    means = summary[summary["weighting"] == "states"]
    part.findings = sentences + (part.findings if means["verdict"].iloc[0] == "ranked" else [])
    ranking = {
        "Rank": ["–" if pd.isna(rank) else rank for rank in means["rank"]],
        "Embedding": means["use_rep"],
        "Mixing": decimals(means["mixing"]),
        "Purity": decimals(means["purity"]),
        "States lost": means["n_states_lost"],
        "Remark": [f"not ranked: {verdict}" * (verdict != "ranked") for verdict in means["verdict"]],
    }
    part.shown = {"Embeddings, with states weighted equally": pd.DataFrame(ranking), **part.shown}
    part.glossary = {"Mixing": _GLOSSARY["Mixing"], "Purity": _PURITY, **part.glossary}
    levels = {
        "mixing_states": "state",
        "mixing_batches": "batch",
        "mixing_summary": "summary",
        "integrations_pairs": "pair",
    }
    part.tables |= {name: smt.get.integrations(adata, level) for name, level in levels.items()}
    part.settings["integrations"] = smt.get.settings(adata, "integrations")
    part.methods.insert(0, smt.get.methods(adata, "integrations"))
