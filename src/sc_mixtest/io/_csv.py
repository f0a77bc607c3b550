"""Events from a delimited text export."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import Any, TextIO

import numpy as np
import pandas as pd

from sc_mixtest._messages import InputError, warn
from sc_mixtest.io._events import Channel, Events, check_width
from sc_mixtest.io._text import DELIMITERS, Row, open_text, read_rows, split_line, without_blank_end

_HEAD_LINES = 5_000

# By decimal mark. Thousands may be grouped by the other mark, a space or an apostrophe.
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?",
    )
    for mark, other in [(".", ","), (",", ".")]
}
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average|median|sd", re.IGNORECASE)


@dataclass(frozen=True)
class _Export:
    """A file whose header has been found. `head` is its lines up to and including the header."""

    path: Path
    file: str
    delimiter: str
    head: list[str]
    header: list[str]
    line_feeds: bool

    def rows(self) -> Iterator[Row]:
        with open_text(self.path, self.file) as text:
            yield from read_rows(islice(text, len(self.head), None), self.delimiter, self.file, skipped=len(self.head))

    def describe(self, event: int, column: int) -> tuple[str, str]:
        for line, cells in islice(self.rows(), event, None):
            return f"line {line}", cells[column].strip()[:40]
        return "at the end", ""

    def parse(self, source: Path | TextIO, **options: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            # Columns of mixed types are read again, as text.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame: pd.DataFrame = pd.read_csv(
                source,
                sep=self.delimiter,
                header=None,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "\xa0"],
                compression=None,
                **options,
            )
        return frame

    def parse_columns(self, columns: Sequence[int], **options: Any) -> pd.DataFrame:
        """Parse some columns, whatever the lengths of the rows."""
        with open_text(self.path, self.file) as text:
            for _ in self.head:
                text.readline()
            return self.parse(text, names=range(len(self.header)), usecols=columns, index_col=False, **options)


def read_csv(path: Path, file: str) -> Events:
    """Read an export with one row an event, under a header of channel names."""
    export = _find_header(path, file)
    n_delimiters, marks = _survey(export)
    decimal = _decimal_mark(export) if marks else "."
    width = len(export.header)
    frame = _parse_regular(export, decimal, n_delimiters)
    if frame is None:
        n_events = _count_even_rows(export)
        frame = export.parse_columns(range(width), decimal=decimal).dropna(how="all")
        if len(frame) != n_events:
            raise InputError(f"{file} has rows of nothing but invisible characters. Remove them.")

    if textual := [column for column in range(width) if frame[column].dtype.kind not in "fiu"]:
        for column, cells in export.parse_columns(textual, dtype=str).items():
            labels = cells.dropna().unique()
            if column == 0 and len(labels) > 1 and _SUMMARY.fullmatch(labels[-1].strip()):
                raise InputError(f"{file} ends with a row called {labels[-1]!r}, which is not an event. Remove it.")
            frame[column] = cells.map({label: _number(label, decimal) for label in labels}).astype(float)
    with np.errstate(over="ignore"):
        values = frame.to_numpy(dtype=np.float32)
    numeric = ~np.isnan(values).all(axis=0)
    channels = [_channel(name, numeric=bool(numeric[i])) for i, name in enumerate(export.header)]
    return Events(file, channels, values, export.describe)


def column_names(path: Path) -> list[str]:
    """Return the header of a table that holds numbers, reading little more than that."""
    export = _find_header(path, path.name)
    if not any(_count_numbers([cell.strip() for cell in cells]) for _, cells in islice(export.rows(), 5)):
        raise InputError(f"{path.name} holds no numbers.")
    return export.header


def _find_header(path: Path, file: str) -> _Export:
    """Find the delimiter and the width from the last lines of the head, which are events, and then the header."""
    with open_text(path, file) as text:
        lines = list(islice(text, _HEAD_LINES))
        line_feeds = text.newlines in ("\n", "\r\n")
    last = list(islice((line for line in reversed(lines) if line.strip(f"{DELIMITERS} \n")), 5))
    if not last:
        raise InputError(f"{file} is empty. Export it again, or remove it from the sheet.")
    for delimiter in DELIMITERS:
        width = max(multimode(len(split_line(line, delimiter)) for line in last))
        if width > 1:
            break
    check_width(width, file)
    start = _header_line(lines, delimiter, width, min(_count_numbers(split_line(line, delimiter)) for line in last))
    header = split_line(lines[start], delimiter)
    if 2 * _count_numbers(header) >= len(header):
        raise InputError(
            f"{file}, line {start + 1}: {width} values have no header of {width} channel names above them. "
            "Name every column; if commas separate the columns, write decimals with a point."
        )
    export = _Export(path, file, delimiter, lines[: start + 1], header, line_feeds)
    if next(export.rows(), None) is None:
        raise InputError(f"{file} has no events below its header. Export it again, or remove it from the sheet.")
    return export


def _count_numbers(cells: list[str]) -> int:
    return sum(any(number.fullmatch(cell) for number in _NUMBER.values()) for cell in cells)


def _header_line(lines: list[str], delimiter: str, width: int, n_numbers: int) -> int:
    """Return the first line of the last full-width block above the events. Before it come titles and FCS keywords."""
    start, in_block = None, False
    for i, line in enumerate(lines):
        cells = split_line(line, delimiter)
        if len(cells) < max(width, 1) or cells[0].startswith("$"):
            in_block = False
        elif (count := _count_numbers(cells)) >= max(n_numbers, 1) and len(cells) == width and start is not None:
            break
        elif start is None or (not in_block and 2 * count < width and len(cells) == width):
            start, in_block = i, len(cells) == width
    return start or 0


def _survey(export: _Export) -> tuple[int, bool]:
    """Count the delimiters below the header, and say whether the decimal mark is open to doubt."""
    doubtful = '"' if export.delimiter == "," else ".,"
    counts = dict.fromkeys(export.delimiter + doubtful, 0)
    end = b""
    with export.path.open("rb") as binary:
        while block := binary.read(2**18):
            # pandas would end a number at a zero byte, and say nothing.
            if b"\0" in block:
                raise InputError(f"{export.file} is damaged, or is not UTF-8 text. Export it again as 'CSV UTF-8'.")
            for character in counts:
                counts[character] += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
            end = block[-1:]
    if end not in b"\r\n":
        warn(f"{export.file} does not end with a line break. Check that it was not cut short.")
    head = "".join(export.head)
    n_delimiters, *n_doubtful = (count - head.count(character) for character, count in counts.items())
    return n_delimiters, any(n_doubtful)


def _decimal_mark(export: _Export) -> str:
    """Find a number that can be read in only one way: 1,5 and 0.125 can, but 1,234 cannot."""
    doubt = ""
    for line, cells in export.rows():
        for cell in (cell.strip() for cell in cells if "," in cell or "." in cell):
            marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and not doubt and ("," in cell or export.delimiter != ","):
                doubt = f"line {line}: {cell!r}"
    if doubt:
        raise InputError(
            f"{export.file}, {doubt} may hold a decimal mark or a thousands separator, and no other value tells which. "
            "Save the file with commas between columns, decimal points and no thousands separators."
        )
    return "."


def _parse_regular(export: _Export, decimal: str, n_delimiters: int) -> pd.DataFrame | None:
    """Parse the file the fast way, or return None if that leaves any doubt that each row fits the header."""
    # One column leaves no delimiters to count, and pandas can lose its place if lines end in a carriage return alone.
    if len(export.header) == 1 or not export.line_feeds:
        return None
    try:
        # Given a path and no choice of columns, recent versions use several threads.
        frame = export.parse(export.path, skiprows=len(export.head), decimal=decimal)
    except ValueError:
        return None
    # pandas pads short rows and may cut long ones. A full last column means none is short; the count, none is long.
    last = len(export.header) - 1
    even = frame.shape[1] == last + 1 and frame[last].notna().all() and n_delimiters == len(frame) * last
    return frame if even else None


def _count_even_rows(export: _Export) -> int:
    """Count the events, and stop at a row that does not fit the header."""
    width = len(export.header)
    n_events = n_cells = 0
    for line, cells in export.rows():
        # Blank cells may follow the last column, if they do so in every row.
        n_cells = n_cells or max(len(cells), width)
        if len(cells) != n_cells or len(without_blank_end(cells)) > width:
            raise InputError(
                f"{export.file}, line {line}: {len(cells)} cells where {width if len(cells) == n_cells else n_cells} "
                "were expected. If the file was cut short, export it again; otherwise correct the row."
            )
        n_events += 1
    return n_events


def _number(cell: str, decimal: str) -> float:
    if not _NUMBER[decimal].fullmatch(cell.strip()):
        return np.nan
    return float(re.sub(rf"[^-+\deE{decimal}]", "", cell.replace("−", "-")).replace(",", "."))


def _channel(name: str, *, numeric: bool) -> Channel:
    # FlowJo writes "Comp-PE-A :: CD4".
    detector, _, marker = name.partition("::")
    return Channel(detector.strip(), marker.strip(), numeric)
