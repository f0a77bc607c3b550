"""The cross entropy test."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Key, Mask
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, one_of, seed_from
from sc_mixtest._core.comparison.cell_tests import RankTest
from sc_mixtest._core.comparison.linf import CAUTION, block_adjustment, compare_distributions, steps_to_draw
from sc_mixtest._core.types import Floats
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, keeps_warnings, named
from sc_mixtest._progress import progress
from sc_mixtest.tl._cross_entropy_values import check_one_size, find_source, read_cross_entropy
from sc_mixtest.tl._searching import open_runner
from sc_mixtest.tl._study import Correction, Study, read_study, welch_caution
from sc_mixtest.tl._study_table import comparison_table, group_columns, warn_of_limits, was_thinned

_STRICT_ALPHA, _STRICT_ABOVE = 0.001, 10_000  # The advice of Roca et al. for the test on cells.


@documented
@keeps_warnings
def cross_entropy_test(
    adata: AnnData,
    groupby: Key,
    *,
    replicate_key: Key | None,
    paired: bool | None = None,
    pool: bool = False,
    state_key: Key | None = None,
    block_key: Key | None = None,
    reference: object = None,
    test: Literal["ks", "rank"] = "ks",
    correction: Correction = "holm",
    n_permutations: int | None = None,
    min_cells: int = 10,
    key: str = "cross_entropy",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "cross_entropy_test",
    copy: bool = False,
) -> AnnData | None:
    """Test whether groups differ in their distributions of cross entropy.

    Cross entropy forgets where a cell is, so two groups can differ and pass. Read `population_test` or `overlap_test`
    beside this.

    Parameters
    ----------
    adata
        Holds a result of `cross_entropy`. It may be a subset of the object that was scored, but not several objects
        that were scored separately and then joined.
    $groupby
    replicate_key
        The column of animals, donors or samples, whose group labels are permuted, or a list of columns. None says that
        each group is one sample, and gives the published test, whose p-value speaks of these cells alone. There is no
        default, on purpose.
    $paired
    $pool
    state_key
        Compare the groups within each state of this column.
    $block_key
    $reference
    test
        The test on cells: ``"ks"``, Kolmogorov–Smirnov; or ``"rank"``, Wilcoxon for two groups, and otherwise
        Kruskal–Wallis with Dunn.
    $correction
    n_permutations
        Every arrangement of the replicates is tried if there are at most this many (9,999), and otherwise this many
        are drawn.
    $min_cells
    key
        The column of ``obs`` to test.
    $mask_obs
    $n_jobs
    $rng
    $key_added
    $copy

    Returns
    -------
    Writes ``uns[key_added]``, which holds the curves that `sc_mixtest.pl.cross_entropy_cdf` draws, and from which
    `sc_mixtest.get.comparisons` gives a row for each pair of groups. Beside the counts and the p-values, it has these
    columns.

    ``linf``, ``linf_at``, ``pvalue_cells``
        The published test, which pools each group's cells: the largest gap between the two distribution functions,
        the value at which it lies, and its p-value. ``test="rank"`` adds ``pvalue_kruskal``.
    ``linf_replicates``, ``linf_replicates_at``
        The largest gap between the groups' mean curves, in which replicates count equally and blocks are levelled.
    ``linf_within``
        The median gap between two single replicates of one group and block.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=50)
    >>> adata.obsm["X_flat"] = adata.X[:, :2]
    >>> smt.tl.cross_entropy(adata, "flat")
    >>> smt.tl.cross_entropy_test(adata, "condition", replicate_key="sample", reference="control")
    >>> smt.get.comparisons(adata)["pvalue_min"].round(4).tolist()
    [0.0022, 0.0022]

    References
    ----------
    Roca et al. (2023), Cell Reports Methods 3:100390.

    Alekseyenko (2016), Bioinformatics 32:3552, for groups with unequal numbers of replicates.
    """
    check_destination(adata, key_added, (), copy)
    one_of("test", test, ("ks", "rank"))
    seed, values = seed_from(rng), read_cross_entropy(adata, key)
    if key_added == key:
        raise InputError(f"{named('key_added', key)} would replace the values that are tested. Choose another.")
    keys = {"groupby": groupby, "replicate_key": replicate_key, "state_key": state_key, "block_key": block_key}
    source = find_source(adata, key)
    study = read_study(
        adata, keys, reference, correction, n_permutations, min_cells, mask_obs, values, paired=paired, pool=pool
    )
    sides = ([unit.rows for side in comparison.sides for unit in side] for comparison in study.comparisons)
    check_one_size(adata, source, (np.concatenate(rows) for rows in sides if rows))

    samples: dict[int, dict[int, Floats]] = {comparison.state: {} for comparison in study.comparisons}
    for (state, group), units in study.units.items():
        if sum(len(unit.rows) for unit in units) >= min_cells:
            samples[state][group] = np.sort(values[np.concatenate([unit.rows for unit in units])])
    ranks = {state: RankTest(groups) for state, groups in samples.items() if test == "rank"}

    with open_runner(n_jobs) as runner, progress("Cross entropy test", len(study.comparisons)) as advance:
        options = study.n_permutations, seed
        calls = [(c, values, samples[c.state], ranks.get(c.state), *options) for c in study.comparisons]
        rows = []
        for part in runner.spread(compare_distributions, calls):
            rows.append(part.result())
            advance(1)
    statistics = ["linf", "linf_at", "pvalue_cells", "linf_replicates", "linf_replicates_at", "linf_within"]
    table = comparison_table(study, rows, statistics + ["pvalue_kruskal"] * (test == "rank"))
    params = {**study.params, "test": test, "key": key, "rng": seed, "caution": welch_caution(study, CAUTION)}
    params["thinned"] = was_thinned(study, table)
    if replicate_key is None:
        params |= {"strict_alpha": _STRICT_ALPHA, "strict_above": _STRICT_ABOVE}
    if source and source.tool == "cross_entropy" and not source.is_outdated(adata):
        params["cross_entropy"] = source.params
    tables = {"comparisons": table, "cdfs": _cdfs(study, values)}
    if block_key is not None:
        tables["tested"] = _tested(study, values)
    stored = write_result(adata, key_added, "cross_entropy_test", params, tables, labels=[groupby], copy=copy)
    warn_of_limits(table)  # Not stored: a report words it to suit the other tests that it shows.
    return stored


def _cdfs(study: Study, values: Floats) -> pd.DataFrame:
    """Store quantiles of each unit, so that the plot always shows the cells that were tested."""
    labels = study.cells.labels
    places, curves = [], []
    for (state, group), units in study.units.items():
        for unit in units:
            if len(unit.rows) >= study.settings["min_cells"]:
                places.append((state, group, unit.replicate))
                curves.append(steps_to_draw(np.sort(values[unit.rows])))
    codes = np.repeat(np.array(places, np.int64).reshape(-1, 3), [curve.shape[1] for curve in curves], axis=0).T
    columns = {
        name: labels[argument].categorical(own)
        for name, argument, own in zip(
            ("state", "group", "replicate"), ("state_key", "groupby", "replicate_key"), codes, strict=True
        )
        if argument in labels
    }
    value, share = np.hstack([np.empty((2, 0)), *curves])
    return pd.DataFrame({**columns, "value": value, "share": share})


def _tested(study: Study, values: Floats) -> pd.DataFrame:
    """Store which replicates each comparison within blocks used, with their weights and their blocks' shifts."""
    compared = [comparison for comparison in study.comparisons if comparison.has_cells]
    units = [unit for comparison in compared for unit in comparison.units]
    weight, shift = np.hstack([np.empty((2, 0)), *(block_adjustment(comparison, values) for comparison in compared)])
    labels = study.cells.labels
    return pd.DataFrame(
        {
            **group_columns(study, [comparison for comparison in compared for _ in comparison.units]),
            "group": labels["groupby"].categorical([unit.group for unit in units]),
            "replicate": labels["replicate_key"].categorical([unit.replicate for unit in units]),
            "weight": weight,
            "shift": shift,
        }
    )
