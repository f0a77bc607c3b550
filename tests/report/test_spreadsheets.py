import csv
import sys

import pandas as pd

from sc_mixtest._report.spreadsheets import as_csv


def test_a_formula_is_defused_after_any_kind_of_space(tmp_path):
    labels = [f"{chr(code)}=1+1" for code in range(sys.maxunicode + 1) if chr(code).isspace()]
    (tmp_path / "a.csv").write_bytes(as_csv(pd.DataFrame({"label": labels})))
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["label"] for row in csv.DictReader(file)] == [f"'{label}" for label in labels]
