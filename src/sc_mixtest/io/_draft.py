"""A first sample sheet, from the names of the files in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from natsort import natsorted

from sc_mixtest._messages import InputError, MissingFileError, warn
from sc_mixtest._words import listed
from sc_mixtest.io._csv import column_names
from sc_mixtest.io._fcs import is_fcs
from sc_mixtest.io._sheet_rows import is_sheet
from sc_mixtest.io._text import tidy

_TEXT = {".csv", ".tsv", ".txt"}
# Each of our result tables has one of these columns, and no cytometer writes any.
_RESULT_COLUMNS = {"group1", "n_cells", "kept", "pvalue", "mixing", "cross_entropy"}
_SEPARATORS = ["/", "_", " ", r"(?<=[^\W\d])-(?=[^\W\d])|(?<=\w)-(?=\d+$)"]


def draft_sheet(folder: str | os.PathLike[str]) -> pd.DataFrame:
    r"""List the cytometry files of a folder and its subfolders as a sample sheet, in which to fill in the groups.

    Parameters
    ----------
    folder
        It is searched for FCS and LMD files, whatever their extension, and for CSV, TSV and TXT exports. Hidden files,
        sample sheets and this package's results are passed over.

    Returns
    -------
    One row a file, which :func:`read_samples` accepts. To keep it, save it in the folder.

    ``file``
        The path from the folder.
    ``sample``
        The file's name, with its subfolder if that is needed to tell it from another.
    ``part1``, ``part2``, …
        The parts of the names that vary, where the names share a pattern.
    ``group``
        Empty.

    Raises
    ------
    FileNotFoundError
        If there is no such folder, or it holds no such files.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import sc_mixtest as smt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("lung_KO_1", "lung_WT_2"):
    ...         _ = pathlib.Path(folder, f"{name}.csv").write_text("CD3,CD4\n900,20\n")
    ...     sheet = smt.io.draft_sheet(folder)
    >>> sheet.drop(columns="group")
                file     sample part1 part2
    0  lung_KO_1.csv  lung_KO_1    KO     1
    1  lung_WT_2.csv  lung_WT_2    WT     2
    """
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        raise MissingFileError(f"There is no folder at {root}. Give the folder that holds the FCS or CSV files.")
    paths, doubtful = [], []
    for path in natsorted(_files(root), key=Path.as_posix):
        try:
            if is_fcs(path) or _is_export(path):
                paths.append(path.relative_to(root))
        except (InputError, PermissionError):
            doubtful.append(path.relative_to(root).as_posix())
    passed_over = f"These could not be read as tables of events, and are not listed: {listed(doubtful)}."
    if not paths:
        raise MissingFileError(
            f"{root} holds no FCS files or exports of events. {passed_over * bool(doubtful)}".strip()
        )
    if doubtful:
        warn(passed_over)

    # Older cytometers number their tubes in the extension.
    names = [path if re.search(r"\d", path.suffix) else path.with_suffix("") for path in paths]
    spellings = ([name.name for name in names], [name.as_posix() for name in names], [p.as_posix() for p in paths])
    samples = next((each for each in spellings if len(set(map(tidy, each))) == len(each)), spellings[-1])
    parts = _parts([name.parent.as_posix() for name in names]) + _parts([name.name for name in names])
    columns = {f"part{i + 1}": part for i, part in enumerate(dict.fromkeys(p for p in parts if list(p) != samples))}
    sheet = pd.DataFrame({"file": spellings[-1], "sample": samples, **columns, "group": None})
    sheet.attrs["folder"] = str(root)
    return sheet


def _files(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith((".", "__MACOSX"))
            and not name.endswith(".zarr")
            and not Path(folder, name, "report.html").exists()
        ]
        yield from (
            path for name in files if not name.startswith((".", "~$")) and (path := Path(folder, name)).is_file()
        )


def _is_export(path: Path) -> bool:
    return path.suffix.lower() in _TEXT and not is_sheet(path) and not _RESULT_COLUMNS & set(column_names(path))


def _parts(names: list[str], level: int = 0) -> list[tuple[str, ...]]:
    """Split names into the columns that vary, at one kind of separator after another."""
    if len(set(names)) == 1:
        return []
    if level == len(_SEPARATORS):
        # In HD3 and NR2, the letters are often the group.
        letters = [match[1] for name in names if (match := re.fullmatch(r"([^\W\d]+)\d+", name))]
        is_label = len(letters) == len(names) and 1 < len(set(letters)) < len(set(names))
        return [tuple(letters), tuple(names)] if is_label else [tuple(names)]
    rows = [re.split(_SEPARATORS[level], name) for name in names]
    if len(set(map(len, rows))) == 1:
        return [part for column in zip(*rows, strict=True) for part in _parts(list(column), level + 1)]

    # Some names have more words. Those at the ends still line up if they are the same, or are all numbers.
    ends: dict[int, list[tuple[str, ...]]] = {0: [], -1: []}
    for end, columns in ends.items():
        while min(map(len, rows)) > 1:
            words = [row[end] for row in rows]
            if len({re.sub(r"\d+", "0", word) for word in words}) > 1:
                break
            columns += _parts([row.pop(end) for row in rows], level + 1)
    return [*ends[0], tuple("/_ -"[level].join(row) for row in rows), *reversed(ends[-1])]
