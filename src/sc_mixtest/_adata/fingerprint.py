"""Tell whether cells are still the ones that a result describes."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from sc_mixtest._adata.labels import read_labels, read_values
from sc_mixtest._adata.representation import Representation, open_matrix
from sc_mixtest._core.coordinates import as_coordinates
from sc_mixtest._core.types import Floats


def fingerprint(
    adata: AnnData, labels: list[str], values: list[str], new: Mapping[str, Floats], basis: str | None = None
) -> str:
    """Digest each cell's labels and values, whatever the order of the rows or of the categories."""
    digests = np.ones(adata.n_obs, np.uint64)

    def mix_in(bits: Any) -> None:
        np.bitwise_xor(digests, bits, out=digests)
        np.multiply(digests, np.uint64(0x9E3779B97F4A7C15), out=digests)
        np.bitwise_xor(digests, digests >> np.uint64(29), out=digests)

    for name in labels:
        column = read_labels(adata, name, "key")
        hashes = [int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) for text in column.names]
        mix_in(np.array([*hashes, 0], np.uint64)[column.codes])
    columns = [new[name] if name in new else read_values(adata, name, "key") for name in values]
    if basis:
        columns += list(as_coordinates(open_matrix(adata, Representation(basis, None))).T.astype(np.float64))
    for numbers in columns:
        mix_in(np.where(np.isnan(numbers), np.inf, numbers).view(np.uint64))
    return f"{int(digests.sum()):016x}"
