"""Equal cells from each sample."""

import numpy as np
from anndata import AnnData

from sc_mixtest._adata.labels import Mask, select_cells
from sc_mixtest._checks import Seed, required_key, seed_from, whole_number
from sc_mixtest._core.groups import at_most, rows_by_code
from sc_mixtest._messages import warn

_SMALL_SHARE = 0.1


def balance(
    adata: AnnData, sample_key: str, *, n_cells: int | None = None, mask_obs: Mask = None, rng: Seed = 0
) -> AnnData:
    """Return a copy with at most ``n_cells`` random cells from each sample, so that none dominates a joint map.

    Parameters
    ----------
    adata
        In memory, backed or lazy; the copy is in memory.
    sample_key
        A column of ``obs``. Cells without a label are left out.
    n_cells
        By default, the size of the smallest sample. Smaller samples are kept whole.
    mask_obs, rng
        As in `sc_mixtest.tl.within_state_mixing`.

    Returns
    -------
    The chosen cells in their original order, with the settings in ``uns["balance"]["params"]``.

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
    size = int(sizes.min()) if n_cells is None else whole_number("n_cells", n_cells, 1)
    if n_cells is None and size < _SMALL_SHARE * np.median(sizes):
        warn(
            f"Every sample is cut to the {size:,} cells of {samples.names[sizes.argmin()]!r}, though the median sample "
            f"has {np.median(sizes):,.0f}. Pass n_cells to keep more."
        )
    seed = seed_from(rng)
    generator = np.random.default_rng(seed)
    chosen = np.sort(np.concatenate([at_most(rows, size, generator) for rows in members]))
    balanced: AnnData = adata[chosen].to_memory(copy=True)
    params = {"sample_key": sample_key, **cells.counts, "n_cells_per_sample": size, "rng": seed}
    balanced.uns["balance"] = {"params": params}
    return balanced
