"""From a sample sheet to one AnnData."""

from collections import defaultdict
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from sc_mixtest._adata.store import storable
from sc_mixtest._checks import seed_from, whole_number
from sc_mixtest._messages import InputError, keeps_warnings, named, warn
from sc_mixtest._progress import progress
from sc_mixtest._words import listed
from sc_mixtest.io._bookkeeping import probe_rows
from sc_mixtest.io._channels import Names
from sc_mixtest.io._choices import Choices, Columns
from sc_mixtest.io._cofactors import Cofactor
from sc_mixtest.io._csv import read_csv
from sc_mixtest.io._events import Events, Values
from sc_mixtest.io._fcs import is_fcs, read_fcs
from sc_mixtest.io._filters import Where, rows_where
from sc_mixtest.io._sheet import Sheet, file_names, read_sheet
from sc_mixtest.io._spillover import Compensate, Compensation, check_compensate, plan_compensation

MAX_FILE_BYTES = 8 * 2**30
MAX_VALUES = 4_000_000_000


@dataclass
class _Part:
    """The events kept from one file. In a subsample, those that drew the sample's lowest `lots` stay."""

    values: Values
    quality: dict[str, Values]
    events: NDArray[np.intp]
    lots: NDArray[np.float64]
    n_events: int
    n_gated: int
    compensation: str
    data_set: str


