"""The sample sheet: which files to read, and their labels."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath

import pandas as pd

from sc_mixtest._messages import InputError, MissingFileError
from sc_mixtest.io._sheet_rows import file_rows, frame_rows
from sc_mixtest.io._text import Row, storable_name, tidy, without_blank_end

Sheet = str | os.PathLike[str] | pd.DataFrame

MAX_FILES = 10_000


def read_sheet(sheet: Sheet) -> pd.DataFrame:
    r"""Read and check a sample sheet, without reading the files that it lists.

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

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import sc_mixtest as smt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pathlib.Path(folder, "m01.fcs").touch()
    ...     _ = pathlib.Path(folder, "samples.csv").write_text("File,Group\nm01.fcs,mock\n")
    ...     sheet = smt.io.read_sheet(pathlib.Path(folder, "samples.csv"))
    >>> sheet.drop(columns="file")
      sample group
    0    m01  mock
    """
    if isinstance(sheet, pd.DataFrame):
        name, folder = "The sheet", Path(sheet.attrs.get("folder", Path.cwd()))
        table = _table(frame_rows(sheet), name, "row")
    else:
        path = Path(sheet).expanduser()
        name, folder = path.name, path.absolute().parent
        (line, header), *rows = file_rows(path)
        table = _table([(line, list(map(header_of, header))), *rows], name, "line")

    paths = _locate(table["file"], folder, name)
    samples = _name_samples(table, paths, name)
    columns = {"file": list(map(str, paths)), "sample": samples} | {
        column: [tidy(label) or None for label in table[column]] for column in table if column not in {"file", "sample"}
    }
    checked = pd.DataFrame(columns)
    checked.attrs["folder"] = str(folder)
    return checked


def header_of(name: str) -> str:
    """Spell a column's name as it is in a sheet that was read from a file."""
    return storable_name(tidy(name.lower()))


def file_names(checked: pd.DataFrame) -> list[str]:
    """Name the files of a checked sheet as it did, but shorten absolute paths, which mean nothing elsewhere."""
    folder = checked.attrs["folder"]
    paths = [Path(file) for file in checked["file"]]
    names = [path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name for path in paths]
    return names if len(set(names)) == len(names) else without_shared_folders(paths)


def without_shared_folders(paths: Sequence[PurePath]) -> list[str]:
    """Drop the folders that all the paths begin with, of which there are none if they are on two drives."""
    n_shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*(p.parts for p in paths), strict=False))))
    return [type(path)(*path.parts[n_shared:]).as_posix() for path in paths]


def _table(rows: list[Row], name: str, unit: str) -> pd.DataFrame:
    """Arrange the rows under their header, with each row's place in the sheet as the index."""
    (_, header), *body = rows
    header = [storable_name(tidy(cell)) for cell in without_blank_end(header)]
    if not body:
        raise InputError(f"{name} lists no files. Add a row for each file below the header.")
    if len(body) > MAX_FILES:
        raise InputError(f"{name} lists {len(body):,} files, over the limit of {MAX_FILES:,}. Split it.")
    for column, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"{name} has {count} columns called {column!r}. Rename or remove all but one.")
    if "event" in header:
        raise InputError(f"{name} has a column called 'event', which is the name kept for event numbers. Rename it.")
    for line, cells in body:
        if not len(without_blank_end(cells)) <= len(header) <= len(cells):
            raise InputError(
                f"{name}, {unit} {line}: {len(cells)} cells under {len(header)} headers. "
                "Give each row one cell a header, and quote labels that hold the separator."
            )
        # Two ditto marks make one quoted cell of the rows between them.
        if any(re.search(r"\n.*\.(csv|fcs|tsv|txt)\b", cell, re.IGNORECASE) for cell in cells):
            raise InputError(f"{name}, {unit} {line}: a quoted cell runs into the next file's row. Remove the quotes.")
    places = [f"{unit} {line}" for line, _ in body]
    table = pd.DataFrame([cells[: len(header)] for _, cells in body], index=places, columns=header)
    for i, column in enumerate(header):
        # R and pandas write row numbers in a first column without a header.
        if not column and not table.iloc[:, i].str.fullmatch(r"\s*" if i else r"\s*\d*\s*").all():
            raise InputError(f"{name}: column {i + 1} has labels but no header. Name it or remove it.")
    return table.drop(columns="", errors="ignore")


def _locate(files: "pd.Series[str]", folder: Path, name: str) -> list[Path]:
    paths = []
    listed: dict[object, object] = {}
    for place, cell in files.items():
        if not (file := cell.strip()):
            raise InputError(f"{name}, {place}: the 'file' cell is blank. Fill it in or remove the row.")
        path = folder / os.path.expanduser(file.replace("\\", "/"))  # noqa: PTH111 (Path raises on ~$name.csv)
        if not os.path.isfile(path):  # noqa: PTH113 (Path raises on an overlong name)
            raise MissingFileError(
                f"{name}, {place}: there is no file {file!r}. Give its path from {folder}, with the extension."
            )
        # The inode sees through links and letter case, but some network drives report none.
        status = path.stat()
        first = listed.setdefault((status.st_dev, status.st_ino or path.resolve()), place)
        if first != place:
            raise InputError(f"{name}, {place}: {file!r} is already listed on {first}. List each file once.")
        paths.append(path)
    return paths


def _name_samples(table: pd.DataFrame, paths: list[Path], name: str) -> list[str]:
    given = [tidy(label) for label in table.get("sample", [""] * len(table))]
    samples = [label or tidy(path.stem) for label, path in zip(given, paths, strict=True)]
    counts = Counter(samples)
    for label, sample in zip(given, samples, strict=True):
        if not label and counts[sample] > 1:
            places = [place for place, other in zip(table.index, samples, strict=True) if other == sample]
            raise InputError(
                f"{name}: the files on {places[0]} and {places[1]} would both be the sample {sample!r}. "
                "Name each in a 'sample' column; files given the same name are one sample."
            )
    return samples
