"""A map's input is measured, and its record is held to that."""

import warnings

import anndata as ad
import numpy as np
import pytest
import reference
import scanpy as sc
from helpers import refused
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold._t_sne import _joint_probabilities_nn
from sklearn.neighbors import kneighbors_graph

import sc_mixtest as smt
from sc_mixtest._core.cross_entropy.fit import balance
from sc_mixtest._core.cross_entropy.points import Tsne
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Search

pytestmark = pytest.mark.filterwarnings("error::sc_mixtest.MixtestWarning")

N_CELLS, TRUE_PCS = 1100, 12


def pca_like(n_cells=N_CELLS, seed=0):
    """Simulate 30 PCs of unequal clusters, and another embedding that shares the clusters and half of the detail."""
    rng = np.random.default_rng(seed)
    centres = (rng.normal(size=(4, 30)) * 6 / np.arange(1, 31))[rng.choice(4, n_cells, p=[0.5, 0.3, 0.15, 0.05])]
    own, other = rng.normal(size=(2, n_cells, 30)) * np.linspace(1.5, 0.8, 30)
    obsm = {"X_pca": centres + own, "X_scvi": (centres + 0.7 * own + 0.7 * other)[:, :10]}
    return ad.AnnData(np.zeros((n_cells, 60), np.float32), obsm=obsm)


@pytest.fixture(scope="module")
def made():
    adata = pca_like()
    sc.tl.tsne(adata, n_pcs=TRUE_PCS, perplexity=20)
    sc.pp.neighbors(adata, 12, TRUE_PCS)
    sc.tl.umap(adata)
    return adata


@pytest.fixture
def adata(made):
    return made.copy()


def space(adata, basis, **options):
    smt.tl.cross_entropy(adata, basis, **options)
    used = smt.get.settings(adata, "cross_entropy")
    return used["use_rep"], used["n_pcs"], used["metric"]


def test_the_pcs_that_scanpy_did_not_record_are_found(adata):
    assert space(adata, "tsne") == space(adata, "tsne", use_rep="X_pca") == ("X_pca", TRUE_PCS, "euclidean")
    expected, _ = reference.tsne_cross_entropy(adata.obsm["X_pca"][:, :TRUE_PCS], adata.obsm["X_tsne"], 20, "rows")
    np.testing.assert_allclose(adata.obs["cross_entropy"], expected, atol=1e-3)
    assert "its input was identified" in smt.get.methods(adata, "cross_entropy")


def test_a_umap_is_scored_as_its_graph_recorded(adata):
    a, b = (adata.uns["umap"]["params"][name] for name in "ab")
    assert space(adata, "umap") == ("X_pca", TRUE_PCS, "euclidean")
    expected, _ = reference.umap_cross_entropy(adata.obsm["X_pca"][:, :TRUE_PCS], adata.obsm["X_umap"], 12, a, b)
    np.testing.assert_allclose(adata.obs["cross_entropy"], expected, atol=1e-4)
    assert "identified" not in smt.get.methods(adata, "cross_entropy")
    space(adata, "umap", n_neighbors=20, a=2)
    assert "20 neighbours, a = 2, b = 1.334" in smt.get.methods(adata, "cross_entropy")


@pytest.mark.parametrize(
    ("again", "remedy"),
    [
        ({"use_rep": "X_scvi"}, "use_rep='X_pca' and n_pcs=12"),
        ({"n_pcs": 30}, "use_rep='X_pca' and n_pcs=12"),
        ({"n_pcs": 12, "metric": "manhattan"}, "use_rep='X_pca' and metric='euclidean'"),
    ],
)
def test_a_graph_made_after_the_umap_is_found_out(adata, again, remedy):
    sc.pp.neighbors(adata, 12, **again)
    refused(adata, lambda: space(adata, "umap"), ValueError, f"fits the first 12 columns of 'X_pca'.*pass {remedy}")
    assert space(adata, "umap", use_rep="X_pca", n_pcs=12, metric="euclidean") == ("X_pca", 12, "euclidean")


def test_what_is_passed_is_obeyed_with_a_warning(adata):
    with pytest.warns(smt.MixtestWarning, match="better than 'X_scvi', which is used as you asked"):
        assert space(adata, "tsne", use_rep="X_scvi") == ("X_scvi", None, "euclidean")
    with pytest.warns(smt.MixtestWarning, match="better than the first 25 columns"):
        assert space(adata, "tsne", n_pcs=25) == ("X_pca", 25, "euclidean")


@pytest.mark.parametrize("has_pca", [True, False])
def test_a_map_with_no_record_finds_its_embedding(adata, has_pca):
    adata.obsm["mine"], adata.obsm["X_harmony"] = adata.obsm.pop("X_tsne"), adata.obsm.pop("X_pca")
    adata.obsm["X_broken"] = adata.obsm["X_harmony"] * np.nan
    adata.uns = {}
    if has_pca:
        adata.obsm["X_pca"] = adata.obsm["X_scvi"]
    assert space(adata, "mine") == ("X_harmony", TRUE_PCS, "euclidean")


def test_what_was_computed_from_the_graph_is_no_rival(adata):
    sc.tl.diffmap(adata)
    adata.obsm["X_umap_10"] = np.tile(adata.obsm["X_umap"], 5)
    assert space(adata, "umap") == ("X_pca", TRUE_PCS, "euclidean")


