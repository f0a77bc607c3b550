"""The overlap test."""

from typing import Any

import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Key, Mask
from sc_mixtest._adata.representation import choose_representation, read_coordinates, recorded
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, whole_number
from sc_mixtest._core.comparison.overlap import CAUTION, ENOUGH_EXTREMES, SIZES, compare_neighborhoods
from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.search import Effort
from sc_mixtest._core.search.metrics import Metric
from sc_mixtest._core.types import Ints
from sc_mixtest._docs import documented
from sc_mixtest._messages import keeps_warnings, warn
from sc_mixtest._progress import progress
from sc_mixtest._words import ALPHA
from sc_mixtest.tl._searching import neighbor_count, open_runner, resolve_search, search_params
from sc_mixtest.tl._study import CELLS_WITHOUT_REPLICATES, Correction, read_study, welch_caution
from sc_mixtest.tl._study_table import comparison_table, warn_of_limits, was_thinned

_LEAST_SHARED = 0.1


@documented
@keeps_warnings
def overlap_test(
    adata: AnnData,
    groupby: Key,
    *,
    replicate_key: Key | None,
    paired: bool | None = None,
    pool: bool = False,
    state_key: Key | None = None,
    block_key: Key | None = None,
    reference: object = None,
    correction: Correction = "holm",
    n_permutations: int | None = None,
    min_cells: int = 10,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    n_neighbors: int = 30,
    max_cells: int | None = None,
    metric: Metric = "euclidean",
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "overlap_test",
    copy: bool = False,
) -> AnnData | None:
    """Test whether groups lie in different places, by the overlap of their neighbourhoods. It needs no map.

    ``overlap`` is Morisita's index: 1 for the same distribution, and 0 for disjoint ones. It falls as cells are added,
    since more cells resolve finer differences, so read it against ``overlap_within``.

    Parameters
    ----------
    $adata
    $groupby
    replicate_key
        The column of animals, donors or samples, whose group labels are permuted, or a list of columns. None says that
        each group is one sample, and the p-value then speaks of these cells alone. There is no default, on purpose.
    $paired
    $pool
    state_key
        Compare the groups within each state of this column.
    $block_key
    $reference
    $correction
    n_permutations
        Every arrangement is tried if there are at most this many, and otherwise this many are drawn. By default it is
        9,999 for replicates. For cells it is 999, or 20 for each comparison if that is more, so that an adjusted
        p-value can reach 0.05. Draws of cells stop early where the p-value is plainly large.
    $min_cells
    $use_rep
    $n_pcs
    n_neighbors
        The size of a neighbourhood.
    max_cells
        The most cells that a replicate gives; by default there is no limit. Without replicates it is the most that a
        group gives, and 1,000 by default.
    $metric
    $search
    $mask_obs
    $n_jobs
    $rng
    $key_added
    $copy

    Returns
    -------
    Writes ``uns[key_added]``, from which `sc_mixtest.get.comparisons` gives a row for each pair of groups. Beside the
    counts and the p-values, it has these columns.

    ``overlap``
        The groups' overlap, from equal numbers of their cells, within each block.
    ``overlap_within``
        The yardstick: the overlap of two such sets of unrelated replicates, if both came from the same group.
    ``overlap_two_replicates``
        The overlap of two single replicates from the same group.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples()
    >>> smt.tl.overlap_test(adata, "condition", replicate_key="sample", reference="control")
    >>> table = smt.get.comparisons(adata, "overlap_test")
    >>> table.loc[table["pvalue_adj"] < 0.05, "group1"].tolist()
    ['treated']

    References
    ----------
    Morisita (1959), Memoirs of the Faculty of Science, Kyushu University, Series E 3:65.

    Alekseyenko (2016), Bioinformatics 32:3552, for groups with unequal numbers of replicates.
    """
    check_destination(adata, key_added, (), copy)
    how, n_neighbors = resolve_search(metric, search, rng), neighbor_count(n_neighbors)
    if max_cells is not None:
        max_cells = whole_number("max_cells", max_cells, 2)
    elif replicate_key is None:
        max_cells = CELLS_WITHOUT_REPLICATES
    keys = {"groupby": groupby, "replicate_key": replicate_key, "state_key": state_key, "block_key": block_key}
    study = read_study(
        adata, keys, reference, correction, n_permutations, min_cells, mask_obs, paired=paired, pool=pool
    )
    representation = choose_representation(adata, use_rep, n_pcs, recorded(adata, "neighbors"))

    thinned = [(comparison, comparison.thinned_sizes(max_cells)) for comparison in study.comparisons]
    n_searched = sum(int(sizes.sum()) for _, sizes in thinned)
    with open_runner(n_jobs) as runner, progress("Overlap test", n_searched) as advance:
        x = read_coordinates(adata, representation, study.cells.used, runner, how.metric)

        def compare(job: tuple[Comparison, Ints]) -> tuple[dict[str, Any], list[Effort]]:
            comparison, sizes = job
            settings = x, n_neighbors, study.n_permutations, how
            return runner.run(compare_neighborhoods, int(sizes.sum()), advance, comparison, sizes, *settings)

        results = runner.each(compare, thinned)
    table = comparison_table(study, [row for row, _ in results], SIZES)
    _warn_of_lone_replicates(table)
    params = {
        **study.params,
        **vars(representation),
        **search_params(how, (effort for _, efforts in results for effort in efforts)),
        "n_dims": x.shape[1],
        "n_neighbors": n_neighbors,
        "max_cells": max_cells,
        "thinned": was_thinned(study, table),
        "enough_extremes": ENOUGH_EXTREMES if replicate_key is None and study.n_permutations > 1000 else None,
        "least_shared": _LEAST_SHARED,
        "caution": welch_caution(study, CAUTION),
    }
    stored = write_result(adata, key_added, "overlap_test", params, {"comparisons": table}, labels=[groupby], copy=copy)
    warn_of_limits(table)  # Not stored: a report words it to suit the other tests that it shows.
    return stored


def _warn_of_lone_replicates(table: pd.DataFrame) -> None:
    """Say so where a large p-value may only mean that every replicate lies apart from every other."""
    apart = table["overlap_two_replicates"][table["pvalue_adj"] > ALPHA].loc[lambda found: found < _LEAST_SHARED]
    if len(apart):
        where = "Replicates" if len(table) == 1 else f"In {len(apart):,} of {len(table):,} comparisons, replicates"
        warn(
            f"{where} of the same group share almost no neighbourhoods with each other: two of them overlap by "
            f"{apart.max():.2f} or less, out of 1. The overlap test then has almost no power, so its large p-value "
            "says nothing. Look for a channel or a batch effect that sets each sample apart."
        )
