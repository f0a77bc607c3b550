"""The rows of a sample sheet as text, from a DataFrame, a text file or a workbook."""

import re
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd

from sc_mixtest._messages import InputError, MissingFileError
from sc_mixtest.io._text import DELIMITERS, HEAD_LINES, Row, open_text, read_rows, split_line, tidy

MAX_SHEET_BYTES = 10 * 2**20
MAX_WORKSHEET_CELLS = 2_000_000


def frame_rows(frame: pd.DataFrame) -> list[Row]:
    """Return the header and the rows below it. Named levels of the index count as columns."""
    if any(frame.index.names):
        frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
    header = [tidy(str(column)) for column in frame.columns]
    header = [column.lower() if column.lower() in {"file", "sample"} else column for column in header]
    if "file" not in header:
        raise InputError("The sheet has no 'file' column. Add one, with the path of each CSV or FCS file.")
    rows = enumerate(([_as_text(value) for value in row] for row in frame.itertuples(index=False)), start=1)
    return [(0, header), *(row for row in rows if any(row[1]))]


def file_rows(path: Path) -> list[Row]:
    """Return the header and the rows below it."""
    if not path.is_file():
        raise MissingFileError(f"There is no sample sheet at {path}. Give the path of a CSV, TSV or xlsx file.")
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_SHEET_BYTES >> 20} MB. Is it the sample sheet?")
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise InputError(f"{path.name} is in a format that cannot be read. Save it as xlsx or 'CSV UTF-8'.")
    rows = _workbook_rows(path) if path.suffix.lower() in {".xlsx", ".xlsm"} else _text_rows(path)
    if not rows:
        raise InputError(f"{path.name} has no 'file' column. The column of paths must have exactly that header.")
    return rows


def _is_header(cells: list[str]) -> bool:
    return any(tidy(cell).lower() == "file" for cell in cells)


def _text_rows(path: Path) -> list[Row]:
    with open_text(path, path.name) as text:
        lines = text.readlines()
    for skipped, line in enumerate(lines[:HEAD_LINES]):
        widths = {each: len(cells) for each in reversed(DELIMITERS) if _is_header(cells := split_line(line, each))}
        if widths:
            delimiter = max(widths, key=widths.__getitem__)
            return list(read_rows(lines[skipped:], delimiter, path.name, skipped=skipped))
    return []


def _workbook_rows(path: Path) -> list[Row]:
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(path, data_only=True)
    except (BadZipFile, KeyError, ParseError):
        raise InputError(f"{path.name} is not a readable workbook. Save it again as xlsx or 'CSV UTF-8'.") from None
    tables = {}
    for worksheet in workbook.worksheets:
        if worksheet.max_row * worksheet.max_column > MAX_WORKSHEET_CELLS:
            raise InputError(
                f"{path.name}: {worksheet.title!r} spans over {MAX_WORKSHEET_CELLS:,} cells. "
                "Copy the list of files to a new workbook."
            )
        grid = [[_as_text(cell.value, cell.number_format) for cell in row] for row in worksheet.iter_rows()]
        # A label merged down several rows is stored in the first alone.
        for merged in worksheet.merged_cells.ranges:
            for row in grid[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
        rows = [(line, cells) for line, cells in enumerate(grid, start=1) if any(cells)]
        start = next((i for i, (_, cells) in enumerate(rows) if _is_header(cells)), None)
        if start is not None:
            tables[worksheet.title] = rows[start:]
    if len(tables) > 1:
        raise InputError(f"{path.name} lists files in the worksheets {' and '.join(map(repr, tables))}. Keep only one.")
    return next(iter(tables.values()), [])


def _as_text(value: object, number_format: str = "") -> str:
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
