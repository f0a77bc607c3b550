"""The table that both tests give."""

from typing import Any

import numpy as np
import pandas as pd

from sc_mixtest._core.comparison.adjust import adjust
from sc_mixtest._core.comparison.units import mean_frequencies
from sc_mixtest._messages import warn
from sc_mixtest._words import ALPHA
from sc_mixtest.tl._study import Study

_COUNTS = ("n_cells1", "n_cells2", "n_cells_used1", "n_cells_used2", "n_replicates1", "n_replicates2")


def comparison_table(study: Study, rows: list[dict[str, Any]], statistics: list[str]) -> pd.DataFrame:
    """Lay out a row for each comparison, adjusting the p-values and their floors over all of them."""
    groups, states = study.cells.labels["groupby"], study.cells.labels.get("state_key")
    by_replicates = study.keys["replicate_key"] is not None
    pairs = np.array([comparison.groups for comparison in study.comparisons])
    found = pd.DataFrame(rows)
    columns = {"group1": groups.categorical(pairs[:, 0]), "group2": groups.categorical(pairs[:, 1])}
    if states:
        columns["state"] = states.categorical([comparison.state for comparison in study.comparisons])
    columns |= {"unit": "replicates" if by_replicates else "cells", "status": found["status"]}
    columns |= {name: found.get(name, 0) for name in (*_COUNTS, "n_paired", "n_left_out", "n_confounded")}
    if states:
        frequencies = mean_frequencies(study.units, study.settings["min_cells"])
        for side in (0, 1):
            columns[f"frequency{side + 1}"] = [
                frequencies.get((c.state, c.groups[side]), 0.0) for c in study.comparisons
            ]
    table = pd.DataFrame(columns).join(found.reindex(columns=[*statistics, "pvalue", "pvalue_min"]).astype(float))
    correction = study.settings["correction"]
    table.insert(len(table.columns) - 1, "pvalue_adj", adjust(table["pvalue"].to_numpy(), correction))
    table["pvalue_adj_min"] = adjust(table["pvalue_min"].to_numpy(), correction)
    is_drawn = table["pvalue_min"] == 1 / (1 + study.settings["n_permutations"])
    table["note"] = list(map(_note, table["pvalue_adj_min"], is_drawn))
    return table


def _note(floor: float, is_drawn: bool) -> str:
    if not floor > ALPHA:
        return ""
    remedy = ", which more permutations would lower" if is_drawn else ""
    return f"this design cannot show a difference: its smallest possible adjusted p-value is {floor:.3g}{remedy}"


def warn_of_limits(table: pd.DataFrame) -> None:
    """Say so where a table cannot show a difference."""
    if table["pvalue"].isna().all():
        warn(f"No comparison can be tested ({'; '.join(table['status'].unique())}), so every p-value is NaN.")
    elif n_limited := int((table["note"] != "").sum()):
        warn(
            f"In {n_limited} of {len(table)} comparisons the design cannot show a difference: no adjusted p-value "
            f"could reach {ALPHA} (see `pvalue_adj_min`). A large p-value there does not mean that there is none."
        )
