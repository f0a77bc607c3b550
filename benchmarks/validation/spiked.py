"""How often do the population test and the overlap test find a known effect, and is the top finding the right one?"""

import pandas as pd

import sc_mixtest as smt
from validation import tools
from validation.spiked_studies import LOCAL, rates, trials

N_SEEDS, N_PERMUTATIONS = 50, 999


def measure(adata):
    options = {"block_key": "block", "n_permutations": N_PERMUTATIONS, "use_rep": "X"}
    pvalue = tools.population_test(adata, "group", "sample", **options)["pvalue"][0]
    members = smt.get.members(adata, smt.get.findings(adata)["population"][0])
    return {
        "Population test": pvalue,
        "Overlap test": tools.overlap_test(adata, "group", "sample", **options)["pvalue"][0],
        "is_inside": adata.obs["target"][members].mean() > 0.5,
    }


def run():
    table = trials(measure, ["none", *LOCAL, "diffuse"], N_SEEDS)
    tools.save_table("spiked", pd.DataFrame(rates(table, test) for test in ("Population test", "Overlap test")))
    found = table[table["effect"].isin(LOCAL) & (table["Population test"] <= tools.ALPHA)]
    inside = found.groupby("effect", sort=False)["is_inside"].mean().rename(str.capitalize)
    row = {"Significant studies": len(found), **inside, "All": found["is_inside"].mean()}
    tools.save_table("spiked_top_finding", pd.DataFrame([row]))
