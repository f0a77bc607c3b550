"""Where on a map the groups differ."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import Result, read_current
from sc_mixtest._docs import documented


@documented
def enrichment(adata: AnnData, key: str = "enrichment") -> pd.DataFrame:
    """Return each group's enrichment at places on the map.

    Parameters
    ----------
    adata
        Holds a result of `sc_mixtest.tl.enrichment`.
    $key

    Returns
    -------
    A row for each group and place. The reference, if there was one, has none.

    ``group``, ``n_cells``
        The group, and the cells of it that took part.
    ``cell``, ``x``, ``y``
        The name of the cell that marks the place, and where it lies on the map.
    ``log2_ratio``
        The group's density there over that of the reference, or over the mean of the other groups.
    ``enrichment``
        That ratio, drawn towards zero where the replicates disagree. This is what the map shows.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=50)
    >>> adata.obsm["X_flat"] = adata.X[:, 2:4]
    >>> smt.tl.enrichment(adata, "condition", replicate_key="sample", basis="flat")
    >>> smt.get.enrichment(adata).shape
    (2700, 7)
    """
    result = read_current(adata, key, ("enrichment",))
    groups, places = result.table("groups"), result.table("places")
    group, place = np.divmod(np.arange(len(groups) * len(places)), len(places))
    parts = groups.iloc[group], places.iloc[place], result.table("values")
    return pd.concat([part.reset_index(drop=True) for part in parts], axis="columns")


def is_current(adata: AnnData, result: Result) -> bool:
    """Say whether an enrichment still describes the object's cells, their labels and its map."""
    basis = result.params["basis"]
    return result.has_cells(adata) and basis in adata.obsm and not result.is_outdated(adata, basis)
