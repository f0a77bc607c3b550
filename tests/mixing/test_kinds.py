"""What is said about a mixing result: when fresh, saved, subset, or stored in format 1."""

import gzip
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from helpers import blobs, refused, round_trip, words

import sc_mixtest as smt
from sc_mixtest._messages import spelled_as
from sc_mixtest.get._kinds import describe

KEYS = ["mixing", "unrestricted_mixing", "mixing_sensitivity", "integrations"]


def scored(adata):
    adata.obsm["X_umap"] = adata.obsm["X_pca"][:, :2]
    smt.tl.within_state_mixing(adata, use_rep="X_pca")
    smt.tl.unrestricted_mixing(adata, use_rep="X_pca")
    smt.tl.mixing_sensitivity(adata, use_rep="X_pca")
    smt.tl.compare_integrations(adata, ["X_pca", "X_umap"], per_cell=True)
    return adata


@pytest.fixture(scope="module")
def adata():
    return scored(smt.datasets.simulated_batches())


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    path = tmp_path_factory.mktemp("old") / "a.h5ad"
    path.write_bytes(gzip.decompress((Path(__file__).parents[1] / "data/format_1.h5ad.gz").read_bytes()))
    return ad.read_h5ad(path)


def everything(adata, key, *, draw=False):
    kind = describe(adata, key)
    for figure in kind.figures() if draw else ():
        assert words(getattr(smt.pl, figure.plot)(adata, **figure.options))
    return {
        "text": [*kind.verdict(), *kind.alerts(), *kind.cautions(), *kind.left_out(), *kind.methods()],
        "shown": {caption: table.to_csv() for caption, table in kind.shown().items()},
        "terms": kind.glossary(),
        "figures": [figure.name for figure in kind.figures()],
        "tables": {name: table.to_csv() for name, table in kind.tables().items()},
    }


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore:Writing zarr v2", "ignore:Consolidated metadata")
def test_saving_changes_nothing(adata, kind, tmp_path):
    loaded = round_trip(adata.copy(), tmp_path, kind)
    for key in KEYS:
        assert everything(loaded, key) == everything(adata, key)


@pytest.mark.parametrize("key", ["mixing", "unrestricted_mixing", "integrations"])
def test_files_keep_their_names_and_a_subset_leaves_out_the_cells(adata, key):
    whole, part = everything(adata, key, draw=key == "mixing"), everything(adata[:900].copy(), key)
    for name in ("mixing_states", "mixing_batches", "mixing_summary"):
        assert whole["tables"][name].startswith(",use_rep,")
    assert whole["tables"]["mixing_cells"].startswith(",cell_id,batch,")
    assert set(whole["tables"]) - set(part["tables"]) == {"mixing_cells"}
    needs_cells = set() if key == "integrations" else {"mixing_map", "mixing_distribution"}
    assert set(whole["figures"]) - set(part["figures"]) == needs_cells


@pytest.mark.parametrize("key", KEYS)
def test_each_verdict_names_the_representation(adata, key):
    assert "X_pca" in smt.get.verdict(adata, key)[0]


@pytest.mark.filterwarnings("ignore:No state has")
def test_nothing_to_assess():
    adata = scored(blobs(n_batches=1))
    for key in KEYS:
        assert "can" in everything(adata, key, draw=True)["text"][0]
        assert "nan" not in " ".join(smt.get.verdict(adata, key)).split()


def test_unrestricted_mixing_says_what_it_cannot_show_in_the_callers_words(adata):
    with spelled_as({"state_key": "--state"}):
        text = " ".join(smt.get.verdict(adata, "unrestricted_mixing"))
    for part in ("not fully mixed over all cells", "but not why they differ", "as --state"):
        assert part in text


def test_methods_are_true_of_what_was_stored():
    adata = smt.datasets.simulated_batches()
    with pytest.warns(UserWarning, match="n_pcs=2 is ignored"):
        smt.tl.compare_integrations(adata, ["X", "X_pca"], n_pcs=2)
    adata.uns["integrations"]["params"]["thresholds"] |= {"tie": 0.07, "lost_share": 0.4}
    text = smt.get.methods(adata, "integrations")
    for part in ("in the 10 measured variables and the first 2 dimensions of X_pca", "under 0.07", "more than 40%"):
        assert part in text


@pytest.mark.parametrize("key", KEYS)
def test_format_1_keeps_its_values_and_its_methods_and_blames_nobody(old, key):
    said = " ".join(everything(old, key, draw=True)["text"])
    assert "Pearson's statistic of the batches among neighbours, with its sampling noise removed" in said
    assert "stored by sc-mixtest 0.1.0" in said
    for absent in ("reach", "apart from the other", "stands out", "baseline"):
        assert absent not in said
    saved = next(iter(describe(old, key).tables().values()))
    np.testing.assert_array_equal(saved["mixing"], old.uns[key]["state"]["mixing"])


def test_format_1_has_no_reach_or_overlap(old):
    refused(old, lambda: smt.get.mixing(old, "pair"), ValueError, "Run smt.tl.within_state_mixing again")
    refused(old, lambda: smt.pl.mixing_map(old, "map"), ValueError, "did not measure the reach")
