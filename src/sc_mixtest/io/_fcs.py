"""Events from an FCS file, of version 2.0 to 3.2."""

import math
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sc_mixtest._messages import InputError, warn
from sc_mixtest.io._events import Channel, Events, Values, check_width
from sc_mixtest.io._fcs_text import SIGNATURE, DamageError, DataSet, positive, read_data_set
from sc_mixtest.io._text import tidy

_BITS = {"F": {32}, "D": {64}, "I": set(range(8, 65, 8))}
_CHECKSUM_BYTES = 8

Storage = tuple[str, int]
"""A channel's data type, and the bytes that one value takes."""


def is_fcs(path: Path) -> bool:
    """Recognise an FCS file by its extension or its first bytes."""
    with path.open("rb") as binary:
        return path.suffix.lower() in {".fcs", ".lmd"} or SIGNATURE.match(binary.read(8)) is not None


def read_fcs(path: Path, file: str) -> Events:
    """Read the events on a linear scale, without compensation."""
    size = path.stat().st_size
    try:
        with path.open("rb") as binary:
            fcs = read_data_set(binary, size)
            check_width(fcs.count("$PAR"), file)
            storage = _storage(fcs, file)
            stored = _read_data(binary, size, fcs, sum(width for _, width in storage))
            if not len(stored):
                raise InputError(f"{file} has no events. Remove it from the sheet.")
            copy = _copy_read(binary, size, fcs, file)
        channels = [_channel(fcs, number) for number in range(1, len(storage) + 1)]
        with np.errstate(all="ignore"):
            values = _decode(stored, fcs, storage)
            _to_linear_scale(values, fcs, storage, channels)
    except DamageError as error:
        problem = f"is cut short, damaged or not an FCS file ({error})" if size else "is empty"
        raise InputError(f"{file} {problem}. Copy or export it again.") from None

    spillover, compensated = _compensation(fcs, is_copy=bool(copy))
    return Events(
        file,
        channels,
        values,
        lambda row, column: (f"event {row}", str(values[row, column])),
        spillover=spillover,
        compensated=compensated,
        data_set=copy,
    )


def _compensation(fcs: DataSet, *, is_copy: bool) -> tuple[str, bool]:
    """Return the matrix that is still to be applied, and whether the cytometer has compensated the values."""
    if spillover := next(filter(None, map(fcs.get, ("$SPILLOVER", "SPILLOVER", "$SPILL", "SPILL"))), ""):
        return spillover, False
    if comp := fcs.get("$COMP"):
        # A standard $COMP names no detectors, and records what the cytometer has subtracted already.
        try:
            entries = np.array(comp.rstrip(", ").split(",")[1:], dtype=float)
        except ValueError:
            return comp, False
        on_diagonal = np.arange(len(entries)) % (math.isqrt(len(entries)) + 1) == 0
        if not entries[~on_diagonal].any():
            return "", False
        # The standard gives subtractions a minus sign, so this is a spillover matrix under the wrong keyword.
        is_spillover = entries.min() >= 0 and set(entries[on_diagonal]) in ({1}, {100})
        return (comp, False) if is_spillover else ("", True)
    amounts = [value for keyword, value in fcs.keywords.items() if re.fullmatch(r"\$DFC\d+TO\d+", keyword)]
    return "", any(positive(amount.lstrip("-")) for amount in amounts) if amounts else is_copy


def _channel(fcs: DataSet, number: int) -> Channel:
    detector, marker, kind, feature = (tidy(fcs.get(f"$P{number}{key}")) for key in ("N", "S", "TYPE", "FEATURE"))
    return Channel(detector or marker or f"P{number}", marker, True, kind.lower().replace("_", " "), feature.lower())


