"""Real replicates with a known effect put in, on seeds that no method was tuned on."""

import runpy
from functools import cache

import pandas as pd
from common import SHARED

FIRST_SEED = 1000
LOCAL = ["depleted", "split", "moved", "tightened"]


@cache
def generator():
    return runpy.run_path(str(SHARED / "spiked.py"))


def trials(measure, effects, n_seeds):
    """Return a row for each study of each set, with what ``measure(adata)`` returns."""
    study, sets = generator()["study"], generator()["SETS"]
    seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)
    return pd.DataFrame(
        {"set": name, "effect": effect, "seed": seed, **measure(study(name, effect, seed))}
        for name in sets
        for effect in effects
        for seed in seeds
    )


def rates(table, test):
    """Return a test's shares with p ≤ 0.05: by effect, over the four local effects, and over those by set."""
    table = table.assign(found=table[test] <= 0.05)
    local = table[table["effect"].isin(LOCAL)]
    by_effect = table.groupby("effect", sort=False)["found"].mean().rename(str.capitalize)
    by_set = local.groupby("set", sort=False)["found"].mean()
    return {
        "Test": test,
        "Studies a cell": table["seed"].nunique(),
        **by_effect,
        "Mean of the four": local["found"].mean(),
        **by_set,
    }
