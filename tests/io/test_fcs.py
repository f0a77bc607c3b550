import flowio
import numpy as np
import pytest

VALUES = [[1, 2, 3], [40, 50, 60]]
CHANNELS = ["FITC-A:CD4", "PE-A:CD8", "APC-A"]
# FITC leaks half into PE, and PE a tenth into FITC. The file lists them in the other order.
SPILL = "2,PE-A,FITC-A,1,0.1,0.5,1"
TRUE = [[100, 0, 7], [0, 100, 8], [10, 20, 9]]
OBSERVED = [[100, 50, 7], [10, 100, 8], [12, 25, 9]]


@pytest.mark.filterwarnings("error:FCS file")
@pytest.mark.parametrize("overshoot", [0, 1])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", "<u1", ">u2", "<u4"])
def test_storage_types_and_the_offset_that_is_off_by_one(read, fcs, dtype, overshoot):
    adata = read(fcs(VALUES, CHANNELS, dtype=dtype, overshoot=overshoot))
    assert adata.X.tolist() == VALUES
    assert adata.var_names.tolist() == ["CD4", "CD8", "APC-A"]


def test_gain_log_and_time_are_scaled_as_flowio_does(read, fcs):
    content = fcs([[64, 10, 100], [128, 20, 200]], ["A", "B", "Time"], dtype="<u2", P1E="4,0", P2G=4, TIMESTEP=0.5)
    adata = read(content, channels=["A", "B", "Time"])
    np.testing.assert_allclose(adata.X, [[10, 2.5, 50], [100, 5, 100]], rtol=1e-6)
    np.testing.assert_allclose(adata.X, flowio.FlowData("a.fcs").as_array(), rtol=1e-6)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"TOT": 3}, r"\$TOT says 3 events, but it holds 2"),
        ({"TOT": 1}, r"\$TOT says 1 events, but it holds 2"),
        ({"PAR": 2, "TOT": 3}, r"\$PAR says 2"),
        ({"BYTEORD": "3,4,1,2"}, "byte order"),
        ({"NEXTDATA": 5000}, "several data sets"),
        ({"P1DATATYPE": "I"}, "different data types"),
        ({"COM": "", "P1G": 2}, r"before \$P1G has no value"),
    ],
)
def test_inconsistent_files_are_refused(read, fcs, keywords, message):
    with pytest.raises(ValueError, match=rf"^a\.fcs.*{message}"):
        read(fcs(VALUES, CHANNELS, **keywords))


@pytest.mark.parametrize("length", [3, 30, 100, 2048, -12, -1])
def test_truncated_files_are_refused(read, fcs, length):
    with pytest.raises(ValueError, match=r"^a\.fcs is cut short"):
        read(fcs(VALUES, CHANNELS)[:length])


def test_no_events_and_missing_values(read, fcs):
    with pytest.raises(ValueError, match=r"^a\.fcs has no events"):
        read(fcs([], CHANNELS))
    with pytest.raises(ValueError, match=r"^a\.fcs, event 1: 'CD8' is 'nan'"):
        read(fcs([[1, 2, 3], [4, np.nan, 6]], CHANNELS))


@pytest.mark.parametrize("keyword", ["SPILL", "SPILLOVER"])
def test_compensation_must_be_decided(read, fcs, keyword):
    content = fcs(OBSERVED, CHANNELS, **{keyword: SPILL})
    with pytest.raises(ValueError, match=r"a\.fcs .* 'CD4' and 'CD8'.*`compensate=True`.*`compensate=False`"):
        read(content)
    assert read(content, compensate=False).X.tolist() == OBSERVED
    adata = read(content, compensate=True, cofactor=5)
    np.testing.assert_allclose(adata.X, np.arcsinh(np.divide(TRUE, 5)), atol=1e-6)
    assert adata.uns["read_samples"]["files"]["compensated"].tolist() == [True]


def test_compensation_uses_channels_that_are_left_out(read, fcs):
    adata = read(fcs(OBSERVED, CHANNELS, SPILL=SPILL), compensate=True, channels=["APC-A", "CD8"])
    np.testing.assert_allclose(adata.X, np.array(TRUE)[:, [2, 1]], atol=1e-5)


@pytest.mark.parametrize("compensate", [None, True])
@pytest.mark.parametrize(
    ("names", "spill"),
    [
        (CHANNELS, "2,FITC-A,PE-A,1,0,0,1"),
        (CHANNELS, "2,FITC-A,PE-A,1,0.5,0,1"),
        (["Comp-FITC-A:CD4", "Comp-PE-A:CD8", "APC-A"], SPILL),
    ],
)
def test_matrix_that_changes_nothing_needs_no_decision(read, fcs, names, spill, compensate):
    adata = read(fcs(VALUES, names, SPILL=spill), channels=["CD4"], compensate=compensate)
    assert adata.X.tolist() == [[1], [40]]
    assert not adata.uns["read_samples"]["files"]["compensated"].any()


@pytest.mark.parametrize(
    "spill", ["2,FITC-A,PE-A,1,1,1,1", "2,FITC-A,BV-A,1,0.5,0,1", "2,FITC-A,PE-A,1,0.5", "2,FITC-A,PE-A,100,5,0,100"]
)
def test_unusable_matrix(read, fcs, spill):
    content = fcs(VALUES, CHANNELS, SPILL=spill)
    with pytest.raises(ValueError, match=r"cannot be applied.*`compensate=False`"):
        read(content, compensate=True)
    assert read(content, compensate=False).X.tolist() == VALUES


def test_compensation_without_a_matrix(read, fcs):
    for content in (fcs(VALUES, CHANNELS), "CD4\n1\n"):
        with pytest.raises(ValueError, match="no spillover matrix for `compensate=True`"):
            read(content, compensate=True)
