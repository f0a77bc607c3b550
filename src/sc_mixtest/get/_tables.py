"""Tables from stored results."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import Result, read_result
from sc_mixtest._checks import one_of, warn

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
    return _result(adata, key, MIXING_TOOLS).table(one_of("level", level, ("state", "batch", "summary")))


def settings(adata: AnnData, key: str) -> dict[str, Any]:
    """Return every setting behind a result as it was resolved, with its ``tool`` and the package's ``version``."""
    result = read_result(adata, key)
    values = {name: np.asarray(value).tolist() for name, value in sorted(result.params.items())}
    return {"tool": result.tool, "version": str(result.entry["version"]), **values}


def _result(adata: AnnData, key: str, tools: Collection[str]) -> Result:
    result = read_result(adata, key, tools)
    if (n_obs := result.entry["cells"]["n_obs"]) != adata.n_obs:
        warn(
            f"{key!r} describes the {n_obs:,} cells that the object had then, not the {adata.n_obs:,} that it has now. "
            f"Run smt.tl.{result.tool} again for these."
        )
    return result
