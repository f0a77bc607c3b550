"""What the mixing tools and the comparison of integrations both check."""

from collections.abc import Iterable, Sequence
from typing import Any

from sc_mixtest._adata.labels import Cells, Labels, one_label
from sc_mixtest._checks import Seed, whole_number
from sc_mixtest._core.mixing.states import Settings, State
from sc_mixtest._messages import warn
from sc_mixtest.tl._searching import MAX_PERMUTATIONS, neighbor_count, resolve_search


def mixing_settings(
    n_neighbors: Iterable[int], n_permutations: int, metric: str, search: Any, rng: Seed, *, keep_cells: bool
) -> Settings:
    """Check the options that say what to compute."""
    return Settings(
        sorted({neighbor_count(k) for k in n_neighbors}),
        whole_number("n_permutations", n_permutations, 0, MAX_PERMUTATIONS),
        resolve_search(metric, search, rng),
        keep_cells,
    )


def batches_and_states(cells: Cells) -> tuple[Labels, Labels]:
    """Return the two labels; without states, all cells are one."""
    states = cells.labels.get("state_key") or one_label(len(cells.used), "all cells (unrestricted)").among(cells.used)
    return cells.labels["batch_key"], states


def warn_if_unassessed(results: Sequence[State], batch_key: str | None) -> None:
    """Say so if no state has a score."""
    if all(state.status != "ok" for state in results):
        warn(
            f"No state has enough cells from two batches of {batch_key!r}, so every `mixing` is NaN. "
            "That is evidence of neither success nor failure; the `status` column gives each reason."
        )
