"""The sample sheet: which files to read, and their labels."""

import os
import re
from collections import Counter
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd

from sc_mixtest.io._text import DELIMITERS, HEAD_LINES, Row, open_text, read_rows, split_line, tidy, without_blank_end

Sheet = str | os.PathLike[str] | pd.DataFrame

MAX_FILES = 10_000
MAX_SHEET_BYTES = 10 * 2**20
MAX_WORKSHEET_CELLS = 2_000_000


def read_sheet(sheet: Sheet) -> pd.DataFrame:
    """Read and check a sample sheet, without reading the files that it lists.

    Parameters
    ----------
    sheet
        A CSV, TSV or xlsx file, or a DataFrame, with one row a file. Its ``file`` column holds paths relative to the
        sheet (for a DataFrame, to the working directory). Files with the same ``sample`` are one sample; by default
        it is the file's name without its extension. The headers of a sheet read from a file are lower-cased.

    Returns
    -------
    The columns ``file`` (absolute paths), ``sample``, then the others. Labels are text, and blank cells are missing
    values. The frame, or some of its rows, can be passed to :func:`read_samples`.

    Raises
    ------
    FileNotFoundError
        If the sheet, or a file that it lists, does not exist.
    ValueError
        If the sheet is malformed, lists a file twice, or would merge two files under a default sample name.
    """
    if isinstance(sheet, pd.DataFrame):
        name, folder = "The sheet", Path(sheet.attrs.get("folder", Path.cwd()))
        table = _table(_frame_rows(sheet), name, "row")
    else:
        path = Path(sheet).expanduser()
        name, folder = path.name, path.absolute().parent
        (line, header), *rows = _file_rows(path)
        table = _table([(line, [cell.lower() for cell in header]), *rows], name, "line")

    paths = _locate(table["file"], folder, name)
    samples = _name_samples(table, paths, name)
    columns = {"file": list(map(str, paths)), "sample": samples} | {
        column: [tidy(label) or None for label in table[column]] for column in table if column not in {"file", "sample"}
    }
    checked = pd.DataFrame(columns)
    checked.attrs["folder"] = str(folder)
    return checked


def file_names(checked: pd.DataFrame) -> list[str]:
    """Name the files of a checked sheet as it did, but shorten absolute paths, which mean nothing elsewhere."""
    folder = checked.attrs["folder"]
    paths = [Path(file) for file in checked["file"]]
    names = [path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name for path in paths]
    if len(set(names)) == len(names):
        return names
    common = os.path.commonpath(paths)
    return [path.relative_to(common).as_posix() for path in paths]


def _frame_rows(frame: pd.DataFrame) -> list[Row]:
    if any(frame.index.names):
        frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
    header = [tidy(str(column)) for column in frame.columns]
    header = [column.lower() if column.lower() in {"file", "sample"} else column for column in header]
    if "file" not in header:
        raise ValueError("The sheet has no 'file' column. Add one, with the path of each CSV or FCS file.")
    rows = enumerate(([_as_text(value) for value in row] for row in frame.itertuples(index=False)), start=1)
    return [(0, header), *(row for row in rows if any(row[1]))]


