"""Tables from stored results."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import Result, read_result
from sc_mixtest._checks import one_of, suggest, warn

MIXING_TOOLS = ("within_state_mixing", "unrestricted_mixing", "mixing_sensitivity")
TEST_TOOLS = ("cross_entropy_test", "overlap_test")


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


def integrations(adata: AnnData, level: str = "summary", *, key: str = "integrations") -> pd.DataFrame:
    """Return the result of `sc_mixtest.tl.compare_integrations`.

    ``level`` is ``"summary"``, with the best embedding first; ``"state"``; ``"batch"``; or ``"pair"``, which says how
    firm each embedding's lead over each other is.
    """
    levels = ("summary", "state", "batch", "pair")
    return _result(adata, key, ("compare_integrations",)).table(one_of("level", level, levels))


def comparisons(adata: AnnData, key: str = "cross_entropy_test") -> pd.DataFrame:
    """Return the table of `sc_mixtest.tl.cross_entropy_test` or `sc_mixtest.tl.overlap_test`: a row a comparison."""
    return _result(adata, key, TEST_TOOLS).table("comparisons")


def distances(adata: AnnData, key: str = "cross_entropy_test", *, state: object = None) -> pd.DataFrame:
    """Return the square table of ``linf``, or of 1 − ``overlap``, by group. Pairs that were not compared are NaN.

    A test by state needs the ``state``.
    """
    table = rows_of_state(comparisons(adata, key), state)
    names = pd.Index(table["group1"].cat.categories, name="group")
    first, second = (names.get_indexer(pd.Index(table[side].astype(str))) for side in ("group1", "group2"))
    square = np.where(np.eye(len(names), dtype=bool), 0.0, np.nan)
    square[first, second] = square[second, first] = table["linf"] if "linf" in table else 1 - table["overlap"]
    return pd.DataFrame(square, index=names, columns=names)


def rows_of_state(table: pd.DataFrame, state: object) -> pd.DataFrame:
    """Return one state's rows from a test by state, and all rows from any other."""
    if "state" not in table:
        if state is not None:
            raise ValueError(f"state={state!r}, but the test was not by state. Run it with state_key.")
        return table
    names = list(table["state"].cat.categories)
    if state is None and len(names) > 1:
        raise ValueError(f"The test was by state, so pass `state`. {suggest('', names)}")
    if state is not None and str(state) not in names:
        raise KeyError(f"state={state!r} is not in the result. {suggest(state, names)}")
    return table if state is None else table[table["state"] == str(state)]


def settings(adata: AnnData, key: str) -> dict[str, Any]:
    """Return every setting behind a result as it was resolved, with its ``tool`` and the package's ``version``."""
    result = read_result(adata, key)
    return {"tool": result.tool, "version": str(result.entry["version"]), **_plain(result.params)}


def _plain(params: Mapping[str, Any]) -> dict[str, Any]:
    """Undo what saving does: it turns numbers and lists into numpy's, and loses the order."""
    return {
        name: _plain(value) if isinstance(value, Mapping) else np.asarray(value).tolist()
        for name, value in sorted(params.items())
    }


def _result(adata: AnnData, key: str, tools: Collection[str]) -> Result:
    result = read_result(adata, key, tools)
    if (n_obs := result.entry["cells"]["n_obs"]) != adata.n_obs:
        warn(
            f"{key!r} describes the {n_obs:,} cells that the object had then, not the {adata.n_obs:,} that it has now. "
            f"Run smt.tl.{result.tool} again for these."
        )
    return result
