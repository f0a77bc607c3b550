"""From a folder of tubes to a report, and the mistakes that must not pass silently."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import fails, page, run, table, write_tubes

from sc_mixtest.cli import main

ROWS = [
    {"file": f"lung_{condition}_{number}.csv", "condition": condition, "mouse": f"{condition[0]}{number}"}
    for condition, n_mice in (("mock", 7), ("infected", 6))
    for number in range(n_mice)
]
COMPARE = ["compare", "sheet.csv", "--group", "condition", "--replicate", "mouse", "--reference", "mock", "--no-map"]
RAW = ["--cofactor", 150]


def study(change=None, rows=ROWS):
    sheet = write_tubes(rows, change)
    sheet.to_csv("sheet.csv", index=False)
    return sheet


def next_command(capsys):
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("sc-mixtest compare"))
    return shlex.split(line.replace("\\", "/"))[1:]


def test_from_a_folder_to_a_finding_with_only_the_groups_filled_in(capsys):
    write_tubes(ROWS, folder="my tubes")
    report = run("check", "my tubes", out="checked")
    assert "None of the 13 tubes stands out" in report
    assert "Channels (viability): Live/Dead." in report
    assert Path("checked/channels.png").exists()
    command, sheet = next_command(capsys), pd.read_csv("checked/samples.csv")
    assert 100 <= float(command[command.index("--cofactor") + 1]) <= 300
    fails(capsys, command, "has no 'group' in the sheet")
    sheet.assign(group=sheet["part1"]).to_csv("checked/samples.csv", index=False)
    run("check", "my tubes", "--overwrite", out="checked")
    assert main([*command, "--no-map"]) == 0
    assert "“infected” differs from “mock”" in page("results")
    assert "CD69" in page("results").split("</h1>")[0].split("<h1>")[1]
    cells = table("population_cells", "results")
    assert {"CD3", "CD69", "population_test_population", "sample", "event"} <= set(cells)
    first = pd.read_csv(f"my tubes/{Path(cells['file'][0]).name}").iloc[cells["event"][0]]
    assert cells["CD3"][0] == pytest.approx(
        np.arcsinh(first["CD3"] / float(command[command.index("--cofactor") + 1])), rel=1e-4
    )
    assert not list(Path("results").glob("cross_entropy*"))


def test_swapped_labels_and_a_missed_stain_are_named():
    sheet = study(lambda number, events: number == 3 and events.update({"CD45": events["Live/Dead"][::-1].to_numpy()}))
    sheet.loc[[0, 12], "condition"] = "infected", "mock"
    sheet.to_csv("sheet.csv", index=False)
    opening = run(*COMPARE, *RAW).split("<section>")[0]
    flagged = table("sample_checks").dropna(subset="flag").set_index("sample")
    assert set(flagged.index) == {"lung_mock_0", "lung_mock_3", "lung_infected_5"}
    assert flagged.loc["lung_mock_3", "feature"] == "CD45"
    assert all(name in opening for name in flagged.index)
    assert table("population_test").loc[0, ["n_replicates1", "n_replicates2"]].sum() == 13


def test_dead_cells_are_mentioned_before_any_biology_and_can_be_gated_out():
    def kill(number, events):
        if number >= 7:
            events.loc[::2, ["Live/Dead", "CD45"]] = [5000, 300]

    study(kill)
    assert "Live/Dead" in run(*COMPARE, *RAW).split("<h1>")[0]
    report = run(*COMPARE, *RAW, "--gate", "Live/Dead<1000", "--overwrite")
    assert "Live/Dead" not in report.split("<h1>")[0]
    n_dead = sum((500 + 20 * number) // 2 for number in range(7, 13))
    assert f"The gate “Live/Dead<1000” removed {n_dead:,} of 8,060 events" in report


@pytest.mark.parametrize("options", [["--cofactor", 5], ["--transformed"]])
def test_a_transform_that_does_not_fit_is_named(options, capsys):
    study()
    opening = run(*COMPARE, *options).split("<section>")[0]
    assert "--cofactor" in opening
    assert "--cofactor" in capsys.readouterr().out.split("differs")[0]


def test_mice_numbered_again_in_each_sex_are_not_merged(capsys):
    rows = [
        {"file": f"{condition}{sex}{number}.csv", "condition": condition, "sex": sex, "mouse": f"{condition}{number}"}
        for condition in ("mock", "infected")
        for sex in "fm"
        for number in range(3)
    ]
    study(rows=rows)
    for choice in ("--replicate 'mouse' --replicate 'sex'", "--state 'sex'", "--pool"):
        fails(capsys, [*COMPARE, *RAW, "--out", "out"], choice)
    for number, (options, n_mice) in enumerate(
        [(["--replicate", "sex"], 6), (["--pool"], 3), (["--where", "Sex=f"], 3)]
    ):
        run(*COMPARE, *RAW, *options, out=str(number))
        assert table("population_test", str(number))["n_replicates1"][0] == n_mice


def test_mice_numbered_again_in_each_group_get_the_right_remedy():
    study(rows=[row | {"mouse": row["mouse"][1]} for row in ROWS if row["mouse"][1] < "4"])
    report = run(*COMPARE, *RAW)
    assert "<h1>This design cannot show a difference." in report
    assert "use --unpaired" in report
    assert "<h1>“infected” differs from “mock”" in run(*COMPARE, *RAW, "--unpaired", "--overwrite")


def test_trends_covariates_and_channel_choices_reach_the_test():
    def add_dose(number, events):
        events["CD19"] *= 1.6 ** (number % 4)

    study(add_dose, [row | {"dose": at % 4 / 2, "age": 8 + at % 3} for at, row in enumerate(ROWS)])
    design = ["--group", "dose", "--replicate", "mouse", "--trend", "--covariate", "condition,Age", "--no-map"]
    report = run("compare", "sheet.csv", *design, *RAW, "--cofactor", "CD3=500", "--without", "CD45")
    assert "CD19 rises with dose" in report.split("</h1>")[0]
    assert table("channels_used").query("kept").set_index("channel")["cofactor"].to_dict() == {
        "CD3": 500,
        "CD19": 150,
        "CD69": 150,
    }
    assert "'condition' (as categories) and 'age' (as a number)" in report


def test_a_day_effect_in_unlabelled_files():
    def drift(number, events):
        events["CD45"] *= 5 ** (number % 2)

    study(drift, [row | {"day": at % 2, "cage": at // 2 % 2} for at, row in enumerate(ROWS)])
    for batch, (low, high) in {"day": (0, 0.2), "cage": (0.85, 1)}.items():
        run("mixing", "sheet.csv", "--batch", batch, "--where", "condition=mock", *RAW, out=batch)
        assert low <= table("mixing_states", batch)["mixing"][0] <= high


@pytest.mark.parametrize(
    ("folder", "column", "n_channels"),
    [
        ("krieg_fcs", "part1", 25),
        ("cytonorm_fcs", "part2", 37),
        ("spectre_cns_csv", None, 9),
        ("spectre_bm_channel_csv", None, 12),
    ],
)
def test_real_folders_go_from_check_to_a_report(shared, folder, column, n_channels, capsys):
    run("check", shared / "data" / "files" / folder, out="checked")
    sheet = pd.read_csv("checked/samples.csv")
    sheet["group"] = sheet[column] if column else sheet["sample"].str.contains("Mock")
    sheet.to_csv("checked/samples.csv", index=False)
    assert main([*next_command(capsys), "--cells", "100"]) == 0
    assert table("channels_used", "results")["kept"].sum() == n_channels
    assert table("samples_used", "results")["n_cells_used"].max() == 100
    cells = table("cross_entropy_cells", "results")
    assert cells["sample"].nunique() == len(sheet)
    if folder == "krieg_fcs":
        assert 30 < 5 * np.sinh(cells["89Y_CD45"].median()) < 300
