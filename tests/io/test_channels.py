import pytest

LEFT_OUT = {
    "unnamed column": [""],
    "time": ["Time", "HDR-T", "TLSW"],
    "event counter": ["Event #", "Unnamed: 0", "...1", "Cell_ID", "Sort Index"],
    "scatter": ["FSC-A", "SSC-B-H", "VSSC1-A", "Violet SSC-A", "FS INT", "FSC-H :: size"],
    "map coordinate": ["tSNE1", "t-SNE 2", "FItSNE_X", "UMAP_1", "tSNE_of_Concat_P_30_1", "optsne_2"],
    "sample or cluster label": ["SampleID", "File Number", "FlowSOM_metacluster", "Batch"],
    "acquisition parameter": ["Event_length", "Center", "Offset", "Width", "Residual", "beadDist"],
    "sample barcode": ["102Pd_BC1"],
}
MARKERS = ["TIM-3", "SSEA-4", "Id2", "PC5", "PC7 :: CD4", "Clusterin", "PD-1", "Sca-1", "FSP1", "PCNA", "DC-SIGN", "S6"]


def test_only_markers_are_kept_by_default(read):
    others = [(name, reason) for reason, names in LEFT_OUT.items() for name in names]
    header = [name for name, _ in others] + MARKERS
    adata = read(",".join(header) + ",Tissue\n" + "1," * len(header) + "spleen\n", cofactor=5)
    table = adata.uns["read_samples"]["channels"]
    assert adata.var_names.tolist() == table["channel"][table["kept"]].tolist() == [m.split()[-1] for m in MARKERS]
    assert table["reason"][~table["kept"]].tolist() == [reason for _, reason in others] + ["holds no numbers"]
    assert table["cofactor"].notna().tolist() == table["kept"].tolist()


def test_channels_are_matched_by_name_across_formats(read, fcs):
    adata = read("CD4,CD8\n1,2\n", "Time,CD8,CD4\n9,4,3\n", fcs([[6, 5]], ["PE-A:CD8", "APC-A:CD4"]))
    assert adata.X.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_asking_sets_the_channels_and_their_order(read):
    adata = read("Time,PE-A :: CD4,CD8\n1,2,3\n", channels=["PE-A", "Time"])
    assert adata.to_df().to_dict("list") == {"PE-A": [2], "Time": [1]}
    assert adata.uns["read_samples"]["channels"]["reason"].tolist() == ["", "", "not asked for"]


def test_marker_used_twice_is_chosen_by_detector(read):
    text = "PE-A :: CD4,PE-H :: CD4,CD8\n1,2,3\n"
    with pytest.raises(ValueError, match=r"a\.csv has 2 channels called 'CD4'.*'PE-A' and 'PE-H'"):
        read(text)
    assert read(text, channels=["PE-H", "PE-A :: CD4", "CD8"]).X.tolist() == [[2, 1, 3]]


def test_marker_that_moves_between_detectors_is_followed(read, caplog):
    adata = read("PE-A :: CD4,APC-A :: CD8\n1,2\n", "PE-A :: CD8,APC-A :: CD4\n4,3\n")
    assert adata.X.tolist() == [[1, 2], [3, 4]]
    assert adata.uns["read_samples"]["channels"]["detector"].tolist() == ["PE-A, APC-A", "APC-A, PE-A"]
    assert "'CD4' is not measured alike" in caplog.text


@pytest.mark.parametrize(
    ("files", "channels", "message"),
    [
        (["CD4,CD8\n1,2\n", "CD4\n1\n"], None, "b.csv has no channel 'CD8'"),
        (["CD4\n1\n", "CD4,CD8\n1,2\n"], None, "b.csv has 'CD8', for which a.csv has no values"),
        (["CD4,CD8\n1,\n", "CD4,CD8\n1,2\n"], None, "b.csv has 'CD8', for which a.csv has no values"),
        (["CD4,CD8\n1,2\n", "CD4,CD8\n1,\n"], None, "b.csv, line 2: 'CD8' is empty"),
        (["CD4,CD4\n1,2\n"], None, "a.csv has 2 channels called 'CD4'"),
        (["Time,FSC-A\n1,2\n"], None, "a.csv has no marker channels"),
        (["B220,CD8a\n1,2\n"], ["cd8"], "no channel 'cd8'; it has 'CD8a'"),
        (["PE-A :: CD4\n1\n"], ["CD4", "PE-A"], "are one channel"),
        (["CD4\n1\n"], ["CD4", "CD4"], "each once"),
        (["CD4\n1\n"], [], "one or more"),
    ],
)
def test_mistakes_are_named(read, files, channels, message):
    with pytest.raises(ValueError, match=message):
        read(*files, channels=channels)