def _file_rows(path: Path) -> list[Row]:
    """Return the header and the rows below it."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no sample sheet at {path}. Give the path of a CSV, TSV or xlsx file.")
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise ValueError(f"{path.name} is over the limit of {MAX_SHEET_BYTES >> 20} MB. Is it the sample sheet?")
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise ValueError(f"{path.name} is in a format that cannot be read. Save it as xlsx or 'CSV UTF-8'.")
    rows = _workbook_rows(path) if path.suffix.lower() in {".xlsx", ".xlsm"} else _text_rows(path)
    if not rows:
        raise ValueError(f"{path.name} has no 'file' column. The column of paths must have exactly that header.")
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
        raise ValueError(f"{path.name} is not a readable workbook. Save it again as xlsx or 'CSV UTF-8'.") from None
    tables = {}
    for worksheet in workbook.worksheets:
        if worksheet.max_row * worksheet.max_column > MAX_WORKSHEET_CELLS:
            raise ValueError(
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
        raise ValueError(f"{path.name} lists files in the worksheets {' and '.join(map(repr, tables))}. Keep only one.")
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


def _table(rows: list[Row], name: str, unit: str) -> pd.DataFrame:
    """Arrange the rows under their header, with each row's place in the sheet as the index."""
    (_, header), *body = rows
    # h5ad and zarr cannot store a column whose name holds a slash.
    header = [tidy(cell).replace("/", "_") for cell in without_blank_end(header)]
    if not body:
        raise ValueError(f"{name} lists no files. Add a row for each file below the header.")
    if len(body) > MAX_FILES:
        raise ValueError(f"{name} lists {len(body):,} files, over the limit of {MAX_FILES:,}. Split it.")
    for column, count in Counter(filter(None, header)).items():
        if count > 1:
            raise ValueError(f"{name} has {count} columns called {column!r}. Rename or remove all but one.")
    if "event" in header:
        raise ValueError(f"{name} has a column called 'event', which is the name kept for event numbers. Rename it.")
    for line, cells in body:
        if not len(without_blank_end(cells)) <= len(header) <= len(cells):
            raise ValueError(
                f"{name}, {unit} {line}: {len(cells)} cells under {len(header)} headers. "
                "Give each row one cell a header, and quote labels that hold the separator."
            )
        # Two ditto marks make one quoted cell of the rows between them.
        if any(re.search(r"\n.*\.(csv|fcs|tsv|txt)\b", cell, re.IGNORECASE) for cell in cells):
            raise ValueError(f"{name}, {unit} {line}: a quoted cell runs into the next file's row. Remove the quotes.")
    places = [f"{unit} {line}" for line, _ in body]
    table = pd.DataFrame([cells[: len(header)] for _, cells in body], index=places, columns=header)
    for i, column in enumerate(header):
        # R and pandas write row numbers in a first column without a header.
        if not column and not table.iloc[:, i].str.fullmatch(r"\s*" if i else r"\s*\d*\s*").all():
            raise ValueError(f"{name}: column {i + 1} has labels but no header. Name it or remove it.")
    return table.drop(columns="", errors="ignore")


def _locate(files: "pd.Series[str]", folder: Path, name: str) -> list[Path]:
    paths = []
    listed: dict[object, object] = {}
    for place, cell in files.items():
        if not (file := cell.strip()):
            raise ValueError(f"{name}, {place}: the 'file' cell is blank. Fill it in or remove the row.")
        path = folder / os.path.expanduser(file.replace("\\", "/"))  # noqa: PTH111 (Path raises on ~$name.csv)
        if not os.path.isfile(path):  # noqa: PTH113 (Path raises on an overlong name)
            raise FileNotFoundError(
                f"{name}, {place}: there is no file {file!r}. Give its path from {folder}, with the extension."
            )
        # The inode sees through links and letter case, but some network drives report none.
        status = path.stat()
        first = listed.setdefault((status.st_dev, status.st_ino or path.resolve()), place)
        if first != place:
            raise ValueError(f"{name}, {place}: {file!r} is already listed on {first}. List each file once.")
        paths.append(path)
    return paths


def _name_samples(table: pd.DataFrame, paths: list[Path], name: str) -> list[str]:
    given = [tidy(label) for label in table.get("sample", [""] * len(table))]
    samples = [label or tidy(path.stem) for label, path in zip(given, paths, strict=True)]
    counts = Counter(samples)
    for label, sample in zip(given, samples, strict=True):
        if not label and counts[sample] > 1:
            places = [place for place, other in zip(table.index, samples, strict=True) if other == sample]
            raise ValueError(
                f"{name}: the files on {places[0]} and {places[1]} would both be the sample {sample!r}. "
                "Name each in a 'sample' column; files given the same name are one sample."
            )
    return samples
