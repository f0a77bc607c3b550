import anndata as ad
import numpy as np
import pytest
import reference
import scanpy as sc
from helpers import blobs, make_adata, refused, round_trip

import sc_mixtest as smt


@pytest.mark.parametrize("method", ["tsne", "umap"])
@pytest.mark.parametrize("n_components", [2, 3])
def test_a_map_is_seeded_faithful_and_records_its_inputs(method, n_components, tmp_path):
    adata = blobs(200)
    options = {"n_components": n_components, "n_pcs": 4, "perplexity": 10, "n_neighbors": 10}
    again = smt.tl.embed(adata, method, **options, n_jobs=1, copy=True)
    smt.tl.embed(adata, method, **options, n_jobs=2)
    y = adata.obsm[f"X_{method}"]
    assert y.shape == (200, n_components)
    np.testing.assert_array_equal(y, again.obsm[f"X_{method}"])
    assert reference.purity(y, adata.obs["cell_type"].to_numpy(), 10).min() > 0.95

    adata.uns["neighbors"] = {"params": {"n_neighbors": 99, "use_rep": "elsewhere"}}
    adata = round_trip(adata, tmp_path, "h5ad")
    smt.tl.cross_entropy(adata, method)
    used = smt.get.settings(adata, "cross_entropy")
    assert (used["kernel"], used["use_rep"], used["n_pcs"]) == (method, "X_pca", 4)
    assert used["perplexity" if method == "tsne" else "n_neighbors"] == 10
    ax = getattr(sc.pl, method)(adata, color="cross_entropy", show=False)
    assert len(ax.collections[0].get_offsets()) == 200


@pytest.mark.parametrize(
    ("method", "change"),
    [("tsne", {"n_iterations": 50}), ("umap", {"n_iterations": 50}), ("umap", {"parallel_umap": True})],
)
def test_layout_options_change_the_map_and_are_recorded(method, change):
    adata = blobs(200)
    default, one_thread = (smt.tl.embed(adata, method, **options, n_jobs=1, copy=True) for options in ({}, change))
    smt.tl.embed(adata, method, **change, n_jobs=2)
    y = adata.obsm[f"X_{method}"]
    np.testing.assert_array_equal(y, one_thread.obsm[f"X_{method}"])
    assert not np.allclose(y, default.obsm[f"X_{method}"])
    assert reference.purity(y, adata.obs["cell_type"].to_numpy(), 10).min() > 0.95
    assert change.items() <= adata.uns[method]["params"].items()
    smt.tl.cross_entropy(adata, method)
    assert (
        "then 50 iterations"
        if method == "tsne"
        else "50 iterations"
        if "n_iterations" in change
        else "parallel optimiser"
    ) in smt.get.methods(adata, "cross_entropy")


def test_the_short_schedule_fits_as_well_as_the_default_of_opentsne(shared):
    from openTSNE import TSNE

    adata = ad.read_h5ad(shared / "data" / "rna_covid_pbmc.h5ad")
    adata = adata[::3].copy()
    adata.obsm["theirs"] = np.array(TSNE(neighbors="exact", random_state=0).fit(adata.X))
    smt.tl.embed(adata, "tsne")
    scored = (smt.tl.cross_entropy(adata, basis, normalize="global", copy=True) for basis in ("tsne", "theirs"))
    ours, theirs = (each.obs["cross_entropy_kl"].mean() for each in scored)
    assert ours < 1.03 * theirs


def test_a_named_map_of_some_cells():
    adata, mask = blobs(80), np.arange(80) >= 20
    smt.tl.embed(adata, "tsne", perplexity=5, key_added="mine", mask_obs=mask)
    assert np.isfinite(adata.obsm["mine"]).all(axis=1).tolist() == mask.tolist()
    with pytest.warns(UserWarning, match="made from 60 cells, but 58 are scored"):
        smt.tl.cross_entropy(adata[22:].copy(), "mine")
    fewer = adata[40:].copy()
    refused(fewer, lambda: smt.tl.cross_entropy(fewer, "mine"), ValueError, "60 cells, but 40.*mask_obs")
    smt.tl.cross_entropy(adata, "mine", mask_obs=mask)
    assert smt.get.settings(adata, "cross_entropy")["perplexity"] == 5


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"method": "pca"}, "method='pca'"),
        ({"method": "umap", "n_iterations": 0}, "n_iterations=0"),
        ({"method": "tsne"}, "at least 91 cells"),
        ({"method": "umap", "key_added": "X_pca"}, "overwrite the representation"),
    ],
)
def test_refusals(options, match):
    adata = blobs(60)
    refused(adata, lambda: smt.tl.embed(adata, **options), ValueError, match)


def uneven():
    sample = np.repeat(["a", "b", "c", None], [500, 300, 100, 5])
    return make_adata(np.arange(905.0)[:, None], sample=sample)


@pytest.mark.parametrize(("n_cells", "sizes"), [(100, [100, 100, 100]), (250, [250, 250, 100])])
def test_balance(n_cells, sizes):
    adata = uneven()
    balanced = smt.pp.balance(adata, "sample", n_cells=n_cells)
    assert balanced.obs["sample"].value_counts(dropna=False).sort_index().tolist() == sizes
    assert not balanced.is_view
    assert not adata.uns
    assert balanced.obs_names.tolist() == [f"c{row:.0f}" for row in np.unique(balanced.obsm["X_pca"])]
    assert balanced.obs_names.equals(smt.pp.balance(adata, "sample", n_cells=n_cells).obs_names)
    assert not balanced.obs_names.equals(smt.pp.balance(adata, "sample", n_cells=n_cells, rng=1).obs_names)


def test_one_tiny_sample_does_not_starve_the_rest():
    balanced = smt.pp.balance(uneven()[:805], "sample")
    assert balanced.obs["sample"].value_counts().sort_index().tolist() == [500, 300, 5]


@pytest.mark.parametrize("lazy", [False, True])
def test_balance_from_disk(lazy, tmp_path):
    adata = smt.datasets.simulated_samples(n_cells=30)
    adata.write_h5ad(path := tmp_path / "a.h5ad")
    opened = ad.experimental.read_lazy(path) if lazy else ad.read_h5ad(path, backed="r")
    np.testing.assert_array_equal(*(smt.pp.balance(source, "sample", n_cells=9).X for source in (opened, adata)))
