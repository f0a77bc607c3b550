"""From a sample sheet to one AnnData."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from sc_mixtest import __version__
from sc_mixtest._adata.store import storable
from sc_mixtest._checks import whole_number
from sc_mixtest._messages import InputError
from sc_mixtest._progress import progress
from sc_mixtest.io._channels import Panel
from sc_mixtest.io._cofactors import Cofactor, check_cofactor, cofactors_by_channel
from sc_mixtest.io._csv import read_csv
from sc_mixtest.io._events import Values
from sc_mixtest.io._fcs import is_fcs, read_fcs
from sc_mixtest.io._sheet import Sheet, file_names, read_sheet
from sc_mixtest.io._spillover import plan_compensation

logger = logging.getLogger("sc_mixtest")

MAX_FILE_BYTES = 8 * 2**30
MAX_VALUES = 4_000_000_000


@dataclass
class _Part:
    """The events kept from one file. In a subsample, those that drew the sample's lowest `lots` stay."""

    values: Values
    events: NDArray[np.intp]
    lots: NDArray[np.float64]
    n_events: int
    compensated: bool


def read_samples(
    sheet: Sheet,
    *,
    cofactor: Cofactor,
    channels: Sequence[str] | None = None,
    compensate: bool | None = None,
    n_cells: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Read the CSV or FCS files of a sample sheet into one AnnData, matching channels by name.

    Parameters
    ----------
    sheet
        A CSV, TSV or xlsx file, or a DataFrame, with a ``file`` column. See :func:`read_sheet`.
    cofactor
        Values become ``arcsinh(x / cofactor)``. Give one number, a mapping from channel to number, or one number for
        each of `channels`. None means that the files are already transformed.
    channels
        The channels to keep, by marker or detector name. By default, all but time, event counters, scatter, map
        coordinates, labels, barcodes and acquisition parameters.
    compensate
        Whether to apply each FCS file's spillover matrix before the transform. It must be stated if a matrix would
        change the chosen channels.
    n_cells
        Keep at most this many random events a sample. Memory then holds only the subsample and one file.
    rng
        The seed or generator for that choice.

    Returns
    -------
    Events by channels, in the order of the sheet and of each file.

    ``X``
        The transformed values, as float32.
    ``obs``
        The sheet's columns as categoricals, and ``event``, the event's row in its file, from 0. Events are named
        by the numbers of their file and row, such as ``03-01520``.
    ``uns['read_samples']``
        The settings in ``params``, and two tables: ``channels`` (``channel``, ``kept``, ``reason``, ``cofactor``,
        ``detector``) and ``files`` (``file``, ``sample``, ``n_events``, ``n_kept``, ``compensated``).

    Raises
    ------
    FileNotFoundError
        If the sheet, or a file that it lists, does not exist.
    ValueError
        If a file is malformed or ambiguous, or the files do not share the channels.
    """
    if compensate not in (None, True, False):
        raise InputError(f"Use `compensate=True` or `compensate=False`, not {compensate!r}.")
    compensate = None if compensate is None else bool(compensate)
    n_cells = None if n_cells is None else whole_number("n_cells", n_cells, 1)
    panel = Panel([channels] if isinstance(channels, str) else channels)
    cofactor = check_cofactor(cofactor, panel.names)
    generator = np.random.default_rng(rng)
    table = read_sheet(sheet)
    paths = [Path(file) for file in table["file"]]
    table["file"] = file_names(table)
    table.attrs.clear()
    sizes = [path.stat().st_size for path in paths]
    if max(sizes) > MAX_FILE_BYTES:
        file = table["file"][sizes.index(max(sizes))]
        raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES >> 30} GB a file. Export fewer events.")

    parts: list[_Part] = []
    by_sample: dict[str, list[_Part]] = defaultdict(list)
    with progress("Reading files", sum(sizes)) as advance:
        for path, file, sample, size in zip(paths, table["file"], table["sample"], sizes, strict=True):
            part = _read_part(path, file, panel, compensate, n_cells, generator)
            cofactors = cofactors_by_channel(cofactor, panel.names)
            if cofactor is not None:
                part.values /= cofactors.astype(np.float32)
                np.arcsinh(part.values, out=part.values)
            parts.append(part)
            by_sample[sample].append(part)
            if n_cells is not None:
                _thin(by_sample[sample], n_cells)
            if sum(part.values.size for part in parts) > MAX_VALUES:
                raise InputError(f"{file} takes the data past {MAX_VALUES:,} values. Keep fewer with `n_cells`.")
            advance(size)
    panel.warn_of_differences()
    if cofactor is None and any(part.compensated for part in parts):
        logger.warning("`compensate=True` needs linear values, and `cofactor=None` leaves them untransformed.")

    files = table[["file", "sample"]].assign(
        n_events=[part.n_events for part in parts],
        n_kept=[len(part.events) for part in parts],
        compensated=[part.compensated for part in parts],
    )
    params = {
        "transform": "none" if cofactor is None else "arcsinh",
        "cofactor": cofactors if isinstance(cofactor, dict) else cofactor,
        "compensate": bool(files["compensated"].any()),
        "n_cells": n_cells,
        "rng": int(rng) if isinstance(rng, Integral) and int(rng) < 2**63 else None,
        "version": __version__,
    }
    record = {"params": params, "channels": storable(panel.table(list(cofactors))), "files": storable(files)}
    return AnnData(
        np.concatenate([part.values for part in parts]),
        obs=_obs(table, parts),
        var=pd.DataFrame(index=pd.Index(panel.names, dtype=object)),
        uns={"read_samples": record},
    )


def _read_part(
    path: Path, file: str, panel: Panel, compensate: bool | None, n_cells: int | None, generator: np.random.Generator
) -> _Part:
    try:
        events = read_fcs(path, file) if is_fcs(path) else read_csv(path, file)
    except PermissionError:
        raise InputError(f"{file} cannot be opened. Close it in other programs, and check its permissions.") from None
    columns = panel.locate(events)
    compensation = plan_compensation(events, columns, compensate)
    sources = compensation.sources if compensation else columns
    events.require_numbers(sources)

    n_events = len(events.values)
    lots = generator.random(n_events if n_cells else 0)
    part = _Part(events.values, np.arange(n_events), lots, n_events, compensated=compensation is not None)
    if n_cells:
        _thin([part], n_cells)
    if sources != list(range(len(events.channels))) or not part.values.flags.writeable:
        part.values = part.values.take(sources, axis=1)
    if compensation:
        part.values = part.values @ compensation.weights
    part.values = np.ascontiguousarray(part.values, dtype=np.float32)
    return part


def _thin(parts: list[_Part], n_cells: int) -> None:
    """Keep the events with the lowest lots, which is a uniform choice however a sample is split between files."""
    lots = np.concatenate([part.lots for part in parts])
    if len(lots) > n_cells:
        cutoff = np.partition(lots, n_cells)[n_cells]
        for part in parts:
            kept = np.flatnonzero(part.lots < cutoff)
            part.values, part.events, part.lots = part.values[kept], part.events[kept], part.lots[kept]


def _obs(table: pd.DataFrame, parts: list[_Part]) -> pd.DataFrame:
    counts = [len(part.events) for part in parts]
    columns = {name: pd.Categorical(labels).repeat(counts) for name, labels in storable(table).items()}
    events = np.concatenate([part.events for part in parts])
    return pd.DataFrame({**columns, "event": events}, index=_obs_names(parts, events), copy=False)


def _obs_names(parts: list[_Part], events: NDArray[np.intp]) -> pd.Index:
    """Name each event as "file-event", both counted from 0 and padded so that the names are sorted."""
    file_digits, event_digits = len(str(len(parts))), len(str(max(part.n_events for part in parts)))
    # Formatting costs more than reading an FCS file, so each number is formatted once for all files.
    used = np.flatnonzero(np.bincount(events))
    numbers = np.empty(used[-1] + 1, dtype=object)
    numbers[used] = [str(event).zfill(event_digits) for event in used.tolist()]
    by_file = [np.add(f"{i:0{file_digits}}-", numbers[part.events]) for i, part in enumerate(parts)]
    names: pd.Index = pd.Index(np.concatenate(by_file), dtype=object, copy=False)
    # Once pandas has seen that they are sorted, AnnData's check for duplicates need not hash them.
    _ = names.is_monotonic_increasing
    return names
