"""The cross entropy test."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Mask, read_labels, read_values
from sc_mixtest._adata.store import Result, owner_of, write_result
from sc_mixtest._checks import Seed, one_of, seed_from
from sc_mixtest._core.comparison.cell_tests import RankTest
from sc_mixtest._core.comparison.linf import compare_distributions, steps_to_draw
from sc_mixtest._core.types import Floats
from sc_mixtest._messages import InputError, UnknownKeyError, warn
from sc_mixtest._progress import progress
from sc_mixtest.tl._searching import open_runner
from sc_mixtest.tl._study import Study, read_study
from sc_mixtest.tl._study_table import comparison_table, warn_of_limits

_MAP_SIZE_RATIO = 1.02


def cross_entropy_test(
    adata: AnnData,
    groupby: str,
    *,
    replicate_key: str | None,
    state_key: str | None = None,
    block_key: str | None = None,
    reference: object = None,
    test: str = "ks",
    correction: str = "holm",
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

    Cross entropy forgets where a cell is, so two groups can differ and pass. Read `overlap_test` beside this.

    Parameters
    ----------
    adata
        After `cross_entropy`.
    groupby
        The column of groups to compare.
    replicate_key
        The column of animals, donors or samples, whose group labels are permuted. A replicate that is in both groups
        is paired, so unrelated replicates need distinct names. None says that each group is one sample, and gives
        the published test, whose p-value speaks of these cells alone. There is no default, on purpose.
    state_key
        Compare the groups within each state of this column.
    block_key
        Permute replicates only within these blocks, such as acquisition days.
    reference
        Compare each group with this one, instead of all pairs.
    test
        The test on cells: ``"ks"``, Kolmogorov–Smirnov; or ``"rank"``, Wilcoxon for two groups, and otherwise
        Kruskal–Wallis with Dunn.
    correction
        ``"holm"``, or ``"bh"`` for Benjamini–Hochberg; over all rows of the table.
    n_permutations
        Every arrangement is tried if there are at most this many (9,999); otherwise this many are drawn.
    min_cells
        Smaller units are left out, and counted.
    key
        The column of ``obs`` to test.
    mask_obs, n_jobs, rng, key_added, copy
        As in `within_state_mixing`.

    Returns
    -------
    Writes ``uns[key_added]``, which `sc_mixtest.get.comparisons` and `sc_mixtest.get.distances` read.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=50)
    >>> adata.obsm["X_flat"] = adata.X[:, :2]
    >>> smt.tl.cross_entropy(adata, "flat")
    >>> smt.tl.cross_entropy_test(adata, "condition", replicate_key="sample", reference="control")
    >>> smt.get.comparisons(adata)["pvalue_min"].round(4).tolist()
    [0.0022, 0.0022]
    """
    check_destination(adata, key_added, (), copy)
    one_of("test", test, ("ks", "rank"))
    seed, values = seed_from(rng), _read_cross_entropy(adata, key, key_added)
    keys = {"groupby": groupby, "replicate_key": replicate_key, "state_key": state_key, "block_key": block_key}
    study = read_study(adata, keys, reference, correction, n_permutations, min_cells, mask_obs, values)
    n_permutations = study.n_permutations
    source = owner_of(adata, key)
    if source and source.params.get("map_key"):
        _check_map_sizes(adata, study, source)
    if source is None and f"{key}_kl" in adata.obs.columns:
        warn(
            f"The record of how {key!r} was computed is gone, as after concatenating objects. Values from separate "
            "maps differ with the maps' sizes alone. Run smt.tl.cross_entropy on this object, with map_key if need be."
        )

    samples: dict[int, dict[int, Floats]] = {comparison.state: {} for comparison in study.comparisons}
    for (state, group), units in study.units.items():
        if sum(len(unit.rows) for unit in units) >= min_cells:
            samples[state][group] = np.sort(values[np.concatenate([unit.rows for unit in units])])
    ranks = {state: RankTest(groups) for state, groups in samples.items() if test == "rank"}

    with open_runner(n_jobs) as runner, progress("Cross entropy test", len(study.comparisons)) as advance:
        calls = [(c, values, samples[c.state], ranks.get(c.state), n_permutations, seed) for c in study.comparisons]
        rows = []
        for part in runner.spread(compare_distributions, calls):
            rows.append(part.result())
            advance(1)
    statistics = ["linf", "linf_at", "pvalue_cells", "linf_replicates", "linf_replicates_at", "linf_within"]
    table = comparison_table(study, rows, statistics + ["pvalue_kruskal"] * (test == "rank"))
    warn_of_limits(table)
    params = {**study.params, "test": test, "key": key, "rng": seed}
    if source and source.tool == "cross_entropy" and not source.is_outdated(adata):
        params["cross_entropy"] = source.params
    tables = {"comparisons": table, "cdfs": _cdfs(study, values)}
    return write_result(adata, key_added, "cross_entropy_test", params, tables, labels=[groupby], copy=copy)


def _read_cross_entropy(adata: AnnData, key: str, key_added: str) -> Floats:
    if key == "cross_entropy" and key not in adata.obs.columns:
        raise UnknownKeyError(
            "adata.obs has no 'cross_entropy'. Run smt.tl.cross_entropy first, or pass its key_added as key."
        )
    if key_added == key:
        raise InputError(f"key_added={key!r} would replace the values that are tested. Choose another.")
    values = read_values(adata, key, "key")
    if n_infinite := np.isinf(values).sum():
        raise InputError(f"key={key!r} has {n_infinite:,} infinite values. Correct them, or set them to NaN.")
    return values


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
                f"The labels of map_key={source.params['map_key']!r} have changed. Run smt.tl.cross_entropy again."
            )
        names = sorted((maps.names[code] for code in codes), key=size_of.__getitem__)
        if names and size_of[names[-1]] > _MAP_SIZE_RATIO * size_of[names[0]]:
            raise InputError(
                f"The maps {names[0]!r} and {names[-1]!r} have {size_of[names[0]]:,} and {size_of[names[-1]]:,} "
                "cells, and separate maps compare only when their sizes are within 2%. Make one joint map, or take "
                "equal cells with smt.pp.balance and make each map again."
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
