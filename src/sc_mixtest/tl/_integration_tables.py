"""Judge scored embeddings, and lay the verdicts out as tables."""

import itertools

import numpy as np
import pandas as pd

from sc_mixtest._core.mixing.ranking import NOISE_PURITY, Lead, lead, lost_states, rank
from sc_mixtest.tl._mixing_tables import pooled, stacked


def integration_tables(by_state: dict[str, pd.DataFrame], seed: int) -> dict[str, pd.DataFrame]:
    """Return the state, summary and pair tables; the summary has the best embedding first."""
    names, tables = list(by_state), list(by_state.values())
    mixing, purity = (np.array([table[column] for table in tables]) for column in ("mixing", "purity"))
    lost = lost_states(purity, tables[0]["n_cells"].to_numpy())
    leads = {
        pair: lead(mixing[list(pair)], purity[list(pair)], seed)
        for pair in itertools.permutations(range(len(names)), 2)
    }
    beats = np.zeros((len(names), len(names)), int)
    for pair, found in leads.items():
        beats[pair] = found.n_beats

    means = [
        pd.concat([pooled(table, [name], name) for name in ("mixing", "purity")], axis="columns") for table in tables
    ]
    verdicts = np.array([_verdict(mean, own.any()) for mean, own in zip(means, lost, strict=True)])
    ranks = rank(verdicts == "ranked", beats, mixing, purity)
    summaries = {}
    for at in np.lexsort((lost.sum(axis=1), verdicts == "no state structure", ranks)):
        judged = means[at].assign(verdict=str(verdicts[at]), rank=ranks[at], n_states_lost=lost[at].sum())
        first = ["mixing", "purity", "verdict", "rank", "n_states_lost"]
        summaries[names[at]] = judged[[*first, *judged.columns.drop(first)]].reset_index()
    for table, own in zip(tables, lost, strict=True):
        table.insert(list(table.columns).index("purity") + 1, "lost", own)

    pairs = pd.DataFrame(
        [(names[a], names[b], *found) for (a, b), found in leads.items()], columns=["use_rep", "other", *Lead._fields]
    )
    return {
        "state": stacked(by_state, "use_rep"),
        "summary": stacked(summaries, "use_rep").astype({"rank": "Int64"}),
        "pair": pairs.astype(dict(Lead.__annotations__)),
    }


def _verdict(means: pd.DataFrame, loses_states: bool) -> str:
    if means["purity"].max() < NOISE_PURITY:
        return "no state structure"
    if loses_states:
        return "loses states"
    if means["purity"].isna().any():
        return "purity not assessed"
    return "mixing not assessed" if means["mixing"].isna().any() else "ranked"
