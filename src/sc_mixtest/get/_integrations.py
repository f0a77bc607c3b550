"""The tables of a comparison of embeddings."""

from typing import Literal, get_args

import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import read_current
from sc_mixtest._checks import one_of
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, named

Level = Literal["summary", "state", "batch", "pair", "condition"]


@documented
def integrations(adata: AnnData, level: Level = "summary", *, key: str = "integrations") -> pd.DataFrame:
    """Return a table from a comparison of embeddings.

    Parameters
    ----------
    adata
        Holds a result of `sc_mixtest.tl.compare_integrations`.
    level
        Which table. Each begins with ``use_rep``, the embedding.
    $key

    Returns
    -------
    ``"summary"``
        Each embedding's ``mixing``, ``purity``, ``structure``, ``verdict`` and ``rank``, best first. It has two rows,
        with states weighted by their ``cells`` and equally as ``states``; the second decides the rank. With a
        ``condition_key``, ``condition_overlap`` stands beside ``baseline_condition_overlap``.
    ``"state"``
        The same scores in each state, and whether the state is ``lost``.
    ``"batch"``
        Each batch's ``reach`` and ``separation`` in each state.
    ``"pair"``
        How firm each embedding's lead over each ``other`` is.
    ``"condition"``
        Mixing in each state and condition, if the comparison had a ``condition_key``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.compare_integrations(adata, ["X_pca", "X_corrected"])
    >>> smt.get.integrations(adata).query("weighting == 'states'")[["use_rep", "rank"]].to_numpy().tolist()
    [['X_corrected', 1], ['X_pca', 2]]
    """
    result = read_current(adata, key, ("compare_integrations",))
    if one_of("level", level, get_args(Level)) not in result.entry:
        raise InputError(f"{key!r} has no table of conditions. Compare the embeddings with {named('condition_key')}.")
    return result.table(level)
