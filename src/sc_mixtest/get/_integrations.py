"""The tables of a comparison of embeddings."""

import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import read_current
from sc_mixtest._checks import one_of


def integrations(adata: AnnData, level: str = "summary", *, key: str = "integrations") -> pd.DataFrame:
    """Return the result of `sc_mixtest.tl.compare_integrations`.

    ``level`` is ``"summary"``, with the best embedding first; ``"state"``; ``"batch"``; or ``"pair"``, which says how
    firm each embedding's lead over each other is.
    """
    levels = ("summary", "state", "batch", "pair")
    return read_current(adata, key, ("compare_integrations",)).table(one_of("level", level, levels))
