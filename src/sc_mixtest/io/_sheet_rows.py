"""The rows of a sample sheet as text, from a DataFrame, a text file or a workbook."""

import re
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pandas as pd

from sc_mixtest._messages import InputError, MissingFileError
from sc_mixtest.io._text import DELIMITERS, Row, as_text, open_text, read_rows, split_line, tidy

MAX_SHEET_BYTES = 10 * 2**20
MAX_WORKSHEET_CELLS = 2_000_000
MAX_MERGED_CELLS = 100_000
MAX_UNPACKED_BYTES = 50 * 2**20

_TITLE_LINES = 200


def frame_rows(frame: pd.DataFrame) -> list[Row]:
    """Return the header and the rows below it. Named levels of the index count as columns."""
    if any(frame.index.names):
        frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
    header = [tidy(str(column)) for column in frame.columns]
    header = [column.lower() if column.lower() in {"file", "sample"} else column for column in header]
    if "file" not in header:
        raise InputError("The sheet has no 'file' column. Add one, with the path of each CSV or FCS file.")
    rows = enumerate(([as_text(value) for value in row] for row in frame.itertuples(index=False)), start=1)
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


def is_sheet(path: Path) -> bool:
    """Say whether a text file lists files."""
    with open_text(path, path.name) as text:
        lines = list(islice(text, _TITLE_LINES))
    # An export may have such a column too, for the file that each event came from, but it is far longer.
    return _find_header(lines) is not None and (len(lines) < _TITLE_LINES or path.stat().st_size < 100_000)


def _find_header(lines: list[str]) -> tuple[int, str] | None:
    for skipped, line in enumerate(lines[:_TITLE_LINES]):
        if "file" in line.lower():
            widths = {each: len(cells) for each in reversed(DELIMITERS) if _is_header(cells := split_line(line, each))}
            if widths:
                return skipped, max(widths, key=widths.__getitem__)
    return None


def _text_rows(path: Path) -> list[Row]:
    with open_text(path, path.name) as text:
        lines = text.readlines()
    if (header := _find_header(lines)) is None:
        return []
    skipped, delimiter = header
    return list(read_rows(lines[skipped:], delimiter, path.name, skipped=skipped))


def _check_size(path: Path) -> None:
    """Refuse a workbook that is small only on disk. openpyxl makes an object for each cell of a merged range."""
    from openpyxl.utils import range_boundaries

    remedy = "Copy the list of files to a new workbook, or save it as 'CSV UTF-8'."
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".xml")]
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path.name} unpacks to over {MAX_UNPACKED_BYTES >> 20} MB. {remedy}")
        n_cells = 0
        for member in members:
            for cells in re.findall(
                rb"(?:mergeCell|hyperlink)\s[^<>]*?ref=.([A-Z]+\d+:[A-Z]+\d+)", archive.read(member)
            ):
                left, top, right, bottom = (edge or 0 for edge in range_boundaries(cells.decode()))
                n_cells += (right - left + 1) * (bottom - top + 1)
                if n_cells > MAX_MERGED_CELLS:
                    raise InputError(
                        f"{path.name} merges over {MAX_MERGED_CELLS:,} cells, as in {cells.decode()}. {remedy}"
                    )


def _workbook_rows(path: Path) -> list[Row]:
    import openpyxl

    try:
        _check_size(path)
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
        grid = [[as_text(cell.value, cell.number_format) for cell in row] for row in worksheet.iter_rows()]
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
