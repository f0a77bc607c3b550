"""How often does Milo find the effects that the population test is judged on?"""

from pathlib import Path

import pandas as pd
from joblib import parallel_config
from milo import milo_pvalue

from validation.spiked_studies import LOCAL, rates, trials

N_SEEDS = 25


def run():
    with parallel_config("sequential"):
        table = trials(lambda adata: {"Milo": milo_pvalue(adata, "sklearn")}, ["none", *LOCAL], N_SEEDS)
    out = Path(__file__).parents[2] / "docs" / "validation" / "spiked_milo.csv"
    pd.DataFrame([rates(table, "Milo")]).to_csv(out, index=False, float_format="%.2f")
