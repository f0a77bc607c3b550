"""How often is a sound tube flagged, and how often is a planted fault found?"""

import numpy as np
import pandas as pd

import sc_mixtest as smt
from validation import tools

N_DRAWS = 20
DESIGNS = {
    "flow_wnv_cns": {"groupby": "condition"},
    "cytof_bcrxl": {"groupby": "condition", "replicate_key": "donor"},
    "cytof_krieg_2batches": {"groupby": "condition", "block_key": "batch"},
    "flow_hipc_tcell": {"groupby": "donor", "block_key": "batch"},
    "rna_covid_pbmc": {"groupby": "condition"},
    "rna_tal1_chimera": {"groupby": "condition"},
}


def flagged(adata, **options):
    smt.tl.check_samples(adata, "sample", **options)
    return smt.get.samples(adata).query("flag != ''").set_index("sample")


def missed_stain(adata, design, rng):
    """Give one tube's cells, in one channel, values drawn from the dimmest fifth of all cells."""
    adata, tube, channel = adata.copy(), rng.choice(adata.obs["sample"].unique()), rng.integers(adata.n_vars)
    rows, values = (adata.obs["sample"] == tube).to_numpy(), adata.X[:, channel]
    adata.X[rows, channel] = rng.choice(np.sort(values)[: len(values) // 5], rows.sum())
    return [flagged(adata, **design)["feature"].get(tube) == adata.var_names[channel]]


def swapped_labels(adata, design, rng):
    """Exchange the files of two tubes of different groups: of one donor, in half of the draws, if there are pairs."""
    adata, keys = adata.copy(), ["sample", *design.values()]
    tubes = adata.obs[keys].drop_duplicates().sample(frac=1, random_state=rng)
    others = tubes[tubes[design["groupby"]] != tubes[design["groupby"]].iloc[0]]
    if "replicate_key" in design and rng.random() < 0.5:
        others = others[others[design["replicate_key"]] == tubes[design["replicate_key"]].iloc[0]]
    pair = [tubes.iloc[0], others.iloc[0]]
    members = [(adata.obs["sample"] == tube["sample"]).to_numpy() for tube in pair]
    for rows, labels in zip(members, pair[::-1], strict=True):
        adata.obs.loc[rows, keys] = labels.to_numpy()
    found = flagged(adata, **design)["resembles"]
    return [bool(found.get(tube["sample"])) for tube in pair]


def run():
    rng, rows = np.random.default_rng(1), []
    for name, design in DESIGNS.items():
        adata = tools.read(name)
        n_tubes = adata.obs["sample"].nunique()
        row = {"Set": name, "Tubes": n_tubes, "Flagged": len(flagged(adata, **design))}
        row["Flagged, without groups"] = len(flagged(adata))
        faults = {"Missed stains named": missed_stain, "Swapped tubes found": swapped_labels}
        for title, fault in list(faults.items())[name.startswith("rna") :]:
            found = [hit for _ in range(N_DRAWS) for hit in fault(adata, design, rng)]
            row[title] = f"{sum(found)} of {len(found)}"
        rows.append(row)
    tools.save_table("tubes", pd.DataFrame(rows))
