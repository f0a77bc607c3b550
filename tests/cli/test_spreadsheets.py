import csv
import sys

import pandas as pd

from sc_mixtest.cli._spreadsheets import write_csv


def test_a_formula_is_defused_after_any_kind_of_space(tmp_path):
    labels = [f"{chr(code)}=1+1" for code in range(sys.maxunicode + 1) if chr(code).isspace()]
    write_csv(pd.DataFrame({"label": labels}), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["label"] for row in csv.DictReader(file)] == [f"'{label}" for label in labels]
