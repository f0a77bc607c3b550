"""A paragraph for a paper, from the stored settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from anndata import AnnData

from sc_mixtest._adata.store import Result, read_result
from sc_mixtest._core.comparison.adjust import CORRECTIONS
from sc_mixtest._core.mixing import PURITY_FOCAL_CELLS, ranking
from sc_mixtest._words import ALPHA, listed

Settings = dict[str, Any]


def methods(adata: AnnData, key: str = "mixing") -> str:
    """Return a methods paragraph for the result of any tool, from the settings that it stored.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.within_state_mixing(adata)
    >>> smt.get.methods(adata, "mixing")[:56]
    "Mixing of batches ('batch') was scored within each cell "
    """
    result = read_result(adata, key)
    used = result.params | {"version": result.version}
    sentences = [*_WRITERS[result.tool](result, used), f"The analysis used sc-mixtest {used['version']}"]
    return " ".join(f"{sentence}." for sentence in sentences if sentence).removesuffix(".") + f" (seed {used['rng']})."


def _space(used: Settings) -> str:
    return f"{'the first ' if used['n_pcs'] else 'the '}{used['n_dims']} dimensions of {used['use_rep']}"


def _search(used: Settings) -> str:
    metric = used["metric"].replace("euclidean", "Euclidean")
    if used["search_used"] == "exact":
        return f"{metric} distance, exact search"
    how = "approximate search" if used["search_used"] == "approximate" else f"search by {used['search']}"
    return f"{metric} distance, {how}; lowest recall on sampled cells {used['recall']:.3f}"


def _cells(used: Settings) -> str:
    left_out = [
        f"{used[count]:,} {reason}"
        for count, reason in (("n_masked", "outside the chosen subset"), ("n_missing", "with a missing label or value"))
        if used[count]
    ]
    return f"{used['n_cells']:,} cells took part" + (f", leaving out {listed(left_out)}" if left_out else "")


_MIXING = (
    "The mixing score is Pearson's statistic of the batches among neighbours, with its sampling noise removed, scaled "
    "so that shuffled labels give 1 and fully separate batches 0; it uses fewer neighbours than a state's second "
    "largest batch has cells"
)


def _unassessed(result: Result) -> str:
    states = result.table("state").drop_duplicates("state")
    n_out = (states["status"] != "ok").sum()
    return f"{n_out} of {len(states)} states had too few cells from a second batch to be scored" if n_out else ""


def _mixing(result: Result, used: Settings) -> list[str]:
    neighbors = f"each cell's {listed(np.atleast_1d(used['n_neighbors']), None)} nearest neighbours"
    if result.tool == "unrestricted_mixing":
        opening = (
            f"Unrestricted mixing of batches ({used['batch_key']!r}) was scored against the pooled batch composition, "
            f"from {neighbors} among all cells (at most half of them)"
        )
    else:
        opening = (
            f"Mixing of batches ({used['batch_key']!r}) was scored within each cell state ({used['state_key']!r}), "
            f"against that state's batch composition, from {neighbors} of the same state (at most half of its cells)"
        )
    shuffles = f"P-values come from {used['n_permutations']:,} shuffles of the batch labels over the fixed neighbours"
    return [
        f"{opening} in {_space(used)} ({_search(used)})",
        _MIXING,
        f"{shuffles}, and are not adjusted" if used["n_permutations"] else "",
        _cells(used),
        _unassessed(result),
    ]


def _integrations(result: Result, used: Settings) -> list[str]:
    columns = f", using their first {used['n_pcs']} dimensions" if used["n_pcs"] else ""
    return [
        f"The embeddings {listed(used['use_reps'], None)} were scored on the same cells{columns}",
        f"Mixing of batches ({used['batch_key']!r}) was scored within each cell state ({used['state_key']!r}), from "
        f"each cell's {used['n_neighbors']} nearest neighbours of the same state ({_search(used)})",
        _MIXING,
        f"Purity is the share of a state's {used['n_neighbors']} nearest unrestricted neighbours that have the same "
        f"state, for up to {PURITY_FOCAL_CELLS} random cells of each, scaled so that noise gives 0 and a distinct "
        "state 1",
        "It cannot see structure lost within a state, and favours methods that were given the state labels",
        f"An embedding was not ranked if its mean purity was under {ranking.NOISE_PURITY}, or if a state of at least "
        f"{ranking.LOST_FROM_CELLS} cells fell more than {ranking.LOST_SHARE:.0%} and more than {ranking.LOST_DROP} "
        "below its best purity in any embedding",
        "One embedding beat another in a state if its mixing was higher and its purity at most "
        f"{ranking.PURITY_ALLOWANCE} lower; intervals come from {ranking.RESAMPLES:,} resamples of the states",
        _cells(used),
        _unassessed(result),
    ]


def _cross_entropy(used: Settings) -> list[str]:
    if used["kernel"] == "tsne":
        scaling = "scaled to sum to 1 in each row" if used["normalize"] == "rows" else "normalised over all pairs"
        kernel = f"the t-SNE kernel (perplexity {used['perplexity']:g}; symmetrised affinities {scaling})"
    else:
        kernel = f"the UMAP kernel ({used['n_neighbors']} neighbours, a = {used['a']:.4g}, b = {used['b']:.4g})"
    maker = f" (made with {used['map_library']})" if used["map_library"] else ""
    return [
        f"Each cell's cross entropy (Roca et al. 2023, Cell Reports Methods 3:100390) was computed between "
        f"{_space(used)} ({_search(used)}) and the map {used['basis']}{maker}, with {kernel}",
        f"Each map in {used['map_key']!r} was scored on its own" if used["map_key"] else "",
    ]


_MATCHED_NOISE = (
    "Where the group with fewer replicates had the greater sampling variance, the other was thinned to match"
)


def _design(result: Result, used: Settings, statistic: str, on_cells: str) -> list[str]:
    table = result.table("comparisons")
    pairs = "in all pairs" if used["reference"] is None else f"with {used['reference']!r}"
    states = f", within each state ({used['state_key']!r})" if used["state_key"] else ""
    sentences = [f"Groups ({used['groupby']!r}) were compared {pairs}{states}, by {statistic}"]
    if used["replicate_key"] is None:
        sentences.append(
            f"Cells were the unit, in {on_cells}, so p-values describe these samples and not their populations"
        )
    else:
        blocks = f" within blocks ({used['block_key']!r})" if used["block_key"] else ""
        if table["n_confounded"].any():
            blocks += ", leaving out blocks that held only one of the two groups"
        paired = "; a replicate in both groups was treated as a pair" if table["n_paired"].any() else ""
        sentences += [
            f"Replicates ({used['replicate_key']!r}) were the unit: those under {used['min_cells']} cells were left "
            "out, and the rest were thinned to at most the smaller group median size and weighted equally",
            _MATCHED_NOISE if used.get("thinning") else "",
            f"Their group labels were permuted{blocks}, over every arrangement if there were at most "
            f"{used['n_permutations']:,} and otherwise over that many random ones{paired}",
        ]
    n_tested, n_limited = table["pvalue"].notna().sum(), (table["note"] != "").sum()
    return [
        *sentences,
        f"P-values were adjusted over {n_tested} comparisons by {CORRECTIONS[used['correction']]}" * int(n_tested > 1),
        f"In {n_limited} of them, the design could not give an adjusted p-value of {ALPHA} or less"
        * int(n_limited > 0),
        _cells(used),
    ]


def _cross_entropy_test(result: Result, used: Settings) -> list[str]:
    mean = "" if used["replicate_key"] is None else "mean "
    values = "cross entropy" if used["key"] == "cross_entropy" else repr(used["key"])
    statistic = f"the largest gap (L∞) between their {mean}distribution functions of {values}"
    tests = {
        "ks": "a two-sided Kolmogorov–Smirnov test",
        "rank": "a two-sided Wilcoxon rank-sum test for two groups, or Kruskal–Wallis and Dunn tests for more",
    }
    source = _cross_entropy(used["cross_entropy"]) if "cross_entropy" in used else []
    return [*source, *_design(result, used, statistic, tests[used["test"]])]


def _overlap_test(result: Result, used: Settings) -> list[str]:
    statistic = (
        f"their overlap (Morisita's index) among each cell's {used['n_neighbors']} nearest neighbours in "
        f"{_space(used)} ({_search(used)})"
    )
    return [
        *_design(result, used, statistic, f"{used['n_permutations']:,} permutations of their labels"),
        f"Each unit gave at most {used['max_cells']:,} cells" if used["max_cells"] else "",
        "The reported overlap comes from equal numbers of cells from each group",
    ]


_WRITERS: dict[str, Callable[[Result, Settings], list[str]]] = {
    "within_state_mixing": _mixing,
    "unrestricted_mixing": _mixing,
    "mixing_sensitivity": _mixing,
    "compare_integrations": _integrations,
    "cross_entropy": lambda _, used: [*_cross_entropy(used), _cells(used)],
    "cross_entropy_test": _cross_entropy_test,
    "overlap_test": _overlap_test,
}
