"""Equal cells from each sample."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.labels import Key, Mask, is_mudata, key_columns, select_cells
from sc_mixtest._adata.store import storable
from sc_mixtest._checks import Seed, required_key, seed_from, whole_number
from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._docs import documented

_ENOUGH_CELLS = 1000


@documented
def balance(
    adata: AnnData,
    sample_key: Key,
    *,
    n_cells: int | None = None,
    min_cells: int = 1,
    mask_obs: Mask = None,
    rng: Seed = 0,
) -> AnnData:
    """Return a copy with equally many random cells from each sample, so that none dominates a joint map.

    Parameters
    ----------
    adata
        The cells, in memory, backed or lazy. The copy is in memory.
    $sample_key
    n_cells
        The cells to take from each sample; a smaller sample is kept whole. By default, as many as the smallest sample
        has. If that is under half of the median, the others still give up to 1,000, so that one failed tube does not
        starve them.
    min_cells
        The least that this default may come to. The command uses 1,000, since its tests can weigh unequal samples.
    $mask_obs
    $rng

    Returns
    -------
    The chosen cells in their original order, without those that have no sample. ``uns["balance"]`` has the settings in
    ``params``, and each sample's ``n_cells`` and ``n_cells_used`` in ``samples``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> smt.pp.balance(smt.datasets.simulated_samples(), "sample", n_cells=100).n_obs
    1800
    """
    cells = select_cells(adata, mask_obs, {"sample_key": required_key("sample_key", sample_key)})
    samples = cells.labels["sample_key"]
    members = rows_by_code(samples.codes, len(samples.names))
    sizes = np.array([len(rows) for rows in members])
    if n_cells is not None:
        size = whole_number("n_cells", n_cells, 1)
    else:
        size = int(sizes.min() if 2 * sizes.min() >= np.median(sizes) else max(sizes.min(), _ENOUGH_CELLS))
        size = max(size, whole_number("min_cells", min_cells, 1))
    seed = seed_from(rng)
    generator = np.random.default_rng(seed)
    chosen = np.sort(np.concatenate([at_most(rows, size, generator) for rows in members]))
    balanced: AnnData = adata[chosen].copy() if is_mudata(adata) else adata[chosen].to_memory(copy=True)
    key = sample_key if isinstance(sample_key, str) else key_columns(sample_key)
    table = pd.DataFrame({"sample": samples.names, "n_cells": sizes, "n_cells_used": sizes.clip(max=size)})
    balanced.uns["balance"] = {
        "params": {"sample_key": key, **cells.counts, "n_cells_per_sample": size, "rng": seed},
        "samples": storable(table),
    }
    return balanced
