"""Read cross entropies, and refuse those that cannot be compared with each other."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from anndata import AnnData

from sc_mixtest._adata.labels import read_labels, read_values
from sc_mixtest._adata.store import Result, is_result, owner_of
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._messages import InputError, UnknownKeyError, in_python, named

_MAP_SIZE_RATIO = 1.02


def read_cross_entropy(adata: AnnData, key: str) -> Floats:
    """Return a column of cross entropies, with NaN where a cell has none."""
    if key == "cross_entropy" and key not in adata.obs.columns:
        raise UnknownKeyError(
            f"adata.obs has no 'cross_entropy'. Run smt.tl.cross_entropy, or pass its key_added as {named('key')}."
        )
    values = read_values(adata, key, "key")
    if n_infinite := np.isinf(values).sum():
        raise InputError(f"{named('key', key)} has {n_infinite:,} infinite values. Correct them, or set them to NaN.")
    return values


def find_source(adata: AnnData, key: str) -> Result | None:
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
            f"The record of how {key!r} was computed is gone or is for fewer cells, as after concatenating objects. "
            "Values from separate maps differ even between like samples, so they cannot be tested. Make one map of "
            "all the cells and score it" + in_python(", with smt.tl.embed and smt.tl.cross_entropy") + ". Separate "
            f"maps of equal size can instead be scored again in this object, with {named('map_key')}."
        )
    return owner_of(adata, key)


def check_one_size(adata: AnnData, source: Result | None, compared: Iterable[Ints]) -> None:
    """Refuse a set of rows that lies on maps of unequal sizes. Cross entropy grows with a map's size."""
    if not (source and (map_key := source.params.get("map_key"))):
        return
    maps, stored = read_labels(adata, map_key, "map_key"), source.table("maps")
    size_of = dict(zip(stored["map"], stored["n_cells"], strict=True))
    for rows in compared:
        codes = np.flatnonzero(np.bincount(maps.codes[rows] + 1)) - 1
        if -1 in codes or any(maps.names[code] not in size_of for code in codes):
            raise InputError(f"The labels of {named('map_key', map_key)} have changed. Compute cross entropy again.")
        names = sorted((maps.names[code] for code in codes), key=size_of.__getitem__)
        if names and size_of[names[-1]] > _MAP_SIZE_RATIO * size_of[names[0]]:
            raise InputError(
                f"The maps {names[0]!r} and {names[-1]!r} have {size_of[names[0]]:,} and {size_of[names[-1]]:,} "
                "cells, and separate maps compare only when their sizes are within 2%. Make one joint map, or take "
                f"equal cells{in_python(' with smt.pp.balance')} and make each map again."
            )
