"""The figures of ``sc-mixtest compare``."""

from typing import Any

import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest.cli._cells import ChosenCells
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._request import Request

TESTS = {"linf": "cross_entropy_test", "overlap": "overlap_test"}
_MOST_SAMPLES_IN_A_TREE = {"linf": 100, "overlap": 48}
_MOST_STATES_DRAWN = 6


def draw_groups(part: Part, adata: AnnData, request: Request) -> None:
    """Draw the map, the distributions and the distances of the groups."""
    part.add_figure(
        "map_enrichment",
        smt.pl.embedding(adata, request.group, color="enrichment", n_jobs=request.threads),
        "Where the groups differ. Every panel is the same map: red where the group is commoner than the others, and "
        "blue where it is rarer. Faint patches arise by chance.",
    )
    table = (
        part.tables["cross_entropy_test"].dropna(subset="linf").sort_values(["pvalue", "linf"], ascending=[True, False])
    )
    states = list(table["state"].unique()) if request.state else [None]
    for number, state in enumerate(states[:_MOST_STATES_DRAWN], 1):
        part.add_figure(
            "cross_entropy_cdf" + f"_{number}" * (number > 1),
            smt.pl.cross_entropy_cdf(adata, state=state),
            f"The distribution of cross entropy in each group{'' if state is None else f', in {state}'}. "
            "L∞ is the largest vertical gap between two curves.",
        )
    if len(states) > _MOST_STATES_DRAWN:
        part.left_out.append(f"Curves are drawn for the {_MOST_STATES_DRAWN} states with the smallest p-values.")
    part.add_figure(
        "map_cross_entropy",
        smt.pl.embedding(adata, request.group),
        "Each group's own cells on the map, coloured by cross entropy: how poorly the map keeps the cell's neighbours.",
    )
    for name, key in TESTS.items():
        if not request.state and request.reference is None and part.tables[key][name].count() > 1:
            part.add_figure(f"distances_{name}", smt.pl.distances(adata, key=key), "Distances between the groups.")


def draw_samples(part: Part, cells: ChosenCells, space: dict[str, Any]) -> None:
    """Draw trees of the samples. Only their distances are used, so their p-values are not kept."""
    adata, request, distances = cells.adata, cells.request, []
    n_samples = len(cells.available)
    for name, key in TESTS.items():
        measure = "L∞" if name == "linf" else "overlap"
        if n_samples > _MOST_SAMPLES_IN_A_TREE[name]:
            part.left_out.append(f"The tree by {measure} is drawn for at most {_MOST_SAMPLES_IN_A_TREE[name]} samples.")
            continue
        options = {"replicate_key": None, "n_permutations": 1, "key_added": "by sample", **request.running}
        getattr(smt.tl, key)(adata, cells.sample_key, **options, **(space if name == "overlap" else {}))
        table = smt.get.comparisons(adata, "by sample").rename(columns={"group1": "sample1", "group2": "sample2"})
        distances.append(table.set_index(["sample1", "sample2"])[name])
        if table[name].count() > 1:
            tree = smt.pl.dendrogram(adata, key="by sample", color=request.group)
            tree.set_title(tree.get_title("left").replace(cells.sample_key, "sample", 1), loc="left", size=9.5)
            part.add_figure(
                f"dendrogram_{name}",
                tree,
                f"Samples joined by {measure}. If the groups differ, samples of one colour join each other first.",
            )
    if distances:
        part.tables["sample_distances"] = pd.concat(distances, axis="columns").reset_index()
