import numpy as np
import pandas as pd
import pytest

from sc_mixtest import MixtestWarning
from sc_mixtest.io import why_not_marker

LEFT_OUT = {
    "unnamed column": [""],
    "time": ["Time", "HDR-T", "HDR-CE", "Computed Time", "TLSW"],
    "event counter": ["Event #", "Unnamed: 0", "...1", "Cell_ID", "Sort Index", "Orig_Row_Number"],
    "scatter": ["FSC-A", "SSC-B-H", "VSSC1-A", "Violet SSC-A", "FS INT", "FSCArea", "BSC-A", "FSC-H :: size"],
    "map coordinate": ["tSNE1", "t-SNE 2", "FItSNE_X", "UMAP_1", "tSNE_of_Concat_P_30_1", "optsne_2"],
    "sample or cluster label": ["SampleID", "File Number", "FlowSOM_metacluster", "Batch"],
    "acquisition parameter": [
        "Event_length",
        "Center",
        "Offset",
        "Width",
        "Residual",
        "beadDist",
        "DOUBLET",
        "density",
    ],
    "sample barcode": ["102Pd_BC1", "BC2_Pd104", "Pd105Di", "89Y_CD45_barcode"],
    "imaging feature": ["Eccentricity (SSC (Imaging))", "Max Intensity (FITC)", "Aspect Ratio_M01"],
    "sort or plate field": ["DropId", "PlateLocationX", "Tray X"],
    "pulse width": ["VL1-W", "FITC Width"],
    "viability": [
        "Live/Dead",
        "198Pt_Dead",
        "Zombie NIR-A",
        "BV510-A :: L/D",
        "7-AAD",
        "DAPI-A",
        "195Pt",
        "Fixable Aqua",
    ],
    "DNA": ["DNA1", "193Ir_DNA2", "Ir191Di", "Hoechst 33342"],
    "beads": ["140Ce_EQ_Beads", "Ce140Di"],
    "empty": ["empty_I127", "Ba138Di", "Dy161Di :: 161Dy"],
    "autofluorescence": ["AF-A", "Autofluorescence"],
}
MARKERS = ["TIM-3", "SSEA-4", "Id2", "PC5", "PC7 :: CD4", "Clusterin", "PD-1", "Sca-1", "FSP1", "PCNA", "DC-SIGN", "S6"]
MARKERS += [
    "CD25 BC96",
    "DNAM-1",
    "DNA-PK",
    "AF700 CD48",
    "DAPI-A :: CD19",
    "HLA-A",
    "HLA-H",
    "IL-17A",
    "Bcl-w",
    "Cd112",
]
MARKERS += ["PI3K", "LDLR", "89Y_CD45", "GFP-A", "Ly-49H", "I-A/I-E", "H2-Ld", "Gzm-A", "Gzm-H"]


def reasons(adata):
    table = adata.uns["read_samples"]["channels"]
    return dict(table.loc[~table["kept"], ["channel", "reason"]].to_numpy())


def test_only_markers_are_kept_by_default(read):
    others = [(name, reason) for reason, names in LEFT_OUT.items() for name in names]
    header = [name for name, _ in others] + MARKERS
    adata = read(",".join(header) + ",Tissue\n" + "1," * len(header) + "spleen\n", cofactor=5)
    table = adata.uns["read_samples"]["channels"]
    assert (
        adata.var_names.tolist() == table["channel"][table["kept"]].tolist() == [m.split(" :: ")[-1] for m in MARKERS]
    )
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
    text = "PE-A :: CD4,APC-A :: CD4,CD8\n1,2,3\n"
    with pytest.raises(ValueError, match=r"a\.csv has 2 channels called 'CD4'.*'PE-A' and 'APC-A'"):
        read(text)
    assert read(text, channels=["APC-A", "PE-A :: CD4", "CD8"]).X.tolist() == [[2, 1, 3]]


def test_marker_that_moves_between_detectors_is_followed(read):
    with pytest.warns(MixtestWarning, match="is not measured alike"):
        adata = read("PE-A :: CD4,APC-A :: CD8\n1,2\n", "PE-A :: CD8,APC-A :: CD4\n4,3\n")
    assert adata.X.tolist() == [[1, 2], [3, 4]]
    assert adata.uns["read_samples"]["channels"]["detector"].tolist() == ["PE-A, APC-A", "APC-A, PE-A"]
    assert "'CD4' is not measured alike" in adata.uns["read_samples"]["warnings"][0]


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