def test_a_map_whose_input_is_gone_is_refused(adata):
    adata.obsm["X_pca"] = adata.obsm.pop("X_scvi")
    refused(adata, lambda: space(adata, "tsne"), ValueError, "input may be gone.*use_rep")
    adata.obsm["X_pca"] = pca_like(seed=1).obsm["X_pca"]
    refused(adata, lambda: space(adata, "umap"), ValueError, "nothing to do with")


@pytest.mark.parametrize(("basis", "match"), [("tsne", "Cells may have been removed"), ("umap", "only about 5.%")])
def test_a_foreign_map_that_lost_cells_is_refused(adata, basis, match):
    half = adata[::2].copy()
    refused(half, lambda: space(half, basis), ValueError, f"{match}.*mask_obs to the test")
    with pytest.warns(smt.MixtestWarning, match=match):
        assert space(half, basis, use_rep="X_pca")[0] == "X_pca"


def test_maps_laid_over_each_other_need_map_key(adata):
    turned = adata.copy()
    turned.obsm["X_pca"] += np.random.default_rng(0).normal(0, 0.01, (N_CELLS, 30))
    turned.obsm["X_tsne"] = -turned.obsm["X_tsne"]
    both = ad.concat([adata, turned], label="map", index_unique="-", uns_merge="first")
    refused(both, lambda: space(both, "tsne"), ValueError, "map_key")
    assert space(both, "tsne", map_key="map") == ("X_pca", TRUE_PCS, "euclidean")


def test_balance_against_the_plain_calculation(adata):
    x, y = adata.obsm["X_pca"][:, :TRUE_PCS].copy(), adata.obsm["X_tsne"].astype(float)
    graph = sparse.csr_matrix(kneighbors_graph(x, 60, mode="distance")).power(2)
    p, w = squareform(_joint_probabilities_nn(graph, 20, 0).toarray()), 1 / (1 + pdist(y, "sqeuclidean"))
    expected = (p @ w / p.sum()) / (w @ w / w.sum())
    assert balance(Runner(), x, y, Tsne(20, "rows"), Search()) == pytest.approx(expected, rel=1e-3)


def test_the_map_chooses_among_graphs_or_says_that_it_cannot(adata):
    adata.uns["first"] = adata.uns["neighbors"]
    sc.pp.neighbors(adata, 20, use_rep="X_scvi")
    assert space(adata, "umap") == ("X_pca", TRUE_PCS, "euclidean")
    assert smt.get.settings(adata, "cross_entropy")["n_neighbors"] == 12
    sc.pp.neighbors(adata, 20, TRUE_PCS)
    refused(adata, lambda: space(adata, "umap"), ValueError, "does not tell them apart.*n_neighbors")
    assert space(adata, "umap", n_neighbors=12) == ("X_pca", TRUE_PCS, "euclidean")


@pytest.mark.parametrize(("record", "name"), [({"bbknn": {"trim": 60}}, "BBKNN"), ({"method": "gauss"}, "'gauss'")])
def test_a_umap_of_another_kind_of_graph_is_refused(adata, record, name):
    adata.uns["neighbors"]["params"] |= record
    refused(adata, lambda: space(adata, "umap"), ValueError, f"{name}.*use_rep")
    assert space(adata, "umap", use_rep="X_pca") == space(adata, "tsne") == ("X_pca", TRUE_PCS, "euclidean")


def test_each_map_keeps_its_own_record(adata):
    adata.obsm["tsne"] = adata.obsm.pop("X_tsne")  # Where scanpy's version 2 preset puts it.
    smt.tl.embed(adata, "tsne", use_rep="X_scvi", perplexity=8)
    for basis, expected in {"tsne": ("X_pca", 20), "X_tsne": ("X_scvi", 8)}.items():
        assert (space(adata, basis)[0], smt.get.settings(adata, "cross_entropy")["perplexity"]) == expected


def test_our_own_record_does_not_outlive_its_map_or_its_input(adata):
    old = adata.obsm["X_tsne"]
    smt.tl.embed(adata, "tsne", use_rep="X_scvi")
    replaced = adata.copy()
    replaced.obsm["X_tsne"] = old
    refused(replaced, lambda: space(replaced, "tsne"), ValueError, "did not record its settings")
    adata.obsm["X_scvi"] *= 3
    assert space(adata, "tsne")[0] == "X_scvi"
    adata.obsm["X_before"], adata.obsm["X_scvi"] = adata.obsm["X_scvi"], adata.obsm["X_pca"]
    refused(adata, lambda: space(adata, "tsne"), ValueError, "pass use_rep='X_before'")


@pytest.mark.parametrize(
    ("name", "basis", "options"),
    [("wnv_3000", "tsne", {}), ("wnv_3000", "umap", {}), ("bcrxl_tsne", "tsne", {"perplexity": 30})],
)
def test_real_maps_are_accepted_beside_their_pca(shared, name, basis, options):
    adata = ad.read_h5ad(shared / "expected" / f"{name}.h5ad")
    with warnings.catch_warnings(action="ignore"):
        sc.pp.pca(adata)
    assert space(adata, basis, **options) == ("X", None, "euclidean")
