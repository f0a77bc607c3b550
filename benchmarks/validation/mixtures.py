"""Do 90:10 and 10:90 mixtures of two samples fall in order of L∞, and does the dendrogram place them?"""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

import sc_mixtest as smt
from validation import tools

N_CELLS = 2000
PAIRS = [("Mock_02", "WNV_01"), ("Mock_03", "WNV_02"), ("Mock_04", "WNV_03")]
MOCK_SHARES = {"mock": 1.0, "90:10": 0.9, "10:90": 0.1, "infected": 0.0}


def mixed(mock, infected, rng):
    sizes = np.array([round(N_CELLS * share) for share in MOCK_SHARES.values()])
    parts = zip(tools.draws(mock, sizes, rng), tools.draws(infected, N_CELLS - sizes, rng), strict=True)
    return tools.joined(dict(zip(MOCK_SHARES, map(ad.concat, parts), strict=True)), "mixture")


def judged(distances):
    square = distances.loc[list(MOCK_SHARES), list(MOCK_SHARES)].to_numpy()
    is_ordered = square[0, 1] < square[0, 2] and square[3, 2] < square[3, 1]
    is_furthest = square[0, 3] > max(square[0, 2], square[3, 1])
    branches = fcluster(linkage(squareform(square), "complete"), 2, "maxclust")
    is_placed = branches[0] == branches[1] != branches[2] == branches[3]
    listed = [", ".join(f"{value:.3f}" for value in values) for values in (square[0, 1:], square[-1, -2::-1])]
    return *listed, *("yes" if holds else "no" for holds in (is_ordered, is_placed, is_furthest))


def run():
    mice, rng, rows = tools.read("flow_wnv_cns"), np.random.default_rng(0), []
    _, panels = plt.subplots(1, 2, figsize=(8.5, 2), layout="constrained")
    for pair in PAIRS:
        adata = mixed(*(mice[mice.obs["sample"] == name] for name in pair), rng)
        for ax, (method, title) in zip(panels, tools.MAPS.items(), strict=True):
            tools.entropy_test(tools.score(adata, method), "mixture")
            rows.append((" and ".join(pair), title, *judged(smt.get.distances(adata))))
            if pair == PAIRS[0]:
                smt.pl.dendrogram(adata, ax=ax).set_title(f"{' and '.join(pair)}, on {title}", loc="left")
    columns = ["Mice", "Map", "Mock to 90:10, 10:90, infected", "Infected to 10:90, 90:10, mock"]
    columns += ["Mixtures in order", "Placed by the tree", "Pure pair furthest"]
    tools.save_table("mixtures", pd.DataFrame(rows, columns=columns))
    tools.save_figure("mixtures", panels)
