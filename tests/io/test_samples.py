import tracemalloc
from pathlib import Path

import anndata as ad
import flowio
import numpy as np
import pandas as pd
import pytest

from sc_mixtest import MixtestWarning
from sc_mixtest.io import _samples, read_samples

TEXT = "CD4,Time,CD8\n5,1,-150\n0,2,300\n"


def counting(start, stop):
    return "CD4\n" + "".join(f"{i}\n" for i in range(start, stop))


@pytest.mark.parametrize(
    ("options", "scaled"),
    [
        ({"cofactor": 5}, [[1, -30], [0, 60]]),
        ({"cofactor": {"CD8": 150, "CD4": 5, "CD3": 1}}, [[1, -1], [0, 2]]),
        ({"cofactor": {"*": 150, "CD4": 5}}, [[1, -1], [0, 2]]),
        ({"cofactor": np.array([150, 5]), "channels": ["CD8", "CD4"]}, [[-1, 1], [2, 0]]),
    ],
)
def test_transform(read, options, scaled):
    adata = read(TEXT, **options)
    assert adata.X.dtype == np.float32
    np.testing.assert_allclose(adata.X, np.arcsinh(scaled), rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"cofactor": bad}, "cofactor must be a positive number") for bad in (0, -5, np.nan, np.inf, "5", True)),
        ({"cofactor": {"CD4": 5}}, "cofactor has no value for 'CD8'"),
        ({"cofactor": [5, 5]}, "cofactor has 2 values but channels names 0"),
        ({"cofactor": {"*": 5, "cd4": 2}}, "cofactor names 'cd4', which is not a channel. Did you mean 'CD4'"),
        ({"without": "CD44"}, "without names 'CD44', which is not a channel"),
        ({"without": "CD4", "channels": ["CD4", "CD8"]}, "'CD4' is in both channels and without"),
        ({"gate": "CD4=5"}, "gate='CD4=5' is not a gate"),
        ({"gate": "CD4>1,000"}, "is not a gate"),
        ({"gate": "CD3>5"}, "a.csv has no channel 'CD3'"),
        ({"gate": ["CD4>1", "CD8>0"]}, "No event is left after gate='CD8>0'"),
        ({"where": {"sample": "b"}}, "where asks for 'b', but no sample is that"),
        ({"rng": -1}, "rng=-1"),
        ({"n_cells": 0}, "n_cells=.* whole number"),
        ({"n_cells": 1.5}, "n_cells=.* whole number"),
        ({"compensate": "no"}, "compensate=False"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(TEXT, **options)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_VALUES"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(_samples, limit, 3)
    with pytest.raises(ValueError, match=r"^a\.csv (is over the limit|takes the data past)"):
        read(TEXT)


def test_subsample_is_seeded_and_traceable(read):
    files = counting(0, 100), counting(0, 4)
    adata = read(*files, n_cells=10)
    assert adata.uns["read_samples"]["files"][["n_events", "n_kept"]].to_numpy().tolist() == [[100, 10], [4, 4]]
    assert adata.X[:, 0].tolist() == adata.obs["event"].tolist()
    assert adata.obs["event"].iloc[:10].is_monotonic_increasing
    assert adata.obs_names[-1] == "1-003"
    assert read(*files)[adata.obs_names].X.tolist() == adata.X.tolist()
    assert read(*files, n_cells=10).X.tolist() == adata.X.tolist() != read(*files, n_cells=10, rng=1).X.tolist()


def test_subsample_is_uniform_over_the_files_of_a_sample():
    Path("a.csv").write_text(counting(0, 9000))
    Path("b.csv").write_text(counting(9000, 10_000))
    adata = read_samples(pd.DataFrame({"file": ["a.csv", "b.csv"], "sample": "x"}), cofactor=None, n_cells=2000)
    assert len(np.unique(adata.X)) == adata.n_obs == 2000
    np.testing.assert_allclose(np.bincount(adata.X[:, 0].astype(int) // 1000), 200, atol=50)
    np.testing.assert_array_equal(adata.X[:, 0], adata.obs["event"] + 9000 * (adata.obs["file"] == "b.csv"))


def test_gates_come_before_the_subsample_and_are_counted(read):
    files = ["CD4,FSC-A,DNA1\n" + "".join(f"{i},{i % 2},{-i}\n" for i in range(n)) for n in (100, 12, 5)]
    with pytest.warns(MixtestWarning, match="The gates leave no events of c,"):
        adata = read(*files, cofactor=2, gate=["FSC-A >= 1", "DNA1<-5e0"], n_cells=10)
    record, events = adata.uns["read_samples"], adata.obs["event"]
    assert record["files"][["n_events", "n_gated", "n_kept"]].to_numpy().tolist() == [
        [100, 47, 10],
        [12, 3, 3],
        [5, 0, 0],
    ]
    assert record["gates"][["n_before", "n_after"]].to_numpy().tolist() == [[117, 58], [58, 50]]
    assert ((events % 2 == 1) & (events > 5)).all()
    assert adata.obs["sample"].cat.categories.tolist() == ["a", "b"]
    np.testing.assert_allclose(adata.X[:, 0], np.arcsinh(events / 2), rtol=1e-6)
    np.testing.assert_allclose(adata.obsm["quality"]["DNA1"], -adata.X[:, 0], rtol=1e-6)


def test_where_reads_only_some_files():
    for file, text in {"a.csv": "CD4\n1\n", "b.csv": "broken", "c.csv": "CD4\n3\n"}.items():
        Path(file).write_text(text)
    sheet = pd.DataFrame({"file": ["a.csv", "b.csv", "c.csv"], "Day": [1, 2, 3], "organ": "lung"})
    adata = read_samples(sheet, cofactor=None, where={"DAY": [1, "3"], "organ": "lung"})
    assert adata.X.tolist() == [[1], [3]]
    assert adata.uns["read_samples"]["params"]["labels"] == ["Day", "organ"]
    with pytest.raises(KeyError, match="Did you mean 'organ'"):
        read_samples(sheet, cofactor=None, where={"organs": "lung"})
    with pytest.raises(ValueError, match="nothing where Day is 1 and sample is c"):
        read_samples(sheet, cofactor=None, where={"day": 1, "sample": "c"})


def test_memory_follows_the_subsample(read, fcs):
    content = fcs(np.ones((50_000, 10)), [f"CD{i}" for i in range(10)])
    read(content)
    tracemalloc.start()
    read(*[content] * 8, n_cells=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * len(content)


@pytest.mark.parametrize("cofactor", [None, 5, {"CD4/8": 5}])
@pytest.mark.parametrize("store", ["h5ad", "zarr"])
def test_result_survives_storage(store, cofactor):
    for file in ("a.csv", "b.csv"):
        Path(file).write_text("Time,CD4/8,Live/Dead\n1,2,3\n")
    Path("sheet.csv").write_text("file,mouse,mg/kg,notes,_index,.,zarr.json\nb.csv,01,,,a,b,c\na.csv,NA,5,,d,e,f\n")
    adata = read_samples("sheet.csv", cofactor=cofactor)
    assert adata.obs["sample"].cat.categories.tolist() == ["b", "a"]
    getattr(adata, f"write_{store}")(f"saved.{store}")
    saved = getattr(ad, f"read_{store}")(f"saved.{store}")
    assert saved.obs["_index_"].tolist() == ["a", "d"]
    assert saved.obsm["quality"].to_csv() == adata.obsm["quality"].to_csv()
    record, saved_record = adata.uns["read_samples"], saved.uns["read_samples"]
    np.testing.assert_equal(saved_record["params"], record["params"])
    for before, after in [(adata.obs, saved.obs), *((record[key], saved_record[key]) for key in ("channels", "files"))]:
        assert after.to_csv() == before.to_csv()


@pytest.mark.filterwarnings("ignore:FCS file", "ignore::sc_mixtest.MixtestWarning")
@pytest.mark.parametrize(
    ("folder", "shape"),
    [
        ("cytonorm_fcs", (6000, 37)),
        ("flowkit_spillover_fcs", (10_703, 6)),
        ("krieg_fcs", (10_760, 25)),
        ("spectre_bm_channel_csv", (2379, 12)),
        ("spectre_cns_csv", (26_349, 9)),
    ],
)
def test_real_files_match_the_bare_readers(shared, folder, shape):
    def bare(path):
        if path.suffix == ".csv":
            return pd.read_csv(path)
        fcs = flowio.FlowData(path, ignore_offset_error=True)
        names = [marker or detector for marker, detector in zip(fcs.pns_labels, fcs.pnn_labels, strict=True)]
        return pd.DataFrame(fcs.as_array(preprocess=False), columns=names)

    paths = sorted((shared / "data" / "files" / folder).iterdir())
    adata = read_samples(pd.DataFrame({"file": paths}), cofactor=5)
    assert adata.shape == shape
    np.testing.assert_allclose(adata.X, np.arcsinh(pd.concat(map(bare, paths))[adata.var_names] / 5), rtol=1e-6)
