"""Heavy libraries load only when they are needed."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("sc_mixtest", "anndata numba numpy matplotlib"),
        ("sc_mixtest.cli", "anndata numba numpy matplotlib"),
        ("sc_mixtest.get, sc_mixtest.pp, sc_mixtest.io, sc_mixtest.datasets", "numba matplotlib"),
        ("sc_mixtest.pl", "numba"),
        ("sc_mixtest.tl", "matplotlib scanpy sklearn umap openTSNE"),
    ],
)
def test_what_an_import_leaves_unloaded(module, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not set(unwanted.split()) & set(loaded.split())
