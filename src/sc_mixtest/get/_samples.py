"""The checks on the tubes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import read_current, read_result
from sc_mixtest._core.types import Floats
from sc_mixtest._docs import documented

TOOLS = ("check_samples",)


@documented
def samples(adata: AnnData, key: str = "samples") -> pd.DataFrame:
    """Return the table of `sc_mixtest.tl.check_samples`, with a row for each tube.

    Parameters
    ----------
    adata
        Holds the result.
    $key

    Returns
    -------
    ``sample``, and its ``group`` if there are groups; ``n_cells``, in the object; ``n_events``, after any gates and
    before any subsampling; ``flag``, which says why the tube stands out, or is empty; ``feature``, the channel most
    responsible; ``too_few``; and ``resembles``, the other group that it is more like than its own, or empty.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples()[250:].copy()
    >>> smt.tl.check_samples(adata, "sample")
    >>> smt.get.samples(adata)[["sample", "n_cells", "flag"]].to_numpy()[0].tolist()
    ['control 1', 50, 'too few events']
    """
    return read_current(adata, key, TOOLS).table("samples").astype(dict.fromkeys(("flag", "feature", "resembles"), str))


def channel_histograms(adata: AnnData, key: str) -> tuple[pd.DataFrame, Floats]:
    """Return a row for each tube and channel, and the shares of its cells in even bins from ``low`` to ``high``."""
    table = read_result(adata, key, TOOLS).table("channels")
    is_bin = table.columns.str.startswith("bin_")
    return table.loc[:, ~is_bin], np.asarray(table.loc[:, is_bin], np.float64)
