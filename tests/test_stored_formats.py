"""Results that a release stored keep opening. The files in ``data`` hold simulated cells, and never change."""

import gzip
from pathlib import Path

import anndata as ad
import pytest
from helpers import words

import sc_mixtest as smt


def test_format_1(tmp_path):
    (tmp_path / "a.h5ad").write_bytes(gzip.decompress((Path(__file__).parent / "data/format_1.h5ad.gz").read_bytes()))
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    keys = [key for key in adata.uns if key != "source"]
    assert len(keys) == 7
    for key in keys:
        assert smt.get.methods(adata, key).endswith("sc-mixtest 0.1.0 (seed 0).")
    for table in (
        smt.get.mixing(adata),
        smt.get.mixing(adata, "batch"),
        smt.get.mixing(adata, key="unrestricted_mixing"),
    ):
        assert table["n_cells"].sum() == 360
    assert smt.get.integrations(adata, "pair")["use_rep"].tolist() == ["X", "X_map"]
    for key in ("cross_entropy_test", "overlap_test"):
        assert smt.get.comparisons(adata, key)["pvalue_min"].tolist() == pytest.approx([2 / 924] * 3)
        assert "thinned to match" not in smt.get.methods(adata, key)
        assert "treated" in words(smt.pl.dendrogram(adata, key=key, color="condition"))
    for plot in (smt.pl.mixing_table, smt.pl.mixing_distribution, smt.pl.mixing_sensitivity, smt.pl.integrations):
        assert "monocyte" in words(plot(adata))
    assert "treated" in words(smt.pl.cross_entropy_cdf(adata))
    assert "treated" in words(smt.pl.embedding(adata, "condition"))
