"""Lay the states' scores out as long tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sc_mixtest._adata.labels import Labels
from sc_mixtest._core.mixing import SCORES
from sc_mixtest._core.mixing.states import State

MEANS = (*SCORES, *(f"{name}_expected" for name in SCORES), "inverse_simpson_reference")
EVEN_SHARE = (0.25, 4.0)


def mixing_tables(results: Sequence[State], size: int, states: Labels, batches: Labels) -> dict[str, pd.DataFrame]:
    """Return every table, for the neighbourhood size with the index ``size``."""
    by_state = state_table(results, size, states, batches)
    summary = pd.concat(
        [pooled(by_state, ["mixing"], "mixing"), pooled(by_state, list(MEANS[:-1]), "scores")], axis="columns"
    )
    return {
        "state": by_state,
        "batch": batch_table(results, size, states, batches),
        "pair": _pair_table(results, size, states, batches),
        "summary": summary.reset_index(),
    }


def state_table(results: Sequence[State], size: int, states: Labels, batches: Labels) -> pd.DataFrame:
    """Return a row for each state."""
    rows = []
    for state in results:
        scores = state.scores[size]
        uneven = strays = state.batches[:0]
        if scores.islands:
            share = scores.islands.neighbor_share
            uneven = state.batches[(share < EVEN_SHARE[0]) | (share > EVEN_SHARE[1])]
        if scores.blame:
            strays = state.batches[scores.blame.stray]
        rows.append(
            {
                "status": state.status,
                "n_cells": state.n_cells,
                "n_cells_used": state.sizes.sum(),
                "n_batches": len(state.sizes),
                "n_neighbors": scores.k,
                "n_neighbors_mixing": scores.islands.h if scores.islands else None,
                "mixing": scores.reach.mixing if scores.reach else np.nan,
                "islands": scores.islands.islands if scores.islands else np.nan,
                "pvalue": scores.pvalue,
                "stray_batches": ", ".join(batches.names[code] for code in strays),
                "uneven_batches": ", ".join(batches.names[code] for code in uneven),
                **{name: scores.means.get(name, np.nan) for name in MEANS},
                "search": scores.effort.method if scores.effort else "none",
                "recall": scores.effort.recall if scores.effort else np.nan,
            }
        )
    table = pd.DataFrame(rows).astype({"n_neighbors": "Int64", "n_neighbors_mixing": "Int64"})
    table.insert(0, "state", states.categorical(range(len(results))))
    return table


def batch_table(results: Sequence[State], size: int, states: Labels, batches: Labels) -> pd.DataFrame:
    """Return a row for each batch in each state."""

    def per_batch(part: str, name: str, otherwise: float = np.nan) -> np.ndarray:
        return np.concatenate(
            [
                getattr(found, name) if (found := getattr(state.scores[size], part)) else [otherwise] * len(state.sizes)
                for state in results
            ]
        )

    return pd.DataFrame(
        {
            "state": states.categorical(np.repeat(range(len(results)), [len(state.sizes) for state in results])),
            "batch": batches.categorical(np.concatenate([state.batches for state in results])),
            "n_cells": np.concatenate([state.sizes for state in results]),
            "proportion": np.concatenate([state.sizes / state.sizes.sum() for state in results]),
            "excess": per_batch("islands", "excess"),
            "separation": per_batch("blame", "separation"),
            "neighbor_share": per_batch("islands", "neighbor_share"),
            "reach": per_batch("reach", "batches"),
            "stray": per_batch("blame", "stray", otherwise=False),
        }
    )


def _pair_table(results: Sequence[State], size: int, states: Labels, batches: Labels) -> pd.DataFrame:
    """Return the overlap of every two batches in each state, with each pair once."""
    first, second = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    overlaps: list[np.ndarray] = [np.empty(0)]
    counts = np.zeros(len(results), int)
    for code, state in enumerate(results):
        if blame := state.scores[size].blame:
            assessed = state.batches[blame.assessed].astype(np.int32)
            rows, columns = np.nonzero(~np.tri(len(assessed), dtype=bool))
            first.append(assessed[rows])
            second.append(assessed[columns])
            overlaps.append(blame.overlap)
            counts[code] = len(rows)
    return pd.DataFrame(
        {
            "state": states.categorical(np.repeat(np.arange(len(results), dtype=np.int32), counts)),
            "batch": batches.categorical(np.concatenate(first)),
            "other": batches.categorical(np.concatenate(second)),
            "overlap": np.concatenate(overlaps),
        }
    )


def pooled(by_state: pd.DataFrame, columns: list[str], name: str) -> pd.DataFrame:
    """Average columns both ways over the states where they are defined, and say what that covers."""
    values, sizes = by_state[columns].to_numpy(float), by_state["n_cells"].to_numpy()
    defined = ~np.isnan(values[:, 0])
    means = np.full((2, len(columns)), np.nan)
    if defined.any():
        means[:] = np.average(values[defined], axis=0, weights=sizes[defined]), values[defined].mean(axis=0)
    coverage = {f"{name}_n_states": defined.sum(), f"{name}_share_of_cells": sizes[defined].sum() / sizes.sum()}
    return pd.DataFrame(
        {**dict(zip(columns, means.T, strict=True)), **coverage}, index=pd.Index(["cells", "states"], name="weighting")
    )


def stacked(tables: Mapping[Any, pd.DataFrame], column: str) -> pd.DataFrame:
    """Stack tables under a first column that holds their keys."""
    table: pd.DataFrame = pd.concat(tables, names=[column])
    return table.reset_index(level=0).reset_index(drop=True)
