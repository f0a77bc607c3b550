"""The options that every searching tool shares."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from sc_mixtest._checks import Seed, number_above, one_of, seed_from, thread_count, whole_number
from sc_mixtest._core.runner import Runner, threads
from sc_mixtest._core.search import TARGET_RECALL, Effort, Search
from sc_mixtest._core.search.metrics import ALIASES, METRICS
from sc_mixtest._messages import InputError, named, warn

MAX_NEIGHBORS = 3000
MAX_PERMUTATIONS = 1_000_000


def neighbor_count(value: object, least: int = 2) -> int:
    """Check ``n_neighbors``."""
    return whole_number("n_neighbors", value, least, MAX_NEIGHBORS)


def checked_perplexity(value: object) -> float:
    """Check ``perplexity``, which sets the number of neighbours to three times itself."""
    perplexity = number_above("perplexity", value, 1)
    if 3 * perplexity > MAX_NEIGHBORS:
        raise InputError(f"{named('perplexity', value)} must be at most {MAX_NEIGHBORS // 3:,}.")
    return perplexity


def resolve_search(metric: str, search: Any, rng: Seed) -> Search:
    """Check ``metric``, ``search`` and ``rng``."""
    metric = one_of("metric", ALIASES.get(metric, metric), METRICS)
    if isinstance(search, str) or not all(hasattr(search, name) for name in ("fit_transform", "get_params")):
        return Search(metric, one_of("search", search, ("auto", "exact", "approximate")), seed_from(rng))
    settings = search.get_params()
    theirs = settings.get("metric", metric)
    if theirs == "minkowski":
        theirs = {1: "manhattan", 2: "euclidean"}.get(settings.get("p", 2), theirs)
    if ALIASES.get(theirs, theirs) != metric:
        raise InputError(
            f"The `search` transformer uses the metric {theirs!r}, but {named('metric', metric)}. Make them agree."
        )
    return Search(metric, search, seed_from(rng))


def search_params(search: Search, efforts: Iterable[Effort]) -> dict[str, Any]:
    """Return what to store about the searches: what was asked for, and the least exact that was done."""
    effort = Effort.weakest(efforts)
    if effort.recall < TARGET_RECALL:
        warn(
            f"The `search` transformer found only {effort.recall:.1%} of the true neighbours, which biases the "
            f"scores. Make it search harder, or use {named('search', 'auto')}."
        )
    return {
        "metric": search.metric,
        "search": search.method if isinstance(search.method, str) else type(search.method).__name__,
        "search_used": effort.method,
        "recall": effort.recall,
        "rng": search.seed,
    }


def open_runner(n_jobs: int | None, client: Any = None) -> AbstractContextManager[Runner]:
    """Run on the cluster if there is one, else on threads."""
    n_threads = thread_count(n_jobs)
    if client is None:
        return threads(n_threads)
    from sc_mixtest._core.cluster import cluster

    return cluster(client)
