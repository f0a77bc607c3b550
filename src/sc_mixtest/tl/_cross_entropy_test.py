"""The cross entropy test."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Key, Mask, read_labels, read_values
from sc_mixtest._adata.store import Result, is_result, owner_of, write_result
from sc_mixtest._checks import Seed, one_of, seed_from
from sc_mixtest._core.comparison.cell_tests import RankTest
from sc_mixtest._core.comparison.linf import CAUTION, block_adjustment, compare_distributions, steps_to_draw
from sc_mixtest._core.types import Floats
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, UnknownKeyError, in_python, keeps_warnings, named
from sc_mixtest._progress import progress
from sc_mixtest.tl._searching import open_runner
from sc_mixtest.tl._study import Correction, Study, read_study, welch_caution
from sc_mixtest.tl._study_table import comparison_table, group_columns, warn_of_limits, was_thinned

_MAP_SIZE_RATIO = 1.02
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
    seed, values = seed_from(rng), _read_cross_entropy(adata, key, key_added)
    keys = {"groupby": groupby, "replicate_key": replicate_key, "state_key": state_key, "block_key": block_key}
    source = _find_source(adata, key)
    study = read_study(
        adata, keys, reference, correction, n_permutations, min_cells, mask_obs, values, paired=paired, pool=pool
    )
    if source and source.params.get("map_key"):
        _check_map_sizes(adata, study, source)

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


def _read_cross_entropy(adata: AnnData, key: str, key_added: str) -> Floats:
    if key == "cross_entropy" and key not in adata.obs.columns:
        raise UnknownKeyError(
            f"adata.obs has no 'cross_entropy'. Run smt.tl.cross_entropy first, or pass its key_added as {named('key')}."
        )
    if key_added == key:
        raise InputError(f"{named('key_added', key)} would replace the values that are tested. Choose another.")
    values = read_values(adata, key, "key")
    if n_infinite := np.isinf(values).sum():
        raise InputError(f"{named('key', key)} has {n_infinite:,} infinite values. Correct them, or set them to NaN.")
    return values


def _find_source(adata: AnnData, key: str) -> Result | None:
    """Return the result that wrote the values, if one did. Refuse values that several runs may have written."""
    record: Any = adata.uns.get(key)
    if is_result(record) and "cross_entropy" in (record.get("tool"), key):
        # Concatenating keeps the first object's record, or only the parts on which all records agree.
        cells = record.get("cells", {})
        is_joined = "fingerprint" not in cells or "obs_columns" not in record or cells.get("n_obs", 0) < adata.n_obs
    else:
        is_joined = f"{key}_kl" in adata.obs.columns and owner_of(adata, key) is None
    if is_joined:
        raise InputError(
            f"The record of how {key!r} was computed is gone or describes fewer cells, as after concatenating objects. "
            "Values from separate maps differ even between like samples, so they cannot be tested. Make one map of "
            "all the cells and score it" + in_python(", with smt.tl.embed and smt.tl.cross_entropy") + ". Separate "
            f"maps of equal size can instead be scored again in this object, with {named('map_key')}."
        )
    return owner_of(adata, key)


def _check_map_sizes(adata: AnnData, study: Study, source: Result) -> None:
    """Cross entropy grows with a map's size, which alone would make groups on unequal maps differ."""
    maps = read_labels(adata, source.params["map_key"], "map_key")
    stored = source.table("maps")
    size_of = dict(zip(stored["map"], stored["n_cells"], strict=True))
    touched = {
        place: {int(code) for unit in units for code in np.unique(maps.codes[unit.rows])}
        for place, units in study.units.items()
    }
    for comparison in study.comparisons:
        codes = set().union(*(touched[comparison.state, group] for group in comparison.groups))
        if -1 in codes or any(maps.names[code] not in size_of for code in codes):
            raise InputError(
                f"The labels of {named('map_key', source.params['map_key'])} have changed. Compute cross entropy again."
            )
        names = sorted((maps.names[code] for code in codes), key=size_of.__getitem__)
        if names and size_of[names[-1]] > _MAP_SIZE_RATIO * size_of[names[0]]:
            raise InputError(
                f"The maps {names[0]!r} and {names[-1]!r} have {size_of[names[0]]:,} and {size_of[names[-1]]:,} "
                "cells, and separate maps compare only when their sizes are within 2%. Make one joint map, or take "
                f"equal cells{in_python(' with smt.pp.balance')} and make each map again."
            )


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
