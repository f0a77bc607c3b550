"""What a design can show, before any long work."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.labels import Key, Mask, key_columns
from sc_mixtest._checks import whole_number
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, UnknownKeyError, named, suggest
from sc_mixtest.tl._study import Correction, read_study
from sc_mixtest.tl._study_table import comparison_table, floor_of


@documented
def check_design(
    adata: AnnData | pd.DataFrame,
    groupby: Key,
    *,
    replicate_key: Key | None,
    paired: bool | None = None,
    pool: bool = False,
    state_key: Key | None = None,
    block_key: Key | None = None,
    reference: object = None,
    trend: bool = False,
    overall: bool = False,
    correction: Correction = "holm",
    n_permutations: int | None = None,
    min_cells: int = 10,
    mask_obs: Mask = None,
) -> pd.DataFrame:
    """Say what a design can show, from the labels alone. It makes the tests' own checks, and stores nothing.

    With replicates, the headline of a report rests on one p-value, that of `population_test` over all groups and all
    cells. The design can show a difference if ``headline_pvalue_min`` is at most 0.05.

    Parameters
    ----------
    adata
        The cells, of which only the labels are read. Or a sheet from `sc_mixtest.io.read_sheet`, whose files are not
        read, and are each taken to hold enough cells.
    $groupby
    replicate_key
        The column of animals, donors or samples, or a list of columns. None says that each group is one sample, and
        the smallest p-values are then those of `overlap_test`.
    $paired
    $pool
    state_key
        Give the pairs of groups within each state of this column, as `overlap_test` and `cross_entropy_test` do.
    $block_key
    $reference
    trend
        The headline is to test a trend over the groups, which are numbers or have an order. Its row comes first.
    overall
        Put the headline's own row first, if it is not the only pair of groups already.
    $correction
    n_permutations
        The most arrangements that the tests are to try; by default, their own default.
    $min_cells
    $mask_obs

    Returns
    -------
    A row for each pair of groups, with its ``status``, its counts of cells and replicates, its smallest attainable
    p-value before and after adjustment (``pvalue_min``, ``pvalue_adj_min``), and a ``note`` if that is above 0.05.
    ``headline_pvalue_min`` is the same in every row, and is missing if the headline cannot be tested.

    Examples
    --------
    No two of these groups of three mice can be told apart, but the test of all three can find a difference.

    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_replicates=3)
    >>> plan = smt.tl.check_design(adata, "condition", replicate_key="sample")
    >>> plan["pvalue_min"].tolist()
    [0.1, 0.1, 0.1]
    >>> float(plan["headline_pvalue_min"][0].round(4))
    0.0036
    """
    keys = {"groupby": groupby, "replicate_key": replicate_key, "state_key": state_key, "block_key": block_key}
    if isinstance(adata, pd.DataFrame):
        adata = _planned_cells(adata, keys, whole_number("min_cells", min_cells, 2))
    options = reference, correction, n_permutations, min_cells, mask_obs
    study = read_study(adata, keys, *options, paired=paired, pool=pool, trend=trend, overall=replicate_key is not None)

    rows = [
        c.counts() | {"pvalue_min": floor_of(c, study.n_permutations, within_strata=True)} for c in study.comparisons
    ]
    table = comparison_table(study, rows, []).drop(columns=["pvalue", "pvalue_adj", "n_cells_used1", "n_cells_used2"])
    headline = table["pvalue_adj_min"].min() if replicate_key is None else table["pvalue_min"].iloc[0]
    table.insert(len(table.columns) - 1, "headline_pvalue_min", headline)
    if study.comparisons[0].is_overall and not (overall or trend):
        table = table.iloc[1:].reset_index(drop=True)
        table["group1"] = table["group1"].cat.set_categories(table["group2"].cat.categories)
    return table


def _planned_cells(sheet: pd.DataFrame, keys: dict[str, Key | None], n_cells: int) -> AnnData:
    """Return the labels that reading some cells of each file would give."""
    for argument, column in ((argument, name) for argument, key in keys.items() for name in key_columns(key)):
        if column not in sheet:
            raise UnknownKeyError(f"{named(argument, column)} is not a column of the sheet. {suggest(column, sheet)}")
        if len(blank := sheet["file"][sheet[column].isna()]):
            raise InputError(
                f"{Path(blank.iloc[0]).name} has no {column!r} in the sheet. Fill it in, or remove that row."
            )
    cells = sheet.astype("category").iloc[np.repeat(np.arange(len(sheet)), n_cells)]
    record = {"params": {"labels": [name for name in sheet if name not in {"file", "sample"}]}}
    return AnnData(obs=cells.set_axis(pd.RangeIndex(len(cells)).astype(str)), uns={"read_samples": record})
