"""Tables in which a label stays text."""

import codecs
import io
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv
from xlsxwriter import Workbook

_FORMULA = r"^([\s\p{Z}\v\x1c-\x1f\x85]*[=+\-@＝＋－＠]|[\t\r])"  # Arrow's \s is narrower than Python's.
_SIGNED_NUMBER = r"^ *[+-]\d*\.?\d+$"
_MOST_WORKBOOK_ROWS = 50_000


def _defused(labels: pd.Series | pd.Index) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    text = pa.array(labels.astype("string[pyarrow]")).cast(pa.string())
    is_formula = compute.and_not(*(compute.match_substring_regex(text, kind) for kind in (_FORMULA, _SIGNED_NUMBER)))
    return compute.if_else(is_formula, compute.binary_join_element_wise("'", text, ""), text)


def as_csv(table: pd.DataFrame) -> bytes:
    """Return a CSV file, with the byte-order mark that Excel needs only if there is text beyond ASCII."""
    header = _defused(table.columns)
    columns = [pa.array(own) if own.dtype.kind in "iuf" else _defused(own) for _, own in table.items()]
    texts = [column for column in (header, *columns) if column.type == pa.string()]
    contents = io.BytesIO()
    if not all(compute.all(compute.string_is_ascii(text), min_count=0).as_py() for text in texts):
        contents.write(codecs.BOM_UTF8)
    csv.write_csv(pa.table(columns, header.to_pylist()), contents)
    return contents.getvalue()


def as_workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Return a sheet for each table that is not huge. Unlike CSV, a workbook can say that "01" or "1-2" is text."""
    contents = io.BytesIO()
    with Workbook(contents, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        for name, table in tables.items():
            sheet = workbook.add_worksheet(name)
            sheet.add_write_handler(str, _write_text)
            if len(table) > _MOST_WORKBOOK_ROWS:
                sheet.write(0, 0, f"This table is long: see {name}.csv.")
                continue
            for column, (title, values) in enumerate(table.items()):
                sheet.write_column(0, column, [title, *values.astype(object).where(values.notna(), None)])
    return contents.getvalue()


def _write_text(sheet: Any, row: int, column: int, text: str, *_: object) -> Any:
    """Keep XlsxWriter from taking a label for a formula, a link or, if it is "<r>…</r>", its own markup."""
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text) if text else 0
