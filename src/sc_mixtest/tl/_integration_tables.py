"""Judge scored embeddings, and lay the verdicts out as tables."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from sc_mixtest._adata.labels import Labels
from sc_mixtest._core.mixing.ranking import LEAST_STRUCTURE, NOISE_PURITY, Lead, lead, lost_states, rank
from sc_mixtest._core.mixing.states import State
from sc_mixtest.tl._integration_scores import Scored, Strata
from sc_mixtest.tl._mixing_tables import batch_table, pooled, stacked, state_table

_SCORES = ("mixing", "purity", "structure")
_OVERLAPS = ("condition_overlap", "baseline_condition_overlap")
_STATUSES = ("ok", "sparse overlap", "too few cells", "single batch")
_VERDICTS = (
    "ranked",
    "mixing not assessed",
    "purity not assessed",
    "shares no structure",
    "loses states",
    "loses structure",
    "no state structure",
)


def integration_tables(
    scored: Mapping[str, Scored],
    names: list[str],
    baseline: str | None,
    strata: Strata | None,
    states: Labels,
    batches: Labels,
    seed: int,
) -> dict[str, pd.DataFrame]:
    """Return every table of the embeddings that were entered; the summary has the best first."""
    levels = {name: _mixing_tables(scored[name].mixing, strata, states, batches) for name in names}
    by_state = {name: tables["state"] for name, tables in levels.items()}
    judges = [scored[baseline].purity] if baseline else [own.purity for own in scored.values()]
    purest = np.nan_to_num([judge.purity for judge in judges], nan=-np.inf).argmax(axis=0)
    before, error_before, _ = np.array(judges)[purest, :, np.arange(len(purest))].T
    for name, table in by_state.items():
        own = scored[name]
        purity, error, nearest_other = own.purity
        kept = {
            "purity": purity,
            "lost": lost_states(purity, error, before, error_before, table["n_cells"].to_numpy()),
            "nearest_other_state": states.categorical(nearest_other),
            "baseline_purity": before if baseline else np.nan,
            "structure": own.structure,
        }
        if strata:
            kept["condition_overlap"] = own.condition_overlap
            kept["baseline_condition_overlap"] = scored[baseline].condition_overlap if baseline else np.nan
        for place, (column, values) in enumerate(kept.items(), list(table.columns).index("mixing") + 1):
            table.insert(place, column, values)
    return {
        **{level: stacked({name: levels[name][level] for name in names}, "use_rep") for level in levels[names[0]]},
        "summary": _summary(by_state, has_baseline=bool(baseline)),
        "pair": _pairs(by_state, seed),
    }


def _mixing_tables(
    results: list[State], strata: Strata | None, states: Labels, batches: Labels
) -> dict[str, pd.DataFrame]:
    """Return the state and batch tables. With conditions, a state's row pools those of a third table."""
    if not strata:
        return {"state": state_table(results, 0, states, batches), "batch": batch_table(results, 0, states, batches)}
    numbered = Labels(strata.cells, [str(code) for code in range(len(results))])
    by_condition, by_batch = state_table(results, 0, numbered, batches), batch_table(results, 0, numbered, batches)
    for table in (by_condition, by_batch):
        stratum = table["state"].cat.codes.to_numpy()
        table["state"] = states.categorical(strata.states[stratum])
        table.insert(1, "condition", strata.conditions[stratum])

    weight = by_condition["n_cells"].where(by_condition["status"] == "ok")
    status = pd.Categorical(by_condition["status"], _STATUSES, ordered=True)
    grouped = by_condition.assign(weight=weight, total=weight * by_condition["mixing"], status=status).groupby(
        "state", observed=True
    )
    sums = grouped[["n_cells", "n_cells_used", "weight", "total"]].sum()
    by_state = {
        "status": grouped["status"].min().astype(str),
        "n_cells": sums["n_cells"],
        "n_cells_used": sums["n_cells_used"],
        "n_batches": by_batch.groupby("state", observed=True)["batch"].nunique(),
        "mixing": sums["total"] / sums["weight"],
    }
    return {"state": pd.DataFrame(by_state).reset_index(), "batch": by_batch, "condition": by_condition}


def _summary(by_state: Mapping[str, pd.DataFrame], *, has_baseline: bool) -> pd.DataFrame:
    names, tables = list(by_state), list(by_state.values())
    scores = [score for score in (*_SCORES, *_OVERLAPS) if score in tables[0]]
    means = [pd.concat([pooled(table, [score], score) for score in scores], axis="columns") for table in tables]
    n_lost = [int(table["lost"].sum()) for table in tables]
    verdicts = [_verdict(mean, count > 0, has_baseline) for mean, count in zip(means, n_lost, strict=True)]
    mixing = np.array([mean["mixing"]["states"] for mean in means])
    ranks = rank(np.array(verdicts) == "ranked", mixing)
    summaries = {}
    # Of embeddings that tie, the one that least merges the conditions comes first.
    merging = np.array([mean[_OVERLAPS[0]]["states"] if _OVERLAPS[0] in mean else 0 for mean in means]) * (ranks > 0)
    for at in np.lexsort(np.array([-mixing, merging, ranks, n_lost, [_VERDICTS.index(name) for name in verdicts]])):
        judged = means[at].assign(verdict=verdicts[at], rank=ranks[at], n_states_lost=n_lost[at])
        first = [*scores, "verdict", "rank", "n_states_lost"]
        coverage = [name for name in judged.columns.drop(first) if not name.startswith("baseline")]
        summaries[names[at]] = judged[[*first, *coverage]].reset_index()
    return stacked(summaries, "use_rep").astype({"rank": "Int64"})


def _verdict(means: pd.DataFrame, loses_states: bool, has_baseline: bool) -> str:
    if means["purity"].max() < NOISE_PURITY:
        return "no state structure"
    if loses_states:
        return "loses states"
    if means["purity"].isna().any():
        return "purity not assessed"
    if means["structure"]["states"] < LEAST_STRUCTURE:
        return "loses structure" if has_baseline else "shares no structure"
    return "mixing not assessed" if means["mixing"].isna().any() else "ranked"


def _pairs(by_state: Mapping[str, pd.DataFrame], seed: int) -> pd.DataFrame:
    scores = {name: table[["mixing", "purity"]].to_numpy().T for name, table in by_state.items()}
    rows = []
    for first, second in itertools.permutations(scores, 2):
        mixing, purity = np.stack([scores[first], scores[second]], axis=1)
        rows.append((first, second, *lead(mixing, purity, seed)))
    return pd.DataFrame(rows, columns=["use_rep", "other", *Lead._fields]).astype(dict(Lead.__annotations__))
