"""Views, backed and lazy objects, the choice of representation, and what is stored."""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import assert_same_table, blobs, refused, round_trip
from scipy import sparse

import sc_mixtest as smt

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr v2", "ignore:Consolidated metadata")


def scored(adata, **options):
    smt.tl.within_state_mixing(adata, **options)
    return smt.get.mixing(adata)


def with_genes(n_genes, **options):
    source = blobs(**options)
    x = sparse.random(source.n_obs, n_genes, min(1, 10 / n_genes), "csr", rng=0)
    return ad.AnnData(x, obs=source.obs, obsm=dict(source.obsm))


def test_wide_x_without_a_pca_is_refused():
    adata = with_genes(20_000)
    del adata.obsm["X_pca"]
    refused(adata, lambda: scored(adata), ValueError, "20,000 variables.*sc.pp.pca.*use_rep")


@pytest.mark.parametrize(
    ("n_genes", "record", "options", "expected"),
    [
        (10, {}, {}, ("X", None, 10)),
        (60, {}, {}, ("X_pca", None, 5)),
        (60, {"n_pcs": 3}, {}, ("X_pca", 3, 3)),
        (60, {"n_pcs": 0}, {}, ("X", None, 60)),
        (10, {"use_rep": "other", "n_pcs": 2}, {}, ("other", 2, 2)),
        (10, {"use_rep": "other", "n_pcs": 2}, {"use_rep": "X_pca"}, ("X_pca", None, 5)),
        (10, {"layer": "scaled"}, {}, ("layers/scaled", None, 10)),
    ],
)
def test_choice_of_representation(n_genes, record, options, expected):
    adata = with_genes(n_genes)
    adata.obsm["other"], adata.layers["scaled"] = adata.obsm["X_pca"][:, :4], adata.X
    adata.uns["neighbors"] = {"params": record}
    scored(adata, **options)
    used = smt.get.settings(adata, "mixing")
    assert (used["use_rep"], used["n_pcs"], used["n_dims"]) == expected


def test_a_stale_graph_is_ignored():
    adata = with_genes(60)
    sc.pp.neighbors(adata, method="gauss", n_neighbors=5)
    assert_same_table(scored(adata[::2].copy()), scored(blobs()[::2].copy()))


def test_a_view_leaves_its_parent_untouched():
    parent = blobs()
    before = scored(parent)
    view = parent[:300]
    with pytest.warns(ad.ImplicitModificationWarning):
        table = scored(view, n_neighbors=10)
    assert_same_table(table, scored(blobs()[:300].copy(), n_neighbors=10))
    assert_same_table(smt.get.mixing(parent), before)
    assert parent.obs["mixing_kl"].equals(smt.tl.within_state_mixing(blobs(), copy=True).obs["mixing_kl"])


def test_copy_leaves_the_original_untouched():
    adata = blobs()
    result = smt.tl.within_state_mixing(adata, copy=True)
    assert "mixing" in result.uns
    assert not adata.uns
    assert list(adata.obs.columns) == ["cell_type", "batch"]


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_duplicate_names():
    adata = blobs()
    adata.obs_names = ["same"] * adata.n_obs
    assert_same_table(scored(adata), scored(blobs()))


@pytest.mark.parametrize("opener", ["backed", "lazy h5ad", "lazy zarr"])
def test_on_disk_objects_do_not_load_x(opener, tmp_path):
    adata = with_genes(60)
    adata.obsm["table"] = pd.DataFrame(adata.obsm["X_pca"], index=adata.obs_names).rename(columns=str)
    path = tmp_path / ("a.zarr" if "zarr" in opener else "a.h5ad")
    # The values of X are made unreadable, so that any attempt to load them fails.
    if "zarr" in opener:
        adata.write_zarr(path)
        for chunk in (path / "X" / "data").rglob("0"):
            chunk.write_bytes(b"damaged")
    else:
        adata.write_h5ad(path, compression="gzip")
        with h5py.File(path, "r+") as file:
            file["X/data"].id.write_direct_chunk((0,), b"damaged")
    opened = ad.read_h5ad(path, backed="r") if opener == "backed" else ad.experimental.read_lazy(path)
    assert_same_table(scored(opened), scored(adata))
    assert_same_table(scored(opened, use_rep="table"), scored(adata))
    smt.pl.mixing_distribution(opened)
    smt.tl.mixing_sensitivity(opened, key_added="mixing")
    assert "mixing_kl" not in opened.obs.columns
    with pytest.raises((OSError, RuntimeError, ValueError)):
        scored(opened, use_rep="X")


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("lazy", [True, False])
def test_x_on_disk_as_the_representation(dense, lazy, tmp_path):
    adata = with_genes(10)
    adata.X = adata.X.toarray() if dense else adata.X
    adata.write_h5ad(path := tmp_path / "a.h5ad")
    assert_same_table(
        scored(ad.experimental.read_lazy(path) if lazy else ad.read_h5ad(path, backed="r")), scored(adata)
    )


def test_a_backed_view_is_refused_with_the_remedy(tmp_path):
    with_genes(60).write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(ValueError, match="mask_obs"):
        scored(ad.read_h5ad(tmp_path / "a.h5ad", backed="r")[:100])


def test_a_second_run_replaces_the_first():
    adata = blobs()
    scored(adata, n_pcs=3, n_neighbors=5)
    assert_same_table(scored(adata, mask_obs=np.arange(600) < 300), scored(blobs()[:300].copy()))
    assert smt.get.settings(adata, "mixing")["n_pcs"] is None
    assert adata.obs["mixing_kl"][300:].isna().all()
    smt.tl.mixing_sensitivity(adata, key_added="mixing")
    assert list(adata.obs.columns) == ["cell_type", "batch"]


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.parametrize("tool", ["within_state_mixing", "unrestricted_mixing", "mixing_sensitivity"])
def test_results_survive_saving(tool, kind, tmp_path):
    adata = smt.datasets.simulated_batches()
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories({"mixed": "T/NK $é$", "rare": "NA"})
    adata.obs["batch"] = adata.obs["batch"].cat.codes
    getattr(smt.tl, tool)(adata, key_added="result")
    loaded = round_trip(adata, tmp_path, kind)
    lazy = ad.experimental.read_lazy(tmp_path / f"saved.{kind}")
    (tmp_path / "again").mkdir()
    for other in (loaded, lazy, round_trip(loaded, tmp_path / "again", kind)):
        for level in ("state", "batch", "summary"):
            assert_same_table(smt.get.mixing(other, level, key="result"), smt.get.mixing(adata, level, key="result"))
        assert smt.get.settings(other, "result") == smt.get.settings(adata, "result")
        assert smt.get.methods(other, "result") == smt.get.methods(adata, "result")
    if tool != "mixing_sensitivity":
        smt.pl.mixing_distribution(loaded, key="result")


def test_getting_a_result():
    adata = blobs()
    with pytest.raises(KeyError, match=r"smt\.tl\.within_state_mixing"):
        smt.get.mixing(adata)
    table = scored(adata)
    table.loc[:, "mixing"] = -1.0
    assert (smt.get.mixing(adata)["mixing"] >= 0).all()
    with pytest.raises(KeyError, match="Did you mean 'mixing'"):
        smt.get.mixing(adata, key="mixng")
    with pytest.warns(UserWarning, match="600 cells.*not the 100"):
        smt.get.mixing(adata[:100])
    adata.uns["mixing"]["sc_mixtest_format"] += 1
    with pytest.raises(ValueError, match="Upgrade"):
        smt.get.mixing(adata)
