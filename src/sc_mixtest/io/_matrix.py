"""The X of an AnnData as channels, read a piece at a time so that it may stay on disk."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_mixtest._adata.labels import in_memory
from sc_mixtest._adata.representation import MAX_PANEL, matrix_names
from sc_mixtest._core.types import Ints
from sc_mixtest._messages import InputError
from sc_mixtest.io._bookkeeping import probe_rows
from sc_mixtest.io._choices import Choices, Columns
from sc_mixtest.io._events import Channel, Events, Values
from sc_mixtest.io._text import tidy

_PIECE_VALUES = 2**22
_SOURCE = "The object"


class Matrix:
    """An object's X, and the channels that it holds."""

    def __init__(self, adata: AnnData) -> None:
        if "X" not in matrix_names(adata) or not adata.n_vars or not adata.n_obs:
            raise InputError(f"{_SOURCE} has no values in X, where the channels of each cell are expected.")
        self._adata, self._x = adata, adata.X
        var = in_memory(adata.var)
        names = [tidy(str(name)) for name in var.index]
        # pytometry and readfcs keep the detectors in this column.
        detectors = var.get("channel", names)
        self._channels = [Channel(tidy(str(each)), name) for each, name in zip(detectors, names, strict=True)]

    def choose(self, choices: Choices, rows: Ints) -> Columns:
        """Find the channels, and let `choices` see the values of some of the cells."""
        by_name = len(self._channels) <= MAX_PANEL and not all(channel.name.isdecimal() for channel in self._channels)
        columns = choices.locate(_SOURCE, self._channels, by_name=by_name)
        if len(columns.markers) <= MAX_PANEL:
            choices.observe(_SOURCE, self.numbers(rows[probe_rows(len(rows))], columns.markers))
        return columns

    def gate(self, choices: Choices, rows: Ints) -> Ints:
        """Return the cells that are inside the gates."""
        return rows[choices.gate(self.numbers(rows, choices.locate_gates(_SOURCE, self._channels)))]

    def dense(self, rows: Ints, columns: list[int]) -> Values:
        """Return some cells' values as an array of floats."""
        values = as_floats(take(self._x, rows, columns)) if columns else np.empty((len(rows), 0), np.float32)
        dense: Values = values if isinstance(values, np.ndarray) else values.toarray()
        return dense

    def numbers(self, rows: Ints, columns: list[int]) -> Any:
        """Do as `dense` does, but refuse a missing value, and leave genes sparse."""
        if len(columns) > MAX_PANEL:
            return as_floats(take(self._x, rows, columns))
        values = self.dense(rows, columns)

        def describe(row: int, column: int) -> tuple[str, str]:
            return f"cell {self._adata.obs_names[rows[row]]!r}", str(values[row, column])

        Events(_SOURCE, [self._channels[i] for i in columns], values, describe).require_numbers(range(len(columns)))
        return values


def as_floats(values: Any) -> Any:
    """Keep double precision, and make anything else single."""
    return values if values.dtype == np.float64 else values.astype(np.float32, copy=False)


def take(x: Any, rows: Ints, columns: list[int] | None = None) -> Any:
    """Copy ascending rows, and some columns, of an array or a sparse matrix. Sparse ones come back as CSR."""
    if getattr(x, "format", None) == "csc":
        each = range(x.shape[1]) if columns is None else columns
        step = max(_PIECE_VALUES // x.shape[0], 1)
        return sparse.hstack([x[:, list(each[i : i + step])][rows] for i in range(0, len(each), step)], format="csr")
    step = max(_PIECE_VALUES // max(int(np.prod(x.shape[1:])), 1), 1)
    pieces = []
    for some in np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1):
        piece = x[int(some[0]) : int(some[-1]) + 1]
        piece = piece.compute() if hasattr(piece, "compute") else piece
        piece = (piece.tocsr() if hasattr(piece, "tocsr") else np.asarray(piece))[some - some[0]]
        pieces.append(piece if columns is None else piece[:, columns])
    return sparse.vstack(pieces, format="csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)
