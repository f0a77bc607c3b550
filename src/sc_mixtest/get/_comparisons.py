"""The table that every test of groups gives."""

import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.store import read_current
from sc_mixtest._messages import InputError, UnknownKeyError, suggest

TEST_TOOLS = ("cross_entropy_test", "overlap_test", "population_test")


def comparisons(adata: AnnData, key: str = "cross_entropy_test") -> pd.DataFrame:
    """Return the table of `sc_mixtest.tl.cross_entropy_test` or `sc_mixtest.tl.overlap_test`: a row a comparison."""
    return read_current(adata, key, TEST_TOOLS).table("comparisons")


def rows_of_state(table: pd.DataFrame, state: object) -> pd.DataFrame:
    """Return one state's rows from a test by state, and all rows from any other."""
    if "state" not in table:
        if state is not None:
            raise InputError(f"state={state!r}, but the test was not by state. Run it with state_key.")
        return table
    names = list(table["state"].cat.categories)
    if state is None and len(names) > 1:
        raise InputError(f"The test was by state, so pass `state`. {suggest('', names)}")
    if state is not None and str(state) not in names:
        raise UnknownKeyError(f"state={state!r} is not in the result. {suggest(state, names)}")
    return table if state is None else table[table["state"] == str(state)]
