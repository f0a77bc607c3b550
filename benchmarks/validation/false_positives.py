"""How often does each test reject when two groups are drawn from one condition?"""

import itertools

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from validation import tools

TESTS = ("Cells: cross entropy", "Replicates: cross entropy", "Replicates: overlap")
MOST_SPLITS, N_SIMULATIONS = 100, 400
# The share of each set's cells that is mapped, and the size of the first sham group in each of its conditions.
REAL = {
    "cytof_bcrxl": (0.5, {"Ref": (4, 3), "BCRXL": (4, 3)}),
    "flow_wnv_cns": (0.07, {"Mock": (3, 2), "WNV": (3, 2)}),
    "rna_covid_pbmc": (1.0, {"Covid": (8, 4)}),
}
POOL = 9000
# The cells of each mouse, in both groups.
SIZES = {
    "6 × 200 against 6 × 200": ([200] * 6, [200] * 6),
    "6 × 20 against 6 × 300": ([20] * 6, [300] * 6),
    "4 × 20 against 12 × 300": ([20] * 4, [300] * 12),
    "4 × 300 against 12 × 20": ([300] * 4, [20] * 12),
    "4 against 12, all of 15 to 300": ([15, 40, 110, 300], [15, 40, 110, 300] * 3),
    "4 of 12 to 300 against 12 × 100": ([12, 15, 200, 300], [100] * 12),
}
# After the sizes, the standard deviation of the round population's share between the mice of each group.
SIMULATED = [
    *((f"Mice vary: {name}", *sizes, 0.1, 0.1) for name, sizes in SIZES.items()),
    *((f"Mice alike: {name}", *sizes, 0, 0) for name, sizes in SIZES.items()),
    ("One group varies: 6 against 6 alike", [200] * 6, [200] * 6, 0.1, 0),
    ("One group varies: 4 against 12 alike", [200] * 4, [200] * 12, 0.1, 0),
]


def pvalues(adata):
    entropy, overlap = (test(adata, "sham", "sample").iloc[0] for test in (tools.entropy_test, tools.overlap_test))
    return entropy["pvalue_cells"], entropy["pvalue"], overlap["pvalue"], entropy["pvalue_min"]


def summary(trials):
    """Return the rates at 0.05; or at 0.1 for a design that could never reject at 0.05, and so would pass unseen."""
    *tests, floors = np.transpose(trials)
    level = tools.ALPHA if floors.max() <= tools.ALPHA else 0.1
    return {"Trials": len(floors), "Level": level} | {
        name: np.mean(found <= level) for name, found in zip(TESTS, tests, strict=True)
    }


def sham_groups(name, rng):
    share, conditions = REAL[name]
    whole = tools.read(name)
    whole = tools.score(tools.draws(whole, [round(share * whole.n_obs)], rng)[0])
    for condition, sizes in conditions.items():
        adata = whole[whole.obs["condition"] == condition].copy()
        samples = sorted(adata.obs["sample"].unique())
        for size in sizes:
            splits = [s for s in itertools.combinations(samples, size) if 2 * size < len(samples) or samples[0] in s]
            trials = []
            for split in rng.permutation(splits)[:MOST_SPLITS]:
                adata.obs["sham"] = adata.obs["sample"].isin(split)
                trials.append(pvalues(adata))
            yield {"Groups": f"{name}, {condition}: {size} against {len(samples) - size}", **summary(trials)}


def simulations(rng):
    """Draw each trial's mice from one mapped pool of two populations, a flat one and a round one."""
    spread = np.repeat([[1.0] * 2 + [0.1] * 6, [1.0] * 8], POOL // 2, axis=0)
    x = rng.normal(size=spread.shape) * spread + np.repeat([0, 8], POOL // 2)[:, None]
    pool = tools.score(ad.AnnData(x.astype(np.float32)))
    for name, first, second, *variation in SIMULATED:
        trials = []
        for _ in range(N_SIMULATIONS):
            mouse = np.repeat(np.arange(len(first + second)), first + second)
            shares = rng.normal(0.5, np.repeat(variation, [len(first), len(second)]))
            is_round = rng.random(len(mouse)) < shares[mouse]
            adata = pool[rng.choice(POOL // 2, len(mouse), replace=False) + is_round * POOL // 2].copy()
            adata.obs = adata.obs.assign(sample=mouse, sham=mouse < len(first))
            trials.append(pvalues(adata))
        yield {"Groups": name, **summary(trials)}


def run():
    rng = np.random.default_rng(0)
    tables = {
        "real": pd.DataFrame([row for name in REAL for row in sham_groups(name, rng)]),
        "simulated": pd.DataFrame(simulations(rng)),
    }
    _, panels = plt.subplots(2, 1, figsize=(8.5, 6), sharex=True, layout="constrained")
    for ax, (kind, table) in zip(panels, tables.items(), strict=True):
        tools.save_table(f"false_positives_{kind}", table)
        rows = np.arange(len(table))
        ax.plot(table["Level"], rows, "k|", ms=12, label="The level")
        for offset, test, color in zip((0, -0.15, 0.15), TESTS, ("C3", "C0", "C1"), strict=True):
            ax.plot(table[test], rows + offset, "o", color=color, ms=4, label=test)
        ax.set(
            yticks=rows, yticklabels=table["Groups"], ylim=(len(rows) - 0.5, -0.5), title=f"{kind.title()} replicates"
        )
    panels[1].set_xlabel("Share of trials with a false positive")
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    tools.save_figure("false_positives", panels)
