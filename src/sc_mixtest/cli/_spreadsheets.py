"""Tables in which a label stays text."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

_FORMULA = re.compile(r"\s*(?![+-]\d*\.?\d+$)[=+\-@＝＋－＠]|[\t\r]")
_MOST_WORKBOOK_ROWS = 50_000


def _defused(text: object) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(str(text)) else str(text)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file, with the byte-order mark that Excel needs only if there is text beyond ASCII."""
    table = table.rename(columns=_defused)
    is_ascii = "".join(table.columns).isascii()
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = table[name].map(_defused, na_action="ignore")
            is_ascii &= "".join(table[name].dropna().unique()).isascii()
    table.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC, encoding="utf-8" if is_ascii else "utf-8-sig")


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write a sheet for each table that is not huge. Unlike CSV, a workbook can say that "01" or "1-2" is text."""
    workbook = Workbook(write_only=True)
    for name, table in tables.items():
        if len(table) > _MOST_WORKBOOK_ROWS:
            workbook.create_sheet(name).append([f"This table is long: see {name}.csv."])
            continue
        sheet = workbook.create_sheet(name)
        for row in (table.columns, *table.astype(object).to_numpy()):
            cells = []
            for value in row:
                is_text = isinstance(value, str)
                cell = WriteOnlyCell(
                    sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value) if is_text else None if pd.isna(value) else value
                )
                if is_text:
                    cell.data_type = "s"
                cells.append(cell)
            sheet.append(cells)
    workbook.save(path)