@pytest.mark.parametrize(
    ("header", "kept"),
    [
        ("PE-A :: CD4,PE-H :: CD4,PE-W :: CD4,APC-H :: CD8,FITC-A :: CD3", [0, 3, 4]),
        ("FL1-H,FL2-H,FL1-A,FL3-H", [0, 1, 3]),
        ("FL1 Lin,FL1 Log,FL2 Lin", [1, 2]),
        ("PE-A :: CD4,Comp-PE-A :: CD4,APC-A :: CD8,Comp-APC-A :: CD8", [1, 3]),
        ("FSC-A,FL1 :: PI", [1]),
        ("Nd142Di,Nd143Di,Nd144Di", [0, 1, 2]),
    ],
)
def test_each_detector_counts_once(read, header, kept):
    assert read(f"{header}\n{','.join(map(str, range(header.count(',') + 1)))}\n").X.tolist() == [kept]


def test_detectors_without_a_marker_are_left_out_aloud(read):
    with pytest.warns(MixtestWarning, match="taken to be empty, and left out: 'BV421-A'"):
        adata = read("PE-A :: CD4,APC-A :: CD8,FITC-A :: CD3,BV421-A\n1,2,3,4\n")
    assert adata.X.tolist() == [[1, 2, 3]]


def test_the_type_of_a_channel_outranks_its_name(read, fcs):
    types = {"P1TYPE": "Index", "P2TYPE": "Side_Scatter", "P3TYPE": "Raw Fluorescence", "P4FEATURE": "Skew"}
    adata = read(fcs([[1, 2, 3, 4, 5]], "ABCDE", P5TYPE="Unmixed Fluorescence", **types))
    assert reasons(adata) == {"A": "event counter", "B": "scatter", "C": "not unmixed", "D": "imaging feature"}
    assert adata.X.tolist() == [[5]]


def test_quality_channels_are_there_to_ask_for_and_to_gate_on(read):
    files = "89Y_CD45,191Ir_DNA1,Live/Dead\n1,2,3\n4,5,6\n", "Live/Dead,89Y_CD45\n9,7\n"
    assert read(*files).obsm["quality"].to_dict("list") == {"Live_Dead": [3, 6, 9]}
    adata = read(files[0], channels=["CD45", "Live/Dead"], gate="DNA1>2")
    assert adata.to_df().to_dict("list") == {"CD45": [4], "Live/Dead": [6]}
    assert (why_not_marker("DNA1"), why_not_marker("PE-W"), why_not_marker("CD4")) == ("DNA", "pulse width", "")


def test_without_drops_a_channel_that_only_some_files_have(read):
    adata = read("CD4,CD8\n1,2\n", "CD3,CD8,CD4\n0,4,3\n", without=["CD3", "CD8"])
    assert adata.X.tolist() == [[1], [3]]
    assert reasons(adata) == {"CD8": "left out on request", "CD3": "left out on request"}


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (lambda n, file, rng: np.arange(n) + 5000 * file, "follows the order of events"),
        (lambda n, file, rng: rng.exponential(1, n).cumsum() % 256, "follows the order of events"),
        (lambda n, file, rng: np.arange(n) * 4 // n, "follows the order of events"),
        (lambda n, file, rng: rng.choice(10**6, n, replace=False), "numbers the events"),
        (lambda n, file, rng: np.full(n, file), "holds one value in a file"),
        (lambda n, file, rng: rng.integers(12, size=n), "holds labels"),
        (lambda n, file, rng: rng.normal(500, 100, n), "on a far larger scale than the markers"),
    ],
)
def test_a_column_of_any_name_is_judged_by_its_values(read, column, reason):
    rng = np.random.default_rng(0)
    frames = [pd.DataFrame(rng.normal(2, 1, (n, 3)), columns=["Foxp3", "Ki67", "Tbet"]) for n in (8, 300, 2500)]
    files = [frame.assign(Zeile=column(len(frame), i, rng)).to_csv(index=False) for i, frame in enumerate(frames)]
    with pytest.warns(MixtestWarning, match="'Zeile' was left out"):
        adata = read(*files)
    assert reasons(adata) == {"Zeile": reason}
    np.testing.assert_allclose(adata.to_df(), pd.concat(frames), rtol=1e-6)
    assert read(*files, channels=["Ki67", "Zeile"]).n_vars == 2


@pytest.mark.parametrize("n_events", [30, 60, 3000])
@pytest.mark.parametrize("whole", [False, True])
def test_awkward_markers_are_not_taken_for_bookkeeping(read, ion_counts, fluorescence, n_events, whole):
    for seed in range(5):
        frame = pd.DataFrame(np.hstack([ion_counts(n_events, 6, seed), fluorescence(n_events, 6, seed)]))
        frame = frame.add_prefix("Protein").assign(Rare=np.eye(n_events)[-1] * 2.5, CD4=np.sort(frame[6]).round(-2))
        assert reasons(read(frame.round(0 if whole else 4).to_csv(index=False), cofactor=5)) == {}


@pytest.mark.parametrize("name", ["Tube Name", "TubeID", "Specimen", "animal_id", "Treatment", "Genotype"])
def test_a_keyword_that_was_exported_as_a_channel_is_a_label(name):
    assert why_not_marker(name) == "sample or cluster label"
