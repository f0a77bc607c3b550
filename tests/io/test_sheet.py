from datetime import datetime
from pathlib import Path, PureWindowsPath
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest

from sc_mixtest.io import _sheet, read_samples, read_sheet

CLEAN = "file,mouse,condition\na.csv,01,wild type\nb.csv,NA,Müller\n"


@pytest.fixture(autouse=True)
def _files(_in_empty_folder):
    Path("day2").mkdir()
    for file in ("a.csv", "b.csv", "day2/a.csv"):
        Path(file).write_text("CD4\n1\n2\n")


def sheet(text, name="sheet.csv"):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_sheet(name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("wild type", "wild\xa0 type "),
        CLEAN.replace("file,mouse", "File,MOUSE"),
        CLEAN.replace("\n", ",,\n,,\n\n"),
        CLEAN.replace("ü", "u\u0308"),
        'Mice, 5" cages,\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"","file","mouse","condition"\n"1","a.csv","01","wild type"\n"2","b.csv","NA","Müller"',
    ],
)
def test_ways_of_saving_give_one_result(text):
    assert sheet(text).to_dict("list") == {
        "file": [str(Path.cwd() / "a.csv"), str(Path.cwd() / "b.csv")],
        "sample": ["a", "b"],
        "mouse": ["01", "NA"],
        "condition": ["wild type", "Müller"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no 'file' column"),
        ("name,mouse\na.csv,1\n", "no 'file' column"),
        ("file,mouse\n", "lists no files"),
        ("file,mouse,Mouse\na.csv,1,2\n", "2 columns called 'mouse'"),
        ("file,event\na.csv,1\n", "'event'"),
        ("file,,mouse\na.csv,x,1\n", "column 2 has labels but no header"),
        ("file,mouse\na.csv,1\n\nb.csv\n", "line 4: 1 cells under 2 headers"),
        ("file,dose\na.csv,1,5\n", "line 2: 3 cells under 2 headers"),
        ('file,mouse\na.csv,"1\nb.csv,2\n', "line 2: cannot split"),
        ('file,mouse\na.csv,"\nb.csv,"\n', "line 2: a quoted cell runs into"),
        ("file,mouse\n,1\n", "line 2: the 'file' cell is blank"),
        ("file,sample\na.csv,x\nday2/../a.csv,y\n", "line 3: .* already listed on line 2"),
        ("file\na.csv\nday2/a.csv\n", "line 2 and line 3 would both be the sample 'a'"),
        ("file,sample\na.csv,\nb.csv,a\n", "would both be the sample 'a'"),
        (CLEAN.encode("cp1252"), "not UTF-8 text. Save it as"),
        (CLEAN.encode("utf-16"), "not UTF-8 text. Save it as"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(ValueError, match=rf"^sheet\.csv.*{message}"):
        sheet(text)


def test_missing_files():
    with pytest.raises(FileNotFoundError, match=r"line 3: there is no file 'c\.csv'"):
        sheet("file\na.csv\nc.csv\n")
    with pytest.raises(FileNotFoundError, match="no sample sheet"):
        read_sheet("absent.csv")


def test_limit_on_files(monkeypatch):
    monkeypatch.setattr(_sheet, "MAX_FILES", 1)
    with pytest.raises(ValueError, match="over the limit"):
        sheet(CLEAN)


def test_checked_sheet_reads_from_anywhere_under_its_own_names(monkeypatch, tmp_path):
    checked = sheet("file,sample,dose mg/kg\n..\\b.csv,x,\na.csv,x ,5\n", "day2/sheet.csv")
    monkeypatch.chdir(tmp_path.parent)
    pd.testing.assert_frame_equal(read_sheet(checked), checked)
    obs = read_samples(checked, cofactor=None).obs
    assert obs["file"].tolist() == ["../b.csv", "../b.csv", "a.csv", "a.csv"]
    assert obs["sample"].tolist() == ["x"] * 4
    assert obs["dose mg_kg"].isna().tolist() == [True, True, False, False]


def test_absolute_paths_are_shortened(monkeypatch, tmp_path_factory):
    files = [Path(file).absolute() for file in ("a.csv", "day2/a.csv")]
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    adata = read_samples(pd.DataFrame({"file": files, "sample": ["x", "y"]}), cofactor=None)
    assert adata.obs["file"].cat.categories.tolist() == ["a.csv", "day2/a.csv"]


def test_frame_keeps_its_headers_and_is_not_changed():
    frame = pd.DataFrame({"File": ["a.csv", "b.csv"], "Day": [7, None]}, index=pd.Index(["x", "y"], name="sample"))
    before = frame.copy()
    checked = read_sheet(frame)
    assert checked.drop(columns="file").fillna("-").to_dict("list") == {"sample": ["x", "y"], "Day": ["7", "-"]}
    pd.testing.assert_frame_equal(frame, before)


def test_workbook_is_read_as_it_looks():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    worksheet = workbook.create_sheet("Mice")
    day = datetime(2024, 3, 1)
    for row in [["Title"], [], ["File", "Mouse", "Group", "Day"], ["a.csv", 1, "KO", day], ["b.csv", "NA", None, 0.1]]:
        worksheet.append(row)
    worksheet["B4"].number_format = "00"
    worksheet["D5"].number_format = "0%"
    worksheet.merge_cells("C4:C5")
    workbook.save("sheet.xlsx")
    assert read_sheet("sheet.xlsx").iloc[:, 2:].to_dict("list") == {
        "mouse": ["01", "NA"],
        "group": ["KO", "KO"],
        "day": ["2024-03-01", "10%"],
    }

    workbook.copy_worksheet(worksheet)
    workbook.save("sheet.xlsx")
    with pytest.raises(ValueError, match="'Mice' and 'Mice Copy'"):
        read_sheet("sheet.xlsx")
    with pytest.raises(ValueError, match="not a readable workbook"):
        sheet(CLEAN, "sheet.xlsx")


def test_files_on_two_drives_keep_their_whole_paths():
    paths = [PureWindowsPath(path) for path in ("C:/study/1/a.fcs", "C:/study/2/a.fcs", "D:/study/a.fcs")]
    assert _sheet.without_shared_folders(paths[:2]) == ["1/a.fcs", "2/a.fcs"]
    assert _sheet.without_shared_folders(paths[1:]) == ["C:/study/2/a.fcs", "D:/study/a.fcs"]


def test_a_vast_merged_range_is_refused_before_it_is_expanded():
    workbook = openpyxl.Workbook()
    for row in (["file"], ["a.csv"]):
        workbook.active.append(row)
    workbook.active.merge_cells("D1:E2")
    workbook.save("small.xlsx")
    with ZipFile("small.xlsx") as small, ZipFile("sheet.xlsx", "w") as vast:
        for name in small.namelist():
            vast.writestr(name, small.read(name).replace(b"D1:E2", b"D1:Z1048576"))
    assert read_sheet("small.xlsx")["sample"].tolist() == ["a"]
    with pytest.raises(ValueError, match="merges over 100,000 cells, as in D1:Z1048576"):
        read_sheet("sheet.xlsx")
