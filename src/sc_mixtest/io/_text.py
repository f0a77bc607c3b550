"""Rows and names in delimited text, for sheets and exports alike."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TextIO

import pandas as pd

from sc_mixtest._messages import InputError
from sc_mixtest._words import listed

# The comma comes last, because the others' cells may hold decimal commas.
DELIMITERS = "\t;|,"

Row = tuple[int, list[str]]
"""A line number, from 1, and the cells of that line."""


@contextmanager
def open_text(path: Path, name: str) -> Iterator[TextIO]:
    """Open a UTF-8 file, and explain how to save one that is not."""
    try:
        with path.open(encoding="utf-8-sig") as text:
            yield text
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line on its own, so that a stray quote in a title cannot swallow the header."""
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    return without_blank_end([tidy(cell) for cell in cells])


def read_rows(lines: Iterable[str], delimiter: str, name: str, *, skipped: int) -> Iterator[Row]:
    """Yield the rows that are not blank, from lines that start `skipped` lines into their file."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: cannot split the row ({error}). Check its quotation marks.") from None


def without_blank_end(cells: list[str]) -> list[str]:
    """Drop the blank cells that spreadsheets leave at the end of a row."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def tidy(label: str) -> str:
    """Give one spelling to labels that look the same: single spaces, none at the ends, and composed accents."""
    visible = label.replace("\u200b", "").replace("\ufeff", "")
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def storable_name(name: str) -> str:
    """Respell a column's name if h5ad or zarr would take it for a path, or for one of their own entries."""
    name = re.sub(r"[/\\]", "_", name)
    return (
        f"{name}_"
        if re.fullmatch(r"_index|__categories|\.+|\.z(array|attrs|group|metadata)|zarr\.json", name)
        else name
    )


def as_text(value: object, number_format: str = "") -> str:
    """Spell a typed cell as a spreadsheet shows it."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float) and (percent := re.fullmatch(r"0\.?(0*)%", number_format)):
        return f"{value:.{len(percent[1])}%}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and re.fullmatch("0+", number_format):
        return str(value).zfill(len(number_format))
    return str(value).strip()


def listing(names: Iterable[str], limit: int = 8) -> str:
    """Quote the first few names for a message."""
    return listed(map(repr, names), limit)