def _storage(fcs: DataSet, file: str) -> list[Storage]:
    if fcs.get("$MODE").upper() in {"C", "U"}:
        raise InputError(f"{file} holds histograms, and not single events. Export it in list mode.")
    if not (n_channels := fcs.count("$PAR")) or fcs.get(f"$P{n_channels + 1}B"):
        raise DamageError(f"$PAR says {n_channels} channels, which is too few")
    storage = []
    for number in range(1, n_channels + 1):
        kind = (fcs.get(f"$P{number}DATATYPE") or fcs.get("$DATATYPE")).upper()
        if kind not in {*_BITS, "A"}:
            raise DamageError(f"its data type is {kind[:20]!r}")
        if kind == "A" or (bits := fcs.count(f"$P{number}B")) not in _BITS[kind]:
            stored = "text" if kind == "A" else f"{bits} bits of type {kind}"
            raise InputError(f"{file} stores a value as {stored}, which cannot be read. Export it as FCS 3.1.")
        storage.append((kind, bits // 8))
    return storage


def _read_data(binary: BinaryIO, size: int, fcs: DataSet, event_bytes: int) -> NDArray[np.uint8]:
    """Return a row of bytes for each event.

    The HEADER and the keywords each say where they are. Either may be missing or stale, and the last byte is often
    off by one, so the first that agrees with ``$TOT`` is believed.
    """
    places = [fcs.data, (int(fcs.number("$BEGINDATA")), int(fcs.number("$ENDDATA")))]
    places = [(first, last) for first, last in places if first and not fcs.text[0] <= first < fcs.text[1]]
    # FCS 2.0 may leave $TOT out.
    spanned = max(places[0][1] + 2 - places[0][0], 0) // event_bytes if places else 0
    n_events = fcs.count("$TOT") if fcs.get("$TOT") or not places else spanned
    if not n_events:
        return np.empty((0, event_bytes), np.uint8)
    if not places:
        raise DamageError("it does not say where its events are")
    needed = n_events * event_bytes

    def is_padded(first: int, last: int) -> bool:
        binary.seek(first + needed)
        return first + needed <= last < size and not binary.read(last + 1 - first - needed).strip(b"\0 ")

    whole = [(first, last) for first, last in places if first + needed <= size]
    starts = [first for first, last in whole if -1 <= last + 1 - first - needed < max(event_bytes, 2)]
    starts = starts or [
        first
        for first, last in whole
        if size - first - needed in {0, _CHECKSUM_BYTES} or last <= first or is_padded(first, last)
    ]
    if not starts:
        first, last = places[0]
        held = max(min(last + 1, size) - first, 0) // event_bytes
        raise DamageError(f"$TOT says {n_events:,} events, but it holds {held:,}")
    binary.seek(starts[0])
    return np.fromfile(binary, np.uint8, needed).reshape(n_events, event_bytes)


def _copy_read(binary: BinaryIO, size: int, fcs: DataSet, file: str) -> str:
    """Accept a second data set if it is the same tube, which a Beckman LMD file stores as FCS 2.0 and again as 3.0."""
    if not (start := int(fcs.number("$NEXTDATA"))):
        return ""
    try:
        second = read_data_set(binary, size, start)
    except DamageError:
        warn(f"{file} announces a second data set, but holds only one. Check that it is the tube that you meant.")
        return ""
    is_copy = fcs.version == "2.0" != second.version and second.number("$TOT") == fcs.number("$TOT")
    if not is_copy or second.number("$NEXTDATA"):
        raise InputError(f"{file} holds several data sets. Export the one to analyse as its own FCS file.")
    return "the first of two (FCS 2.0)"


def _decode(stored: NDArray[np.uint8], fcs: DataSet, storage: list[Storage]) -> Values:
    order = fcs.get("$BYTEORD").replace(" ", "").split(",")
    ascending = [str(i + 1) for i in range(len(order))]
    if order not in (ascending, ascending[::-1]):
        raise DamageError(f"its byte order is {fcs.get('$BYTEORD')[:20]!r}")
    endian = "<" if order == ascending else ">"
    if set(storage) == {("F", 4)}:
        return stored.view(f"{endian}f4").astype(np.float32, copy=False)

    values = np.empty((len(stored), len(storage)), np.float32)
    start = 0
    for column, (kind, width) in enumerate(storage):
        cells: NDArray[Any] = stored[:, start : start + width]
        start += width
        if spare := -width % 2 ** math.ceil(math.log2(width)):
            cells = np.pad(cells, [(0, 0), (0, spare) if endian == "<" else (spare, 0)])
        cells = cells.view(f"{endian}{'u' if kind == 'I' else 'f'}{width + spare}")[:, 0]
        # Instruments keep flags in the bits above the range.
        if kind == "I" and 1 < (top := fcs.number(f"$P{column + 1}R")) < 2 ** (8 * width):
            cells = cells & (2 ** (math.ceil(top) - 1).bit_length() - 1)
        values[:, column] = cells
    return values


def _to_linear_scale(values: Values, fcs: DataSet, storage: list[Storage], channels: list[Channel]) -> None:
    """Undo a logarithmic amplifier, or else the gain. Floats are linear whatever ``$PnE`` says."""
    for number, (column, (kind, _), channel) in enumerate(zip(values.T, storage, channels, strict=True), start=1):
        decades, _, at_zero = fcs.get(f"$P{number}E").partition(",")
        if channel.kind == "time" or channel.detector.lower() == "time":
            column *= fcs.number("$TIMESTEP") or 1
        elif not positive(decades):
            if (gain := fcs.number(f"$P{number}G")) not in {0, 1}:
                column /= gain
        elif kind == "I":
            if not (top := fcs.number(f"$P{number}R")):
                raise DamageError(f"the logarithmic channel {channel.name!r} has no range")
            column[:] = (positive(at_zero) or 1) * 10 ** (positive(decades) * column.astype(np.float64) / top)
