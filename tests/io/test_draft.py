from pathlib import Path

import pytest

from sc_mixtest import MixtestWarning
from sc_mixtest.io import draft_sheet, read_samples

EXPORT = b"CD4,CD8\n1,2\n"


def folder_of(files):
    for name, content in files.items():
        Path("study", name).parent.mkdir(parents=True, exist_ok=True)
        Path("study", name).write_bytes(content)
    return "study"


def test_tubes_are_found_and_other_files_are_not(fcs):
    tube = fcs([[1, 2]], ["CD4", "CD8"])
    tubes = {
        "a.FCS": tube,
        "b.LMD": tube,
        "c.001": tube,
        "c.002": tube,
        "d2.csv": EXPORT,
        "d10.txt": b"CD4\tCD8\n1\t2\n",
    }
    others = {
        "._a.FCS": b"junk",
        ".trash/e.fcs": tube,
        "samples.csv": b"File,group\na.FCS,1\n",
        "overlap_test.csv": b"group1,group2,pvalue\na,b,0.1\n",
        "results/report.html": b"",
        "results/cells.csv": EXPORT,
        "plot.png": b"\x89PNG",
        "notes.txt": b"Stained on Monday.\nRan on Tuesday.\n",
    }
    with pytest.warns(MixtestWarning, match=r"are not listed: notes\.txt\.$"):
        sheet = draft_sheet(folder_of(tubes | others))
    assert sheet["file"].tolist() == list(tubes)
    assert sheet["sample"].tolist() == ["a", "b", "c.001", "c.002", "d2", "d10"]
    assert sheet["group"].isna().all()
    sheet.to_csv("study/samples.csv", index=False)
    for source in (sheet, "study/samples.csv"):
        assert read_samples(source, cofactor=None).X.tolist() == [[1, 2]] * 6


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        (["CNS_Mock_05", "CNS_WNV_D7_03"], [["Mock", "WNV_D7"], ["05", "03"]]),
        (["KO/tube 1", "KO/tube 2", "WT/tube 1"], [["KO", "KO", "WT"], ["1", "2", "1"]]),
        (["p_HD3", "p_HD4", "p_R3"], [["HD", "HD", "R"], ["HD3", "HD4", "R3"]]),
        (["BM_Mock 1 CD45+_SCA1+", "BM_WNV D1 1 CD45+_SCA1-"], [["Mock", "WNV D1"], ["SCA1+", "SCA1-"]]),
        (["ko-1", "wt-2"], [["ko", "wt"], ["1", "2"]]),
        (["alpha", "beta two"], []),
    ],
)
def test_names_are_split_where_they_vary(names, parts):
    sheet = draft_sheet(folder_of({f"{name}.csv": EXPORT for name in names}))
    assert sheet["sample"].tolist() == names
    assert sheet.iloc[:, 2:-1].to_dict("list") == {f"part{i + 1}": part for i, part in enumerate(parts)}


def test_a_folder_without_tubes():
    with pytest.raises(FileNotFoundError, match="no folder"):
        draft_sheet("absent")
    with pytest.raises(FileNotFoundError, match="holds no FCS files"):
        draft_sheet(folder_of({"plot.png": b""}))
