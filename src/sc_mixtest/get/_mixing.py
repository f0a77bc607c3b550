"""The tables of the mixing tools."""

from typing import Literal, get_args

import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import Result, read_current
from sc_mixtest._checks import one_of
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError

MIXING_TOOLS = ("within_state_mixing", "unrestricted_mixing", "mixing_sensitivity")
Level = Literal["state", "batch", "pair", "summary"]


@documented
def mixing(adata: AnnData, level: Level = "state", *, key: str = "mixing") -> pd.DataFrame:
    """Return a table from the result of a mixing tool.

    Parameters
    ----------
    adata
        Holds a result of `sc_mixtest.tl.within_state_mixing`, `sc_mixtest.tl.unrestricted_mixing` or
        `sc_mixtest.tl.mixing_sensitivity`.
    level
        Which table.
    $key

    Returns
    -------
    ``"state"``
        A row for each state, with its ``status``, ``mixing``, ``islands`` and ``pvalue``, the ``stray_batches`` that
        keep apart from the rest, and the means of the per-cell scores.
    ``"batch"``
        A row for each batch in each state, with the mean ``reach`` of its cells, its ``separation`` from the other
        batches, and whether that makes it a ``stray``.
    ``"pair"``
        The ``overlap`` of each ``batch`` with each ``other`` in each ``state``, from 0 (they never meet) to 1. Every
        pair is there both ways round.
    ``"summary"``
        The states pooled in two ways: weighted by their ``cells``, and equally as ``states``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.within_state_mixing(adata)
    >>> smt.get.mixing(adata, "batch").query("stray")[["state", "batch"]].to_numpy().tolist()
    [['one batch apart', 'batch 3']]
    """
    result = read_current(adata, key, MIXING_TOOLS)
    if one_of("level", level, get_args(Level)) != "pair":
        return result.table(level)
    require_reach(result, "the overlap of batches")
    once = result.table("pair")
    both = pd.concat([once, once.rename(columns={"batch": "other", "other": "batch"})])
    return both.sort_values(list(once.columns[:-1]), ignore_index=True)


def require_reach(result: Result, wanted: str) -> None:
    """Refuse a result from before cells had a reach, and batches an overlap."""
    if result.format == 1:
        raise InputError(
            f"{result.key!r} was stored by sc-mixtest {result.version}, which did not measure {wanted}. "
            f"Run smt.tl.{result.tool} again."
        )
