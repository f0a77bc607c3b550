"""How alike each two samples are."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Key, Labels, Mask, read_labels, select_cells
from sc_mixtest._adata.representation import choose_representation, read_coordinates, recorded
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, required_key, whole_number
from sc_mixtest._core.comparison.samples import most_steps, pair_gaps, pair_overlaps
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._core.search import find_neighbors
from sc_mixtest._core.search.metrics import Metric
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._docs import documented
from sc_mixtest._messages import InputError, keeps_warnings, named, warn
from sc_mixtest._words import counted
from sc_mixtest.tl._cross_entropy_values import check_one_size, find_source, read_cross_entropy
from sc_mixtest.tl._searching import open_runner, resolve_search, search_params

_MOST_SAMPLES = 1000
_CELLS_PER_SAMPLE, _CELLS_IN_ALL = 1000, 50_000
_NEIGHBORS_PER_SAMPLE, _MOST_NEIGHBORS = 15, 500
_NEIGHBORHOODS = 3000


@documented
@keeps_warnings
def sample_distances(
    adata: AnnData,
    sample_key: Key,
    *,
    groupby: Key | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    metric: Metric = "euclidean",
    key: str = "cross_entropy",
    min_cells: int = 10,
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "sample_distances",
    copy: bool = False,
) -> AnnData | None:
    """Measure how alike each two samples are, by overlap and, if the object has cross entropies, by L∞.

    There are no p-values. One search among up to 1,000 cells of each sample serves all pairs, so an overlap is close to
    the one that `overlap_test` would give those two samples alone, but is not the same. Of more than 1,000 samples,
    the 1,000 largest are measured.

    Parameters
    ----------
    $adata
    $sample_key
    groupby
        The column of groups, or a list of columns, by which a tree of the samples is coloured.
    $use_rep
    $n_pcs
    $metric
    key
        The column of ``obs`` that holds the cross entropies. If the default is absent, L∞ is left missing.
    min_cells
        Samples with fewer cells than this are left out, and counted.
    $mask_obs
    $n_jobs
    $rng
    $key_added
    $copy

    Returns
    -------
    Writes ``uns[key_added]``, which `sc_mixtest.get.distances` returns, and which `sc_mixtest.pl.dendrogram` and
    `sc_mixtest.pl.distances` draw.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples(n_cells=100)
    >>> smt.tl.sample_distances(adata, "sample", groupby="condition")
    >>> square = smt.get.distances(adata, "sample_distances")
    >>> bool(square.loc["control 1", "sham 1"] < square.loc["control 1", "treated 1"])
    True
    """
    check_destination(adata, key_added, (), copy)
    how, min_cells = resolve_search(metric, "exact", rng), whole_number("min_cells", min_cells, 2)
    cells = select_cells(adata, mask_obs, {"sample_key": required_key("sample_key", sample_key)})
    samples = cells.labels["sample_key"]
    members = rows_by_code(samples.codes, len(samples.names))
    sizes = np.array([len(rows) for rows in members])
    kept = _largest(sizes, min_cells, sample_key)
    listing = pd.DataFrame({"sample": samples.categorical(np.arange(len(sizes))), "n_cells": sizes})
    if groupby is not None:
        listing["group"] = _groups_of(read_labels(adata, groupby, "groupby"), members)
    members = [members[sample] for sample in kept]
    values = _comparable_values(adata, key, np.concatenate(members))
    representation = choose_representation(adata, use_rep, n_pcs, recorded(adata, "neighbors"))

    generator, n_each = np.random.default_rng(how.seed), min(_CELLS_PER_SAMPLE, _CELLS_IN_ALL // len(kept))
    chosen = [at_most(rows, n_each, generator) for rows in members]
    rows, labels = np.concatenate(chosen), np.repeat(np.arange(len(kept)), [len(own) for own in chosen])
    k = min(_NEIGHBORS_PER_SAMPLE * len(kept), _MOST_NEIGHBORS, len(rows) // 2)
    centres = at_most(np.arange(len(rows)), _NEIGHBORHOODS, generator)
    with open_runner(n_jobs) as runner:
        x = read_coordinates(adata, representation, cells.used, runner, how.metric)
        neighbors, effort = find_neighbors(runner, lambda _: None, take_rows(x, rows), len(rows), k, how, centres)
        overlap = pair_overlaps(neighbors.result(), labels)
    linf: Any = np.nan
    if values is not None:
        known = [values[rows][~np.isnan(values[rows])] for rows in members]
        linf = pair_gaps([own if len(own) >= min_cells else own[:0] for own in known])
    first, second = (samples.categorical(kept[side]) for side in np.triu_indices(len(kept), 1))
    pairs = pd.DataFrame({"sample1": first, "sample2": second, "linf": linf, "overlap": overlap})
    params = {
        "sample_key": sample_key,
        "groupby": groupby,
        "key": None if values is None else key,
        "min_cells": min_cells,
        "max_cells": n_each,
        "max_steps": most_steps(len(kept)),
        "n_neighbors": k,
        "n_neighborhoods": len(centres),
        "n_samples": len(kept),
        "n_dims": x.shape[1],
        **vars(representation),
        **search_params(how, [effort]),
        **cells.counts,
    }
    tables = {"pairs": pairs, "samples": listing}
    return write_result(adata, key_added, "sample_distances", params, tables, labels=[sample_key], copy=copy)


def _groups_of(groups: Labels, members: list[Ints]) -> Any:
    """Return each sample's group, which is missing if its cells are in none or in several."""
    found = [np.unique(groups.codes[rows]) for rows in members]
    return groups.categorical([own[-1] if (own >= 0).sum() == 1 else -1 for own in found])


def _largest(sizes: Ints, min_cells: int, sample_key: Key) -> Ints:
    """Return the samples to measure."""
    n_large = int((sizes >= min_cells).sum())
    if n_large < 2:
        raise InputError(
            f"{named('sample_key', sample_key)} has {counted(n_large, 'sample')} with at least "
            f"{named('min_cells', min_cells)} cells. A distance needs two."
        )
    if n_large > _MOST_SAMPLES:
        warn(f"Distances were measured between the {_MOST_SAMPLES:,} largest of {n_large:,} samples.")
    return np.sort(np.argsort(-sizes, kind="stable")[: min(n_large, _MOST_SAMPLES)])


def _comparable_values(adata: AnnData, key: str, rows: Ints) -> Floats | None:
    """Return the cross entropies, unless there are none or they come from maps that do not compare."""
    if key == "cross_entropy" and key not in adata.obs.columns:
        return None
    values = read_cross_entropy(adata, key)
    try:
        check_one_size(adata, find_source(adata, key), [rows[~np.isnan(values[rows])]])
    except InputError as reason:
        warn(f"The samples were not compared by cross entropy. {reason}")
        return None
    return values
