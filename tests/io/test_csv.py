import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sc_mixtest import MixtestError, MixtestWarning

KEYWORDS = "".join(f"$P{i}N,FL{i}\n$P{i}E,0,0\n" for i in range(300)) + "SPILL,2,A,B,1,0,0,1\nCREATOR,Diva,v8\n"
CLEAN = "CD4,CD8,CD3\n1234.5,-0.25,3\n4,5.125,6\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r "),
        CLEAN + "\xa0,\xa0,\xa0\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace("\n", "\n\t\t\n\n").replace("1234", "1 234"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"),
        CLEAN.replace("1234.5", '"1,234.5"').replace("-", "−"),
        CLEAN.replace("1234.5", "1.2345E+03"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        KEYWORDS + "\n" + CLEAN,
        KEYWORDS + "$TOT,2\n" + CLEAN,
        "Tube 3,spleen,mock\n\n" + CLEAN,
        '"Export of tube 3,,\nEvents,2\n\n' + CLEAN,
        'CD4,CD8,CD3\n"1234,5","-0,25",3\n4,"5,125",6\n',
        '"","CD4","CD8","CD3"\n"1",1234.5,-0.25,3\n"2",4,5.125,6\n',
        'CD4,CD8,Note,CD3,Time\n1234.5,-0.25,"a, b",3,\n4,5.125,,6,NA\n',
        "Comp-PE-A :: CD4,APC-A :: CD8,CD3 :: \n1234.5,-0.25,3\n4,5.125,6\n",
    ],
)
def test_ways_of_saving_give_one_result(read, text):
    adata = read(text)
    assert adata.var_names.tolist() == ["CD4", "CD8", "CD3"]
    assert adata.X.tolist() == [[1234.5, -0.25, 3], [4, 5.125, 6]]
    assert adata.obs["event"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("CD4,CD8\n\n", "no events"),
        ("1,2\n3,4\n", "line 1: .* no header"),
        ("CD4,CD8\n1,5,2,5\n3,5,4,5\n", "line 2: 4 values have no header"),
        ("CD4,CD8,Time\n1,2,3\n\n4,5\n6,7,8\n", "line 4: 2 cells where 3"),
        ("CD4,CD8,Time\n1,2,3\n4,5,6,7\n6,7,8\n", "line 3: 4 cells where 3"),
        ("CD4,CD8,Time\n1,2,3\n4,5,6,7\n6,7\n1,2,3\n", "line 3: 4 cells where 3"),
        ("CD4,CD8,Time,\n1,2,3,\n4,6,\n", "line 3: 3 cells where 4"),
        ("CD4,CD8,Time\n1,2,3\n4,5.", "line 3: 2 cells .* cut short"),
        ("CD4,CD8\n1,2\n3,4\0\0\n", "damaged"),
        ('CD4,CD8\n1,2\n3,"4\n5,6\n', "line 3: cannot split"),
        ("Title\nCD4,CD8\n1,2\n\n,\n3,\n", "line 6: 'CD8' is empty"),
        ('"Title\nCD4,CD8\n1,2"\n3,4\n', "line 3: 'CD8' is '2\"'"),
        ("CD4,CD8\nNA,NA\n1,2\n", "line 2: 'CD4' is 'NA'"),
        ("CD4,CD8\n1,2\nNA,4\n", "line 3: 'CD4' is 'NA'"),
        ("CD4,CD8\n1,2\n3,inf\n", "line 3: 'CD8' is 'inf'"),
        ("CD4,CD8\n1,2\n3,1e60\n", "line 3: 'CD8' is '1e60'"),
        ("CD4,CD8\n1,2\nCD4,CD8\n3,4\n", "line 3: 'CD4' is 'CD4'"),
        (",CD4,CD8\n1,1,2\n2,3,4\nTotal,4,6\n", "'Total', which is not an event"),
        ("CD4;CD8\n1,5;2\n3;4.5\n", "line 3: 'CD8' is '4.5'"),
        ("CD4;CD8\n1;2\n3;1.234\n", "line 3: '1.234' may hold a decimal mark or a thousands separator"),
        ('CD4,CD8\n"1,234",2\n', "line 2: '1,234' may hold"),
        ("CD4,TCRß\n1,2\n".encode("cp1252"), "not UTF-8"),
        (",".join(f"g{i}" for i in range(2001)) + "\n", "over the limit"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(ValueError, match=rf"^a\.csv.*{message}"):
        read(text)


def test_late_rows_are_checked_like_early_ones(read):
    # Far enough down that pandas parses them in another chunk, and guesses their type anew.
    start = "CD4;CD8\n" + "1,125;2\n" * 300_000
    assert read(start + "1.000,5;2\n").X[[0, -1], 0].tolist() == [1.125, 1000.5]
    with pytest.raises(ValueError, match="line 300002: 3 cells"):
        read(start + "1,5;2;3\n", n_cells=5)


def test_last_line_without_a_break_is_read_with_a_warning(read):
    with pytest.warns(MixtestWarning, match="a.csv does not end with a line break"):
        assert read(CLEAN.rstrip()).X[-1, -1] == 6


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    values=arrays(np.float32, st.tuples(st.integers(1, 6), st.just(3)), elements=st.floats(-1e7, 1e7, width=32)),
    dialect=st.sampled_from([(",", "."), (",", ","), (";", ","), (";", "."), ("\t", "."), ("\t", ",")]),
    newline=st.sampled_from(["\n", "\r\n"]),
    index=st.booleans(),
)
def test_any_table_comes_back(read, values, dialect, newline, index):
    frame = pd.DataFrame(values, columns=["CD4", "CD8", "CD3"])
    text = frame.to_csv(sep=dialect[0], decimal=dialect[1], lineterminator=newline, index=index, float_format="%.9e")
    np.testing.assert_array_equal(read(text).X, values)


@pytest.mark.filterwarnings("ignore::sc_mixtest.MixtestWarning")
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text(',;\t"\n\r .-e1$x\xa0', max_size=3)), max_size=4))
def test_a_damaged_export_is_read_or_refused_in_one_line(read, edits):
    text = CLEAN
    for place, new in edits:
        text = text[:place] + new + text[place + 1 :]
    try:
        outcome = read(text).X
    except MixtestError as error:
        outcome = str(error)
    assert (
        (outcome.startswith("a.csv") and "\n" not in outcome)
        if isinstance(outcome, str)
        else np.isfinite(outcome).all()
    )
