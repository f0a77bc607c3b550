"""Are a change of frequency alone and one of phenotype alone each detected, and told apart by state?"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from validation import tools

N_CELLS = 1200
N_DRAWS = {"None": 600, "Frequency": 30, "Phenotype": 30}
COMMONER, TIMES = "CD8 Naive", 3
CHANGED, MARKER = "CD4 Central Memory", "CD38"


def resampled(tubes, change, rng):
    """Draw a control and a changed sample from separate cells of each tube. No cell's values are altered."""
    state, marker = tubes.obs["cell_type"], tubes.X[:, tubes.var_names.get_loc(MARKER)]
    is_commoner, is_changed = ((state == name).to_numpy() for name in (COMMONER, CHANGED))
    control, changed = [], []
    for rows in tubes.obs.groupby("sample", observed=True, sort=False).indices.values():
        own, rest = np.split(rng.permutation(rows), [N_CELLS])
        weights = np.ones(len(rest))
        if change == "Frequency":
            weights[is_commoner[rest]] = TIMES
        if change == "Phenotype":
            levels = marker[rest[is_changed[rest]]]
            weights[is_changed[rest]] = 2 * (levels > np.median(levels))
        control.append(own)
        changed.append(rng.choice(rest, N_CELLS, replace=False, p=weights / weights.sum()))
    adata = tubes[np.concatenate(control + changed)].copy()
    adata.obs["group"] = np.repeat(["control", "changed"], adata.n_obs // 2)
    return adata


def drawn_again(tubes, change, rng):
    """Count the overlap test's findings over fresh draws, since one draw says little about a rate."""
    draws = (resampled(tubes, change, rng) for _ in range(N_DRAWS[change]))
    return tools.n_significant(pd.concat(tools.overlap_test(draw, "group", "sample") for draw in draws)["pvalue"])


def run():
    tubes, rng, rows = tools.read("flow_hipc_tcell", "batch == 'Yale'"), np.random.default_rng(0), []
    design = {"groupby": "group", "replicate_key": "sample", "reference": "control"}
    _, panels = plt.subplots(1, 2, figsize=(8.5, 2.8), sharey=True, layout="constrained")
    for at, change in enumerate(N_DRAWS):
        adata = resampled(tubes, change, rng)
        for method in (*tools.MAPS, None):
            test, name = tools.overlap_test, "Overlap"
            if method:
                tools.score(adata, method)
                test, name = tools.entropy_test, f"Cross entropy, {tools.MAPS[method]}"
            whole, by_state = test(adata, **design), test(adata, **design, state_key="cell_type")
            flagged = ", ".join(by_state.loc[by_state["pvalue_adj"] <= tools.ALPHA, "state"]) or "none"
            rows.append((change, name, f"{whole['pvalue'].iloc[0]:.2g}", flagged))
        height, style = np.arange(len(by_state)) + 0.22 * (at - 1), {"ms": 4, "ls": "", "marker": "o", "label": change}
        panels[0].plot(100 * (by_state["frequency1"] - by_state["frequency2"]), height, **style)
        panels[1].plot(by_state["overlap"], height, **style)
    panels[0].set(yticks=range(len(by_state)), yticklabels=by_state["state"], xlabel="Change in frequency, points")
    panels[1].set(xlabel="Overlap within the state")
    panels[1].legend(title="Change", loc="upper left", bbox_to_anchor=(1, 1))
    columns = ["Change", "Test", "p, all cells", "States with adjusted p ≤ 0.05"]
    tools.save_table("states", pd.DataFrame(rows, columns=columns))
    again = {change: [drawn_again(tubes, change, rng)] for change in N_DRAWS}
    tools.save_table("states_again", pd.DataFrame({"Change": ["Draws with overlap p ≤ 0.05"], **again}))
    tools.save_figure("states", panels)
