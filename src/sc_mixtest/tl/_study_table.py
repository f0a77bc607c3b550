"""The table that every test of groups gives."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sc_mixtest._core.comparison.adjust import adjust
from sc_mixtest._core.comparison.units import Comparison, mean_frequencies
from sc_mixtest._core.types import Floats
from sc_mixtest._messages import named, warn
from sc_mixtest._words import ALPHA, listed
from sc_mixtest.tl._study import Study

CANNOT_SHOW = "this design cannot show a difference"

_COUNTS = ("n_cells1", "n_cells2", "n_cells_used1", "n_cells_used2", "n_replicates1", "n_replicates2")


def comparison_table(study: Study, rows: list[dict[str, Any]], statistics: list[str]) -> pd.DataFrame:
    """Lay out a row for each comparison. Pairs are adjusted among themselves, and an overall row is not adjusted."""
    by_replicates = study.keys["replicate_key"] is not None
    found = pd.DataFrame(rows)
    columns = group_columns(study, study.comparisons)
    statuses = [
        _status(study, comparison, row["status"]) for comparison, row in zip(study.comparisons, rows, strict=True)
    ]
    columns |= {"unit": "replicates" if by_replicates else "cells", "status": statuses}
    columns |= {name: found.get(name, 0) for name in (*_COUNTS, "n_paired", "n_left_out", "n_confounded")}
    if study.is_by_state:
        frequencies = mean_frequencies(study.units, study.settings["min_cells"])
        for side in (0, 1):
            columns[f"frequency{side + 1}"] = [
                np.nan if c.is_overall else frequencies.get((c.state, c.groups[side]), 0.0) for c in study.comparisons
            ]
    table = pd.DataFrame(columns).join(found.reindex(columns=[*statistics, "pvalue", "pvalue_min"]).astype(float))
    table.insert(len(table.columns) - 1, "pvalue_adj", _adjusted(study, table["pvalue"].to_numpy()))
    table["pvalue_adj_min"] = _adjusted(study, table["pvalue_min"].to_numpy())
    table["note"] = _notes(study, table["pvalue_min"].to_numpy())
    return table


def group_columns(study: Study, comparisons: list[Comparison]) -> dict[str, Any]:
    """Return the columns that name some comparisons. An overall one is "all groups" or "trend", against nothing."""
    groups = study.cells.labels["groupby"]
    first, second = np.array([(-1, -1) if c.is_overall else c.groups for c in comparisons], int).reshape(-1, 2).T
    columns = {"group1": groups.categorical(first), "group2": groups.categorical(second)}
    if study.comparisons[0].is_overall:
        name = "all groups" if study.comparisons[0].doses is None else "trend"
        columns["group1"] = columns["group1"].set_categories(list(dict.fromkeys([*groups.names, name]))).fillna(name)
    if study.is_by_state:
        columns["state"] = study.cells.labels["state_key"].categorical([c.state for c in comparisons])
    return columns


def floor_of(comparison: Comparison, n_permutations: int, *, within_strata: bool = False) -> float:
    """Return the smallest p-value that permutations can give a comparison, or NaN if it cannot be tested."""
    if comparison.status != "ok":
        return np.nan
    if not comparison.by_replicates:
        return 1 / (1 + n_permutations)
    return comparison.arrangements(n_permutations, within_strata=within_strata).floor


def _status(study: Study, comparison: Comparison, status: str) -> str:
    names = study.cells.labels["groupby"].names
    absent = [names[group] for group, side in zip(comparison.groups, comparison.sides, strict=True) if not side]
    return f"absent from {listed(absent)}" if absent and not comparison.is_overall else status


def _adjusted(study: Study, pvalues: Floats) -> Floats:
    n_overall = int(study.comparisons[0].is_overall)
    return np.concatenate([pvalues[:n_overall], adjust(pvalues[n_overall:], study.settings["correction"])])


def _notes(study: Study, floors: Floats) -> list[str]:
    """Say which rows cannot reach the level, and what would help."""
    adjusted = _adjusted(study, floors)
    if not (adjusted > ALPHA).any():
        return [""] * len(floors)
    unpaired = [
        floor_of(replace(c, pairs_by_name=False), study.n_permutations) if c.design.n_pairs else floor
        for c, floor in zip(study.comparisons, floors, strict=True)
    ]
    if_unpaired = _adjusted(study, np.array(unpaired))
    has_headline = study.comparisons[0].is_overall and adjusted[0] <= ALPHA
    notes = []
    for floor, least, least_unpaired in zip(floors, adjusted, if_unpaired, strict=True):
        limit = "only the overall test can be significant" if has_headline else CANNOT_SHOW
        note = f"{limit}: {'this pair’s' if has_headline else 'its'} smallest possible adjusted p-value is {least:.3g}"
        if least_unpaired <= ALPHA and not study.settings["paired"]:
            note += (
                "; replicates with the same name were taken as pairs, so if they are different animals, use "
                + named("paired", False)
            )
        elif floor == 1 / (1 + study.n_permutations):
            note += ", which more permutations would lower"
        notes.append(note if least > ALPHA else "")
    return notes


def was_thinned(study: Study, table: pd.DataFrame) -> bool:
    """Say whether any comparison used fewer cells than its kept units have."""
    n_used = table["n_cells_used1"] + table["n_cells_used2"]
    n_kept = [sum(len(unit.rows) for unit in comparison.units) for comparison in study.comparisons]
    return bool(((n_used > 0) & (n_used < n_kept)).any())


def warn_of_limits(table: pd.DataFrame) -> None:
    """Say so where a table cannot show a difference."""
    limited = table["note"][table["note"].str.startswith(CANNOT_SHOW)]
    if table["pvalue"].isna().all():
        warn(f"No comparison can be tested ({'; '.join(table['status'].unique())}), so there are no p-values.")
    elif len(limited):
        where = "The" if len(table) == 1 else f"In {len(limited):,} of {len(table):,} comparisons the"
        remedy = ""
        if limited.str.endswith(named("paired", False)).any():
            remedy = (
                " Replicates with the same name in two groups were taken as pairs. If they are different animals, use "
                f"{named('paired', False)}, and the design can."
            )
        warn(
            f"{where} design cannot show a difference: no adjusted p-value could reach {ALPHA}.{remedy} A large "
            "p-value from such a design does not mean that the groups are alike."
        )
