"""The overlap test."""

from typing import Any

from anndata import AnnData

from sc_mixtest._adata.destination import check_destination
from sc_mixtest._adata.labels import Mask
from sc_mixtest._adata.representation import choose_representation, read_coordinates, recorded
from sc_mixtest._adata.store import write_result
from sc_mixtest._checks import Seed, whole_number
from sc_mixtest._core.comparison.overlap import compare_neighborhoods
from sc_mixtest._core.comparison.units import Comparison
from sc_mixtest._core.search import Effort
from sc_mixtest._core.types import Ints
from sc_mixtest._progress import progress
from sc_mixtest.tl._searching import neighbor_count, open_runner, resolve_search, search_params
from sc_mixtest.tl._study import read_study
from sc_mixtest.tl._study_table import comparison_table, warn_of_limits

_CELLS_WITHOUT_REPLICATES = 1000


def overlap_test(
    adata: AnnData,
    groupby: str,
    *,
    replicate_key: str | None,
    state_key: str | None = None,
    block_key: str | None = None,
    reference: object = None,
    correction: str = "holm",
    n_permutations: int | None = None,
    min_cells: int = 10,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    n_neighbors: int = 30,
    max_cells: int | None = None,
    metric: str = "euclidean",
    search: Any = "auto",
    mask_obs: Mask = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "overlap_test",
    copy: bool = False,
) -> AnnData | None:
    """Test whether groups lie in different places, by the overlap of their neighbourhoods. It needs no map.

    ``overlap`` is Morisita's index: 1 for the same distribution, and 0 for disjoint ones. The parameters that are
    not listed are those of `cross_entropy_test`.

    Parameters
    ----------
    max_cells
        The most cells that a unit gives. Without replicates it is 1,000, and otherwise there is no limit.
    n_permutations
        By default, 9,999 arrangements of replicates, or 999 of cells.
    use_rep, n_pcs, n_neighbors, metric, search
        As in `within_state_mixing`.

    Returns
    -------
    Writes ``uns[key_added]``, which `sc_mixtest.get.comparisons` and `sc_mixtest.get.distances` read.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> adata = smt.datasets.simulated_samples()
    >>> smt.tl.overlap_test(adata, "condition", replicate_key="sample", reference="control")
    >>> table = smt.get.comparisons(adata, "overlap_test")
    >>> table.loc[table["pvalue_adj"] < 0.05, "group1"].tolist()
    ['treated']
    """
    check_destination(adata, key_added, (), copy)
    how, n_neighbors = resolve_search(metric, search, rng), neighbor_count(n_neighbors)
    if max_cells is not None:
        max_cells = whole_number("max_cells", max_cells, 2)
    elif replicate_key is None:
        max_cells = _CELLS_WITHOUT_REPLICATES
    keys = {"groupby": groupby, "replicate_key": replicate_key, "state_key": state_key, "block_key": block_key}
    study = read_study(adata, keys, reference, correction, n_permutations, min_cells, mask_obs)
    n_permutations = study.n_permutations
    representation = choose_representation(adata, use_rep, n_pcs, recorded(adata, "neighbors"))

    thinned = [(comparison, comparison.thinned_sizes(max_cells)) for comparison in study.comparisons]
    n_searched = sum(int(sizes.sum()) for _, sizes in thinned)
    with open_runner(n_jobs) as runner, progress("Overlap test", n_searched) as advance:
        x = read_coordinates(adata, representation, study.cells.used, runner, how.metric)

        def compare(job: tuple[Comparison, Ints]) -> tuple[dict[str, Any], list[Effort]]:
            comparison, sizes = job
            settings = x, n_neighbors, n_permutations, how
            return runner.run(compare_neighborhoods, int(sizes.sum()), advance, comparison, sizes, *settings)

        results = runner.each(compare, thinned)
    table = comparison_table(study, [row for row, _ in results], ["overlap"])
    warn_of_limits(table)
    params = {
        **study.params,
        **vars(representation),
        **search_params(how, (effort for _, efforts in results for effort in efforts)),
        "n_dims": x.shape[1],
        "n_neighbors": n_neighbors,
        "max_cells": max_cells,
    }
    return write_result(adata, key_added, "overlap_test", params, {"comparisons": table}, labels=[groupby], copy=copy)
