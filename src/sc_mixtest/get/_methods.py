"""A paragraph for a paper, from the stored settings."""

from collections.abc import Callable
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.store import Result, read_result
from sc_mixtest.get._tables import settings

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
    result, used = read_result(adata, key), settings(adata, key)
    sentences = [*_WRITERS[result.tool](result, used), f"The analysis used sc-mixtest {used['version']}"]
    return " ".join(f"{sentence}." for sentence in sentences if sentence).removesuffix(".") + f" (seed {used['rng']})."


def _listed(values: Any) -> str:
    *first, last = map(str, values if isinstance(values, list) else [values])
    return f"{', '.join(first)} and {last}" if first else last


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
    return f"{used['n_cells']:,} cells took part" + (f", leaving out {_listed(left_out)}" if left_out else "")


_MIXING = (
    "The mixing score is Pearson's statistic of the batches among neighbours, with its sampling noise removed, scaled "
    "so that shuffled labels give 1 and fully separate batches 0"
)


def _unassessed(result: Result) -> str:
    states = result.table("state").drop_duplicates("state")
    n_out = (states["status"] != "ok").sum()
    return f"{n_out} of {len(states)} states had too few cells from a second batch to be scored" if n_out else ""


def _mixing(result: Result, used: Settings) -> list[str]:
    neighbors = f"each cell's {_listed(used['n_neighbors'])} nearest neighbours"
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


_WRITERS: dict[str, Callable[[Result, Settings], list[str]]] = {
    "within_state_mixing": _mixing,
    "unrestricted_mixing": _mixing,
    "mixing_sensitivity": _mixing,
}
