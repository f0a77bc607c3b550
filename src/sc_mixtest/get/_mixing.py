"""The tables of the mixing tools."""

import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import read_current
from sc_mixtest._checks import one_of

MIXING_TOOLS = ("within_state_mixing", "unrestricted_mixing", "mixing_sensitivity")


def mixing(adata: AnnData, level: str = "state", *, key: str = "mixing") -> pd.DataFrame:
    """Return the result of a mixing tool.

    Parameters
    ----------
    adata
        Holds the result.
    level
        ``"state"``: a row a state. ``"batch"``: a row for each batch in each state, to see which is at fault.
        ``"summary"``: the states pooled, weighted by their ``cells`` and equally as ``states``.
    key
        The tool's ``key_added``.
    """
    return read_current(adata, key, MIXING_TOOLS).table(one_of("level", level, ("state", "batch", "summary")))