@keeps_warnings
def read_samples(
    sheet: Sheet,
    *,
    cofactor: Cofactor,
    channels: Names | None = None,
    without: Names = (),
    where: Where = None,
    gate: Names = (),
    compensate: bool | None = None,
    n_cells: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    r"""Read the FCS files or text exports of a sample sheet into one AnnData, matching channels by name.

    Parameters
    ----------
    sheet
        A CSV, TSV or xlsx file, or a DataFrame, with a ``file`` column. See :func:`read_sheet` and :func:`draft_sheet`.
    cofactor
        Values become ``arcsinh(x / cofactor)``. Give one number; a mapping from channel to number, in which ``"*"``
        stands for the channels not named; or one number for each of `channels`. None means that the files are already
        transformed. A choice that does not suit the values is warned of. See :func:`suggest_cofactor`.
    channels
        The channels to keep, by marker or detector name. By default, the markers: time, scatter, counters, barcodes,
        viability, DNA, empty channels and the like are left out, and the record says why.
    without
        Channels to leave out as well.
    where
        Read only some rows of the sheet: a mapping from a column, in any letter case, to a label or a list of labels.
    gate
        Keep only the events that pass these thresholds, such as ``"CD45>500"`` or ``["DNA1>50", "Live/Dead<1e3"]``.
        They apply to any channel, after compensation and before the transform and the subsample.
    compensate
        Whether to apply each FCS file's spillover matrix before the transform. It must be stated if a matrix would
        change the chosen channels. Files that are marked as compensated are never compensated again.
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
    ``obsm['quality']``
        The viability, DNA and bead channels that were left out, transformed likewise, if all files share any.
    ``uns['read_samples']``
        ``params``, ``warnings``, and the tables ``channels`` (``channel``, ``kept``, ``reason``, ``cofactor``,
        ``detector``), ``files`` (``file``, ``sample``, ``n_events``, ``n_gated``, ``n_kept``, ``compensated``,
        ``compensation``, ``data_set``) and, if there are gates, ``gates`` (``gate``, ``n_before``, ``n_after``).

    Raises
    ------
    FileNotFoundError
        If the sheet, or a file that it lists, does not exist.
    ValueError
        If a file is malformed or ambiguous, or the files do not share the channels.

    References
    ----------
    Spidlen et al. (2010), Data File Standard for Flow Cytometry, version FCS 3.1, Cytometry A 77, 97–100.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import sc_mixtest as smt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "a.csv").write_text("Time,CD3,CD4\n1,900,20\n2,15,30\n")
    ...     adata = smt.io.read_samples(smt.io.draft_sheet(folder), cofactor=150, gate="CD3>500")
    >>> adata.n_obs, list(adata.var_names)
    (1, ['CD3', 'CD4'])
    """
    compensate = check_compensate(compensate)
    n_cells = None if n_cells is None else whole_number("n_cells", n_cells, 1)
    generator = np.random.default_rng(rng if isinstance(rng, np.random.Generator) else seed_from(rng))
    table = read_sheet(sheet)
    paths, table["file"] = np.array(table["file"]), file_names(table)
    table.attrs.clear()
    chosen, conditions = rows_where(where, list(table.columns), table.__getitem__, len(table))
    paths, table = paths[chosen], table[chosen]
    choices = Choices(cofactor, channels, without, gate, n_files=len(table))

    parts: list[_Part] = []
    by_sample: dict[str, list[_Part]] = defaultdict(list)
    sizes = [Path(path).stat().st_size for path in paths]
    with progress("Reading files", sum(sizes)) as advance:
        for path, file, sample, size in zip(paths, table["file"], table["sample"], sizes, strict=True):
            parts.append(_read_part(Path(path), file, choices, compensate, n_cells, generator))
            by_sample[sample].append(parts[-1])
            if n_cells is not None:
                _thin(by_sample[sample], n_cells)
            if sum(part.values.size for part in parts) > MAX_VALUES:
                raise InputError(
                    f"{file} takes the data past {MAX_VALUES:,} values. Keep fewer with {named('n_cells')}."
                )
            advance(size)

    files = table[["file", "sample"]].assign(
        n_events=[part.n_events for part in parts],
        n_gated=[part.n_gated for part in parts],
        n_kept=[len(part.events) for part in parts],
        compensated=[part.compensation == "applied" for part in parts],
        compensation=[part.compensation for part in parts],
        data_set=[part.data_set for part in parts],
    )
    markers = choices.settle({sample: sum(part.n_gated for part in each) for sample, each in by_sample.items()})
    _warn_of_compensation(files, transformed=cofactor is not None)
    x = np.concatenate([part.values for part in parts])
    if len(markers) < x.shape[1]:
        x = x.take(markers, axis=1)
    choices.transform(x)
    obs = _obs(table, parts)
    shared = [name for name in parts[0].quality if all(name in part.quality for part in parts)]
    quality = {name: np.concatenate([part.quality[name] for part in parts]) for name in shared}
    params = {
        "compensate": bool(files["compensated"].any()),
        "where": conditions,
        "n_files_left_out": int((~chosen).sum()),
        "labels": list(table.columns[2:]),
        "n_cells": n_cells,
        "rng": int(rng) if isinstance(rng, Integral) and int(rng) < 2**63 else None,
    }
    return AnnData(
        x,
        obs=obs,
        var=pd.DataFrame(index=pd.Index(choices.panel.names, dtype=object)),
        obsm=choices.quality(quality, obs.index),
        uns={"read_samples": choices.record(params, files=files)},
    )


def open_file(path: Path, file: str, choices: Choices, compensate: Compensate) -> tuple[Events, Columns, Compensation]:
    """Read and check a file, and let `choices` see its values."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES >> 30} GB a file. Export fewer events.")
    try:
        events = read_fcs(path, file) if is_fcs(path) else read_csv(path, file)
    except PermissionError:
        raise InputError(f"{file} cannot be opened. Close it in other programs, and check its permissions.") from None
    columns = choices.locate(file, events.channels)
    compensation = plan_compensation(events, columns.markers + columns.gates, compensate)
    events.require_numbers(columns.markers + columns.gates + compensation.sources)
    choices.observe(file, compensation.take(events.values[probe_rows(len(events.values))], columns.markers))
    return events, columns, compensation


def _read_part(
    path: Path,
    file: str,
    choices: Choices,
    compensate: bool | None,
    n_cells: int | None,
    generator: np.random.Generator,
) -> _Part:
    events, columns, compensation = open_file(path, file, choices, compensate)
    n_events = len(events.values)
    rows = np.flatnonzero(choices.gate(compensation.take(events.values, columns.gates)))
    n_gated, lots = len(rows), generator.random(len(rows) if n_cells else 0)
    if n_cells:
        lucky = lots < _cutoff(lots, n_cells)
        rows, lots = rows[lucky], lots[lucky]
    values = events.values if len(rows) == n_events else events.values[rows]
    quality = dict(zip(columns.quality, compensation.take(values, list(columns.quality.values())).T, strict=True))
    values = np.ascontiguousarray(compensation.take(values, columns.markers))
    return _Part(values, quality, rows, lots, n_events, n_gated, compensation.status, events.data_set)


def _cutoff(lots: NDArray[np.float64], n_cells: int) -> float:
    return float(np.partition(lots, n_cells)[n_cells]) if len(lots) > n_cells else 1


def _thin(parts: list[_Part], n_cells: int) -> None:
    """Keep the events with the lowest lots, which is a uniform choice however a sample is split between files."""
    if (cutoff := _cutoff(np.concatenate([part.lots for part in parts]), n_cells)) < 1:
        for part in parts:
            kept = np.flatnonzero(part.lots < cutoff)
            part.values, part.events, part.lots = part.values[kept], part.events[kept], part.lots[kept]
            part.quality = {name: values[kept] for name, values in part.quality.items()}


def _warn_of_compensation(files: pd.DataFrame, *, transformed: bool) -> None:
    if not transformed and files["compensated"].any():
        warn(
            f"Compensation is right only for raw values, yet {named('cofactor', None)} says that these are "
            f"transformed. Give a cofactor, or use {named('compensate', False)}."
        )
    done, undone = (files["file"][files["compensation"] == status] for status in ("already applied", "not applied"))
    if len(done) and len(undone):
        warn(
            f"Some files are compensated ({listed(done, 3)}) and others seem not to be ({listed(undone, 3)}), which "
            f"may set them apart. {named('compensate', True)} compensates only those that need it."
        )


def _obs(table: pd.DataFrame, parts: list[_Part]) -> pd.DataFrame:
    counts = np.array([len(part.events) for part in parts])
    columns = {
        name: pd.Categorical(labels).repeat(counts[counts > 0]) for name, labels in storable(table[counts > 0]).items()
    }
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
