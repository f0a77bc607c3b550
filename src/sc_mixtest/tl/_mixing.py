"""The mixing tools."""

from collections.abc import Iterable, Sequence
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Mask, select_cells
from sc_mixtest._adata.representation import choose_representation, read_coordinates, recorded
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, required_key
from sc_mixtest._core.mixing import CELL_COLUMNS
from sc_mixtest._core.mixing.states import Settings, score_states
from sc_mixtest._messages import InputError, named
from sc_mixtest._progress import progress
from sc_mixtest.tl._mixing_inputs import batches_and_states, mixing_settings, warn_if_unassessed
from sc_mixtest.tl._mixing_tables import mixing_tables, stacked
from sc_mixtest.tl._searching import open_runner, search_params


def within_state_mixing(
    adata: AnnData,
    batch_key: str = "batch",
    state_key: str = "cell_type",
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    n_neighbors: int = 30,
    metric: str = "euclidean",
    n_permutations: int = 199,
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    client: Any = None,
    rng: Seed = 0,
    key_added: str = "mixing",
    copy: bool = False,
) -> AnnData | None:
    """Score how well batches are mixed among the cells of each state.

    Neighbours are searched within each state, and compared with that state's own batch composition. The headline
    score, ``mixing``, is 1 when batches are as mixed as shuffled labels and 0 when each keeps to itself, whatever
    their number and sizes. It cannot see lost biology: `compare_integrations` adds ``purity`` for that.

    Parameters
    ----------
    adata
        In memory, backed or lazy. Only the two label columns and the representation are read.
    batch_key, state_key
        Columns of ``obs``. Cells that miss either label take no part, and are counted.
    use_rep
        ``"X"`` or a key of ``obsm``. By default, what ``sc.pp.neighbors`` recorded; else ``X`` if it has at most 50
        variables; else the PCA.
    n_pcs
        Use only this many columns of an ``obsm`` representation.
    n_neighbors
        Other cells in a neighbourhood. A state uses at most half of its cells.
    metric
        ``"euclidean"``, ``"cosine"`` or ``"correlation"``; or, more slowly, ``"manhattan"``, ``"chebyshev"``,
        ``"canberra"`` or ``"hamming"``.
    n_permutations
        Shuffles of the batch labels behind each state's p-value. 0 gives none.
    search
        ``"auto"`` is exact while that is cheap, and otherwise ``"approximate"``, which works until its measured
        recall is 0.99. Or ``"exact"``, or a scikit-learn neighbours transformer.
    mask_obs
        The cells that take part: a boolean array, or the name of a boolean column.
    n_jobs
        Threads; by default, the cores that this process may use. It never changes the result.
    client
        A ``dask.distributed.Client`` to run on, with the same result.
    rng
        Seeds the breaking of ties and the shuffles.
    key_added
        Names the result.
    copy
        Return a changed copy, instead of writing to ``adata``.

    Returns
    -------
    Writes ``uns[key_added]``, which `sc_mixtest.get.mixing` reads, and ``obs[key_added + "_" + score]`` for
    ``entropy``, ``entropy_norm``, ``inverse_simpson``, ``discrepancy``, ``kl``, ``chi2`` and ``chi2_pvalue``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.within_state_mixing(adata)
    >>> smt.get.mixing(adata).set_index("state")["mixing"].round(1).loc[["mixed", "separated"]].tolist()
    [1.0, 0.0]
    """
    keys: dict[str, str | None] = {"batch_key": batch_key, "state_key": required_key("state_key", state_key)}
    settings = mixing_settings([n_neighbors], n_permutations, metric, search, rng, keep_cells=True)
    return _run("within_state_mixing", adata, keys, settings, use_rep, n_pcs, mask_obs, n_jobs, client, key_added, copy)


