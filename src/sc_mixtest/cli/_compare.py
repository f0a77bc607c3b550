"""``sc-mixtest compare``: one joint map, cross entropy, and both tests."""

from contextlib import ExitStack
from typing import Any

import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest._words import counted
from sc_mixtest.cli._cells import ChosenCells, balanced
from sc_mixtest.cli._compare_figures import TESTS, draw_groups, draw_samples
from sc_mixtest.cli._compare_findings import describe_findings
from sc_mixtest.cli._design import recheck_design
from sc_mixtest.cli._from_sheet import from_sheet
from sc_mixtest.cli._from_store import from_store
from sc_mixtest.cli._inputs import announce_channels, describe_inputs
from sc_mixtest.cli._messages import noting, quiet, say
from sc_mixtest.cli._output import Destination
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._request import Request
from sc_mixtest.cli._store import is_store, open_store


def run_compare(request: Request, destination: Destination) -> Part:
    """Compare the groups of a sheet or a store."""
    notes: list[str] = []
    with ExitStack() as stack:
        with noting(notes):
            if is_store(request.source):
                destination.protect([request.source])
                cells = from_store(stack.enter_context(open_store(request.source)), request)
            else:
                cells = from_sheet(request, destination)
        return compare_cells(cells, notes)


def compare_cells(cells: ChosenCells, notes: list[str]) -> Part:
    """Map, score, test and draw."""
    request, mapped = cells.request, cells.adata
    with noting(notes):
        if request.basis:
            _score(mapped, request)
            if request.cells:
                cells.adata = balanced(mapped, cells.sample_key, cells.available, request)
        recheck_design(cells, notes)
        announce_channels(cells, notes)
        if not request.basis:
            _map_and_score(mapped, request)
    with quiet():
        part = _test_and_draw(cells)
    part.cautions = notes + part.cautions
    return part


def _test_and_draw(cells: ChosenCells) -> Part:
    adata, request = cells.adata, cells.request
    used = smt.get.settings(adata, "cross_entropy")
    say(f"Testing in the {used['n_dims']} dimensions of {used['use_rep']}")
    space = {name: used[name] for name in ("use_rep", "n_pcs", "metric")}
    smt.tl.cross_entropy_test(adata, **request.design, **request.running)
    smt.tl.overlap_test(adata, **request.design, **space, **request.running)
    part = Part("Do the groups differ?", request.source.name)
    part.tables = {key: smt.get.comparisons(adata, key) for key in TESTS.values()}
    if request.state and adata.obs.groupby(cells.sample_key, observed=True)[request.state].nunique().max() == 1:
        # With one state a sample, frequencies would show the subsampling and not the biology.
        part.tables = {key: table.drop(columns=["frequency1", "frequency2"]) for key, table in part.tables.items()}
    part.settings = {key: smt.get.settings(adata, key) for key in TESTS.values()}
    describe_findings(part, request, n_samples=len(cells.available))
    describe_inputs(part, cells)
    part.methods += [smt.get.methods(adata, key) for key in TESTS.values()]

    say("Drawing")
    draw_groups(part, adata, request)
    draw_samples(part, cells, space)
    part.tables["cross_entropy_cells"] = _cell_table(adata, used["basis"])
    return part


def _map_options(request: Request) -> dict[str, Any]:
    given = {
        "use_rep": request.rep,
        "n_pcs": request.pcs,
        "perplexity": request.perplexity,
        "n_neighbors": request.neighbors,
    }
    return {name: value for name, value in given.items() if value is not None} | request.running


def _score(adata: AnnData, request: Request) -> None:
    a, b = request.umap_ab or (None, None)
    smt.tl.cross_entropy(adata, str(request.basis), a=a, b=b, **_map_options(request))
    used = smt.get.settings(adata, "cross_entropy")
    if "use_rep" in used["assumed"]:
        say(f"{used['basis']} is taken to have been made from {used['use_rep']}. If it was not, give --rep.")


def _map_and_score(adata: AnnData, request: Request) -> None:
    method = request.method or "tsne"
    say(f"Making one {'UMAP' if method == 'umap' else 't-SNE'} of {counted(adata.n_obs, 'cell')}")
    smt.tl.embed(adata, method, **_map_options(request))
    smt.tl.cross_entropy(adata, f"X_{method}", **request.running)


def _cell_table(adata: AnnData, basis: str) -> pd.DataFrame:
    coordinates = pd.DataFrame(adata.obsm[basis][:]).to_numpy()
    table: pd.DataFrame = adata.obs.assign(**{f"{basis}_{at + 1}": axis for at, axis in enumerate(coordinates.T)})
    table.insert(0, "cell_id", table.index, allow_duplicates=True)
    return table.loc[:, ~table.columns.duplicated(keep="last")]
