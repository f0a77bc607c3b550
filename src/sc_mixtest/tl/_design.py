"""What a design can show, before any long work."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.labels import Mask
from sc_mixtest.tl._study import read_study
from sc_mixtest.tl._study_table import comparison_table


def check_design(
    adata: AnnData,
    groupby: str,
    *,
    replicate_key: str | None,
    state_key: str | None = None,
    block_key: str | None = None,
    reference: object = None,
    correction: str = "holm",
    n_permutations: int | None = None,
    min_cells: int = 10,
    mask_obs: Mask = None,
) -> pd.DataFrame:
    """Return each comparison's ``status`` and smallest attainable p-values, from the labels alone. Nothing is stored.

    The parameters are those of `cross_entropy_test`. Without replicates, the floors are those of `overlap_test`.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_replicates=3)
    >>> smt.tl.check_design(adata, "condition", replicate_key="sample")["pvalue_min"].tolist()
    [0.1, 0.1, 0.1]
    """
    keys = {"groupby": groupby, "replicate_key": replicate_key, "state_key": state_key, "block_key": block_key}
    study = read_study(adata, keys, reference, correction, n_permutations, min_cells, mask_obs)
    n_permutations = study.n_permutations
    rows = []
    for comparison in study.comparisons:
        floor = np.nan
        if comparison.status == "ok":
            floor = comparison.arrangements(n_permutations).floor if replicate_key else 1 / (1 + n_permutations)
        rows.append(comparison.counts() | {"pvalue_min": floor})
    return comparison_table(study, rows, []).drop(columns=["pvalue", "pvalue_adj", "n_cells_used1", "n_cells_used2"])