def unrestricted_mixing(
    adata: AnnData,
    batch_key: str = "batch",
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    n_neighbors: int = 30,
    metric: str = "euclidean",
    n_permutations: int = 199,
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    client: Any = None,
    rng: Seed = 0,
    key_added: str = "unrestricted_mixing",
    copy: bool = False,
) -> AnnData | None:
    """Score mixing over all cells, against the pooled batch composition.

    This rewards an integration for merging unlike states, and punishes batches for differing in composition. Use it
    where there are no state labels, or for contrast. Parameters and results are those of `within_state_mixing`, with
    one state, named ``"all cells (unrestricted)"``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.unrestricted_mixing(adata)
    >>> smt.get.mixing(adata, key="unrestricted_mixing")["state"].tolist()
    ['all cells (unrestricted)']
    """
    keys: dict[str, str | None] = {"batch_key": batch_key, "state_key": None}
    settings = mixing_settings([n_neighbors], n_permutations, metric, search, rng, keep_cells=True)
    return _run("unrestricted_mixing", adata, keys, settings, use_rep, n_pcs, mask_obs, n_jobs, client, key_added, copy)


def mixing_sensitivity(
    adata: AnnData,
    batch_key: str = "batch",
    state_key: str = "cell_type",
    *,
    n_neighbors: Sequence[int] = (10, 30, 90),
    use_rep: str | None = None,
    n_pcs: int | None = None,
    metric: str = "euclidean",
    n_permutations: int = 0,
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    client: Any = None,
    rng: Seed = 0,
    key_added: str = "mixing_sensitivity",
    copy: bool = False,
) -> AnnData | None:
    """Score within-state mixing at several neighbourhood sizes, from one search.

    A score that rises with the size means that batches keep to themselves only at close range. Parameters are those
    of `within_state_mixing`. Nothing is written to ``obs``, and each table gains ``n_neighbors_requested``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_batches()
    >>> smt.tl.mixing_sensitivity(adata, n_neighbors=(10, 50))
    >>> smt.get.mixing(adata, "summary", key="mixing_sensitivity")["n_neighbors_requested"].tolist()
    [10, 10, 50, 50]
    """
    if not isinstance(n_neighbors, Iterable) or not (sizes := list(n_neighbors)):
        raise InputError(f"{named('n_neighbors', n_neighbors)} must list some sizes, such as (10, 30, 90).")
    keys: dict[str, str | None] = {"batch_key": batch_key, "state_key": required_key("state_key", state_key)}
    settings = mixing_settings(sizes, n_permutations, metric, search, rng, keep_cells=False)
    return _run("mixing_sensitivity", adata, keys, settings, use_rep, n_pcs, mask_obs, n_jobs, client, key_added, copy)


def _run(
    tool: str,
    adata: AnnData,
    keys: dict[str, str | None],
    settings: Settings,
    use_rep: str | None,
    n_pcs: int | None,
    mask_obs: Mask,
    n_jobs: int | None,
    client: Any,
    key_added: str,
    copy: bool,
) -> AnnData | None:
    required_key("batch_key", keys["batch_key"])
    columns = [f"{key_added}_{name}" for name in CELL_COLUMNS] if settings.keep_cells else []
    check_destination(adata, key_added, columns, copy)
    cells = select_cells(adata, mask_obs, keys)
    batches, states = batches_and_states(cells)
    representation = choose_representation(adata, use_rep, n_pcs, recorded(adata, "neighbors"))

    with open_runner(n_jobs, client) as runner, progress("Scoring mixing", cells.counts["n_cells"]) as advance:
        x = read_coordinates(adata, representation, cells.used, runner, settings.search.metric)
        results, scores = score_states(runner, advance, x, states.codes, batches.codes, settings)
    warn_if_unassessed(results, keys["batch_key"])

    by_size = {k: mixing_tables(results, at, states, batches) for at, k in enumerate(settings.n_neighbors)}
    tables = by_size[settings.n_neighbors[0]]
    if not settings.keep_cells:
        tables = {name: stacked({k: by_size[k][name] for k in by_size}, "n_neighbors_requested") for name in tables}
    params = {
        **keys,
        **vars(representation),
        "n_dims": x.shape[1],
        "n_neighbors": settings.n_neighbors[0] if settings.keep_cells else settings.n_neighbors,
        "n_permutations": settings.n_permutations,
        **search_params(settings.search, (effort for state in results if (effort := state.scores[0].effort))),
        **cells.counts,
    }
    return write_result(
        adata,
        key_added,
        tool,
        params,
        tables,
        columns=dict(zip(columns, scores, strict=True)),
        labels=keys.values(),
        values=columns[:1],
        copy=copy,
    )
