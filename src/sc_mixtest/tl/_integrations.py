"""Choose between embeddings."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Mask, select_cells
from sc_mixtest._adata.representation import choose_representation, count_columns, read_coordinates
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, required_key
from sc_mixtest._core.mixing import CELL_COLUMNS
from sc_mixtest._core.mixing.purity import state_purity
from sc_mixtest._core.mixing.states import score_states
from sc_mixtest._core.search import Effort
from sc_mixtest._core.types import Floats
from sc_mixtest._messages import InputError, named
from sc_mixtest._progress import progress, share
from sc_mixtest.tl._integration_tables import integration_tables
from sc_mixtest.tl._mixing_inputs import batches_and_states, mixing_settings, warn_if_unassessed
from sc_mixtest.tl._mixing_tables import mixing_tables, stacked
from sc_mixtest.tl._searching import open_runner, search_params

MAX_EMBEDDINGS = 100


def compare_integrations(
    adata: AnnData,
    use_reps: Sequence[str],
    batch_key: str = "batch",
    state_key: str = "cell_type",
    *,
    n_pcs: int | None = None,
    n_neighbors: int = 30,
    metric: str = "euclidean",
    n_permutations: int = 0,
    search: Any = "auto",
    per_cell: bool = False,
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    client: Any = None,
    rng: Seed = 0,
    key_added: str = "integrations",
    copy: bool = False,
) -> AnnData | None:
    """Score several embeddings on the same cells and states, with ``mixing`` beside ``purity``.

    Noise mixes perfectly, so an embedding is ranked only if it keeps the states apart. Include the uncorrected PCA:
    a lost state is one whose purity is far below its best in any embedding. Purity cannot see structure lost within
    a state, and it favours methods that were given the state labels.

    The parameters that are not listed are those of `within_state_mixing`. Purity always comes from an exact search.

    Parameters
    ----------
    use_reps
        Keys of ``obsm``, or ``"X"``.
    per_cell
        Also write each embedding's per-cell scores, as ``obs[f"{key_added}_{use_rep}_{score}"]``.

    Returns
    -------
    Writes ``uns[key_added]``, which `sc_mixtest.get.integrations` reads.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.compare_integrations(adata, ["X_pca", "X_corrected", "X_merged", "X_noise"])
    >>> summary = smt.get.integrations(adata).query("weighting == 'states'")
    >>> dict(zip(summary["use_rep"], summary["verdict"]))
    {'X_corrected': 'ranked', 'X_pca': 'ranked', 'X_merged': 'loses states', 'X_noise': 'no state structure'}
    """
    names = [use_reps] if isinstance(use_reps, str) else list(use_reps)
    if not 0 < len(set(names)) == len(names) <= MAX_EMBEDDINGS or None in names:
        raise InputError(f"{named('use_reps', use_reps)} must name from 1 to {MAX_EMBEDDINGS} embeddings, each once.")
    settings = mixing_settings([n_neighbors], n_permutations, metric, search, rng, keep_cells=per_cell)
    k, how = settings.n_neighbors[0], settings.search
    columns = [f"{key_added}_{name}_{score}".replace("/", "_") for name in names for score in CELL_COLUMNS if per_cell]
    check_destination(adata, key_added, columns, copy)
    keys: dict[str, str | None] = {
        "batch_key": required_key("batch_key", batch_key),
        "state_key": required_key("state_key", state_key),
    }
    cells = select_cells(adata, mask_obs, keys)
    batches, states = batches_and_states(cells)
    representations = {name: choose_representation(adata, name, n_pcs, {}) for name in names}
    n_dims = [count_columns(adata, representation) for representation in representations.values()]

    by_state, by_batch = {}, {}
    efforts: list[Effort] = []
    cell_scores: list[Floats] = []
    total = len(names) * cells.counts["n_cells"]
    with open_runner(n_jobs, client) as runner, progress("Comparing embeddings", total) as advance:
        for name, representation in representations.items():
            x = read_coordinates(adata, representation, cells.used, runner, how.metric)
            results, scores = score_states(runner, share(advance, 0.7), x, states.codes, batches.codes, settings)
            purity, nearest_other = state_purity(runner, share(advance, 0.3), x, states.codes, k, how)
            cell_scores += list(scores)
            del x  # Before the next one is loaded.
            tables = mixing_tables(results, 0, states, batches)
            by_state[name], by_batch[name] = tables["state"], tables["batch"]
            place = list(by_state[name].columns).index("mixing") + 1
            by_state[name].insert(place, "nearest_other_state", states.categorical(nearest_other))
            by_state[name].insert(place, "purity", purity)
            efforts += [effort for state in results if (effort := state.scores[0].effort)]
    warn_if_unassessed(results, batch_key)

    params = {
        **keys,
        "use_reps": names,
        "n_pcs": n_pcs,
        "n_dims": n_dims,
        "n_neighbors": k,
        "n_permutations": settings.n_permutations,
        **search_params(how, efforts),
        **cells.counts,
    }
    tables = {**integration_tables(by_state, how.seed), "batch": stacked(by_batch, "use_rep")}
    return write_result(
        adata,
        key_added,
        "compare_integrations",
        params,
        tables,
        columns=dict(zip(columns, cell_scores, strict=True)),
        copy=copy,
    )
