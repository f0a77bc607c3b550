"""What the experiments share."""

from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
from common import SHARED

import sc_mixtest as smt

OUT = Path(__file__).parents[2] / "docs" / "validation"
MAPS = {"tsne": "t-SNE", "umap": "UMAP"}
ALPHA = 0.05

plt.rcParams.update({"font.size": 8.5, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False})


def read(name, query=None):
    """Return a real set, or the cells of it that meet a condition."""
    adata = ad.read_h5ad(SHARED / "data" / f"{name}.h5ad")
    return adata[adata.obs.eval(query).to_numpy()].copy() if query else adata


def joined(parts, key):
    """Stack some objects, with a column that tells them apart."""
    return ad.concat(parts, label=key, index_unique=" in ")


def draws(adata, sizes, rng):
    """Return random sets of cells that have none in common."""
    order = rng.permutation(adata.n_obs)[: sum(sizes)]
    if len(order) < sum(sizes):
        raise ValueError(f"{adata.n_obs} cells are too few for {sizes}.")
    return [adata[rows].copy() for rows in np.split(order, np.cumsum(sizes)[:-1])]


def score(adata, method="tsne", **options):
    """Make one joint map, and compute cross entropy on it."""
    smt.tl.embed(adata, method, n_jobs=1, **options)
    smt.tl.cross_entropy(adata, method)
    return adata


def entropy_test(adata, groupby, replicate_key=None, **options):
    smt.tl.cross_entropy_test(adata, groupby, replicate_key=replicate_key, n_jobs=1, **options)
    return smt.get.comparisons(adata)


def overlap_test(adata, groupby, replicate_key=None, **options):
    smt.tl.overlap_test(adata, groupby, replicate_key=replicate_key, n_jobs=1, **options)
    return smt.get.comparisons(adata, "overlap_test")


def population_test(adata, groupby, replicate_key, **options):
    smt.tl.population_test(adata, groupby, replicate_key=replicate_key, n_jobs=1, **options)
    return smt.get.comparisons(adata, "population_test")


def share_label(pairs, adata, key):
    """Say which pairs of samples have the same label."""
    label = dict(zip(adata.obs["sample"], adata.obs[key], strict=True))
    return np.array([label[first] == label[second] for first, second in pairs[["group1", "group2"]].to_numpy()])


def n_significant(pvalues):
    return f"{(pvalues <= ALPHA).sum()} of {len(pvalues)}"


def save_table(name, table):
    OUT.mkdir(exist_ok=True)
    table.to_csv(OUT / f"{name}.csv", index=False, na_rep="–", float_format="%.2f")


def save_figure(name, axes):
    OUT.mkdir(exist_ok=True)
    figure = np.ravel(axes)[0].get_figure(root=True)
    figure.savefig(OUT / f"{name}.png", dpi=120)
    plt.close(figure)
