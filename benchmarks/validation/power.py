"""How often does each test find an effect that was spiked into real replicates?"""

import gc
import io
from contextlib import redirect_stdout

import cna
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scanpy as sc
from sklearn.cluster import KMeans

from validation import tools

N_TRIALS = 30
TESTS = ("Cross entropy", "Overlap", "cna")
# The samples to use, the cells from each, and the replicates in a group. With two conditions, each is a block.
SETS = {
    "cytof_bcrxl": ("condition == 'Ref'", 300, (4,)),
    "flow_wnv_cns": (None, 400, (6,)),
    "rna_covid_pbmc": ("condition == 'Covid'", 160, (4, 8)),
}
EFFECTS = {"Depleted by": (0.5, 0.75, 1.0), "Moved by, in SD": (0.5, 1.0, 2.0), "Tightened by": (0.15, 0.3, 0.6)}


def target_population(adata):
    """Return the k-means cluster that is nearest to a quarter of the median sample."""
    clusters = KMeans(6, n_init=3, random_state=0).fit_predict(adata.X)
    shares = pd.crosstab(adata.obs["sample"], clusters, normalize="index").median()
    return clusters == (shares - 0.25).abs().idxmin()


def spiked(adata, n_cells, effect, size, rng):
    """Map a plain and a spiked version of every sample, from separate cells, as a study of equal groups would."""
    target = adata.X[adata.obs["target"]]
    variances, axes = np.linalg.eigh(np.cov(target.T))
    versions = {"plain": [], "spiked": []}
    for name in adata.obs["sample"].unique():
        sample = adata[adata.obs["sample"] == name]
        plain, rest = tools.draws(sample, [n_cells, sample.n_obs - n_cells], rng)
        if effect == "Depleted by":
            rest = rest[~rest.obs["target"] | (rng.random(rest.n_obs) >= size)]
        changed = rest[:n_cells].copy()
        hit = changed.obs["target"].to_numpy()
        if effect == "Moved by, in SD":
            changed.X[hit] += size * np.sqrt(variances[-1]) * axes[:, -1]
        if effect == "Tightened by":
            changed.X[hit] -= size * (changed.X[hit] - target.mean(axis=0))
        versions["plain"].append(plain)
        versions["spiked"].append(changed)
    pool = tools.joined({version: tools.joined(parts, None) for version, parts in versions.items()}, "version")
    pool.obsm.clear()
    return tools.score(pool)


def cna_pvalue(adata, has_blocks):
    sc.pp.neighbors(adata, use_rep="X", transformer="sklearn")
    adata.obs["id"] = adata.obs["sample"].astype("category").cat.codes
    samples = adata.obs.drop_duplicates("id").set_index("id")
    blocks = samples["condition"].astype("category").cat.codes if has_blocks else None
    with redirect_stdout(io.StringIO()):
        phenotype = (samples["version"] == "spiked").astype(float)
        return cna.tl.association(adata, phenotype, "id", batches=blocks, allow_low_sample_size=True, seed=1)


def trial(pool, n_replicates, rng):
    """Deal samples to the two groups, evenly within each condition, and return each test's p-value."""
    blocks = pool.obs.groupby("condition", observed=True)["sample"].unique()
    version = {}
    for samples in blocks:
        dealt = rng.permutation(sorted(samples))[: 2 * n_replicates // len(blocks)]
        version |= dict(zip(dealt, ["plain", "spiked"] * n_replicates, strict=False))
    adata = pool[pool.obs["version"].astype(str) == pool.obs["sample"].astype(str).map(version)].copy()
    ours = [
        test(adata, "version", "sample", block_key="condition")["pvalue"].iloc[0]
        for test in (tools.entropy_test, tools.overlap_test)
    ]
    return *ours, cna_pvalue(adata, len(blocks) > 1)


def run():
    gc.freeze()  # cna collects garbage at every step, which would otherwise take most of the time.
    rng, rows = np.random.default_rng(0), []
    for name, (query, n_cells, replicates) in SETS.items():
        adata = tools.read(name, query)
        adata.obs["target"] = target_population(adata)
        for effect, size in [("None", 0.0), *((kind, each) for kind in EFFECTS for each in EFFECTS[kind])]:
            pool = spiked(adata, n_cells, effect, size, rng)
            for count in replicates:
                found = np.array([trial(pool, count, rng) for _ in range(N_TRIALS)]) <= tools.ALPHA
                rows.append((f"{name}, {count} against {count}", effect, size, *found.mean(axis=0)))
    table = pd.DataFrame(rows, columns=["Design", "Effect", "Size", *TESTS])
    means = table.groupby("Effect", sort=False)[list(TESTS)].mean()
    tools.save_table("power", means.rename(index=lambda effect: effect.split()[0]).reset_index())

    designs = table["Design"].unique()
    _, panels = plt.subplots(len(designs), 3, figsize=(8.5, 7), sharex="col", sharey=True, layout="constrained")
    for row, design in zip(panels, designs, strict=True):
        for ax, effect in zip(row, EFFECTS, strict=True):
            curve = table[(table["Design"] == design) & table["Effect"].isin(["None", effect])]
            for test, shape in zip(TESTS, "os^", strict=True):
                ax.plot(curve["Size"], curve[test], marker=shape, ms=4, alpha=0.8, label=test)
            ax.axhline(tools.ALPHA, color="grey", lw=0.6, ls=":")
            ax.set(xlabel=effect, ylabel="Share with p ≤ 0.05", ylim=(-0.05, 1.05))
            ax.label_outer()
        row[0].set_title(design, loc="left")
    panels[0, 0].figure.legend(*ax.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    tools.save_figure("power", panels)
