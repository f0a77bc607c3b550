"""What the records of the reader and of ``pp`` say of the cells that were not taken."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._adata.labels import Key, in_memory, key_columns, read_labels
from sc_mixtest._adata.store import plain
from sc_mixtest._core.types import Bools


def was_subsampled(adata: AnnData) -> bool:
    """Say whether any step kept only some of a sample's cells."""
    for key, table, used in (
        ("read_samples", "files", "n_kept"),
        ("prepare", "samples", "n_kept"),
        ("balance", "samples", "n_cells_used"),
    ):
        if table in adata.uns.get(key, {}):
            counts = in_memory(adata.uns[key][table])
            if (counts[used] < counts.filter(["n_gated", "n_events", "n_cells"]).min(axis="columns")).any():
                return True
    return False


def in_proportion(adata: AnnData, unit_keys: list[Key], mask: Bools, seed: int) -> Bools:
    """Narrow a mask, so that each of a unit's tubes has the share that it had before any subsample was taken.

    Equal cells from a tube of T cells and one of B cells would otherwise pass for the animal's own frequencies.
    """
    columns = list(dict.fromkeys(name for key in unit_keys for name in key_columns(key)))
    if "files" not in adata.uns.get("read_samples", {}) or not {"sample", *columns} <= set(adata.obs.columns):
        return mask
    files = in_memory(adata.uns["read_samples"]["files"])
    counts = files.assign(n_gated=files.get("n_gated", files["n_events"])).groupby(files["sample"].astype(str))
    rates = counts["n_kept"].sum() / counts["n_gated"].sum()
    balance = adata.uns.get("balance", {})
    if "samples" in balance and plain(balance["params"])["sample_key"] == "sample":
        taken = in_memory(balance["samples"]).astype({"sample": str}).set_index("sample")
        rates *= taken["n_cells_used"] / taken["n_cells"]
    samples = read_labels(adata, "sample", "key")
    own = pd.Series(np.append(rates.reindex(samples.names), np.nan)[samples.codes]).where(mask)
    units = in_memory(adata.obs[columns]).groupby(columns, observed=True).ngroup().to_numpy()
    chances = (own.groupby(units).transform("min") / own).fillna(1)
    return np.asarray(mask & (np.random.default_rng(seed).random(len(mask)) < chances))
