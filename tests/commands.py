"""Run the command in the working directory, and look at what it leaves."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd

from sc_mixtest.cli import main


def run(*args, out="out"):
    assert main([*map(str, args), "--out", out]) == 0
    return page(out)


def page(out="out"):
    text = Path(out, "report.html").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r'src="data:[^"]*"', "", text)).split())


def table(name, out="out"):
    return pd.read_csv(f"{out}/{name}.csv", keep_default_na=False, na_values=[""])


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def fails(capsys, args, message):
    before = snapshot()
    capsys.readouterr()
    assert main([*map(str, args)]) in {1, 2}
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert snapshot() == before


def write_tubes(rows, change=None, folder="."):
    """Simulate a raw tube for each row of labels, in which infection raises CD69 in T cells, and write the sheet."""
    rng, sheet = np.random.default_rng(0), pd.DataFrame(rows)
    for number, row in sheet.iterrows():
        n_events = 500 + 20 * number
        is_t = rng.random(n_events) < rng.normal(0.6, 0.02)
        bright = {
            "CD3": is_t,
            "CD19": ~is_t,
            "CD45": True,
            "CD69": is_t & (row["condition"] == "infected"),
            "Live/Dead": 0,
        }
        events = pd.DataFrame(
            {name: rng.normal(0, 80, n_events) + on * rng.lognormal(8, 0.4, n_events) for name, on in bright.items()}
        ).assign(Time=np.arange(n_events))
        if change:
            change(number, events)
        Path(folder).mkdir(exist_ok=True)
        events.to_csv(Path(folder, row["file"]), index=False)
    return sheet
