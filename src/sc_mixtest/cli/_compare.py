"""``sc-mixtest compare``: one joint map, cross entropy, both tests, and their figures."""

from contextlib import ExitStack
from typing import Any

import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest.cli._cells import Cells, balanced
from sc_mixtest.cli._design import check_cells
from sc_mixtest.cli._findings import describe_findings
from sc_mixtest.cli._from_sheet import from_sheet
from sc_mixtest.cli._from_store import from_store
from sc_mixtest.cli._inputs import describe_inputs
from sc_mixtest.cli._messages import counted, noting, quiet, say
from sc_mixtest.cli._output import Destination
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._request import Request
from sc_mixtest.cli._store import is_store, open_store

_TESTS = {"linf": "cross_entropy_test", "overlap": "overlap_test"}
_MOST_SAMPLES_IN_A_TREE = {"linf": 100, "overlap": 48}
_MOST_STATES_DRAWN = 6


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


def compare_cells(cells: Cells, notes: list[str]) -> Part:
    """Map, score, test and draw."""
    request, mapped = cells.request, cells.adata
    with noting(notes):
        if request.basis:
            _score(mapped, request)
            if request.cells:
                cells.adata = balanced(mapped, cells.sample_key, cells.available, request)
        check_cells(cells, notes)
        if not request.basis:
            _map_and_score(mapped, request)
    with quiet():
        part = _test_and_draw(cells)
    part.cautions = notes + part.cautions
    return part


def _test_and_draw(cells: Cells) -> Part:
    adata, request = cells.adata, cells.request
    used = smt.get.settings(adata, "cross_entropy")
    say(f"Testing in the {used['n_dims']} dimensions of {used['use_rep']}")
    space = {name: used[name] for name in ("use_rep", "n_pcs", "metric")}
    smt.tl.cross_entropy_test(adata, **request.design, **request.running)
    smt.tl.overlap_test(adata, **request.design, **space, **request.running)
    part = Part("Do the groups differ?", request.source.name)
    part.tables = {key: smt.get.comparisons(adata, key) for key in _TESTS.values()}
    if request.state and adata.obs.groupby(cells.sample_key, observed=True)[request.state].nunique().max() == 1:
        # With one state a sample, frequencies would show the subsampling and not the biology.
        part.tables = {key: table.drop(columns=["frequency1", "frequency2"]) for key, table in part.tables.items()}
    part.settings = {key: smt.get.settings(adata, key) for key in _TESTS.values()}
    describe_findings(part, request, n_samples=len(cells.available))
    describe_inputs(part, cells)
    part.methods += [smt.get.methods(adata, key) for key in _TESTS.values()]

    say("Drawing")
    _draw_groups(part, adata, request)
    _draw_samples(part, cells, space)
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


def _draw_groups(part: Part, adata: AnnData, request: Request) -> None:
    part.add_figure(
        "map_enrichment",
        smt.pl.embedding(adata, request.group, color="enrichment"),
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
    for name, key in _TESTS.items():
        if not request.state and request.reference is None and part.tables[key][name].count() > 1:
            part.add_figure(f"distances_{name}", smt.pl.distances(adata, key=key), "Distances between the groups.")


def _draw_samples(part: Part, cells: Cells, space: dict[str, Any]) -> None:
    """Draw trees of the samples. Only their distances are used, so their p-values are not kept."""
    adata, request, distances = cells.adata, cells.request, []
    n_samples = len(cells.available)
    for name, key in _TESTS.items():
        measure = "L∞" if name == "linf" else "overlap"
        if n_samples > _MOST_SAMPLES_IN_A_TREE[name]:
            part.left_out.append(f"The tree by {measure} is drawn for at most {_MOST_SAMPLES_IN_A_TREE[name]} samples.")
            continue
        options = {"replicate_key": None, "n_permutations": 1, "key_added": "by sample", **request.running}
        getattr(smt.tl, key)(adata, cells.sample_key, **options, **(space if name == "overlap" else {}))
        table = smt.get.comparisons(adata, "by sample").rename(columns={"group1": "sample1", "group2": "sample2"})
        distances.append(table.set_index(["sample1", "sample2"])[name])
        if table[name].count() > 1:
            part.add_figure(
                f"dendrogram_{name}",
                smt.pl.dendrogram(adata, key="by sample", color=request.group),
                f"Samples joined by {measure}. If the groups differ, samples of one colour join each other first.",
            )
    if distances:
        part.tables["sample_distances"] = pd.concat(distances, axis="columns").reset_index()


def _cell_table(adata: AnnData, basis: str) -> pd.DataFrame:
    coordinates = pd.DataFrame(adata.obsm[basis][:]).to_numpy()
    table: pd.DataFrame = adata.obs.assign(**{f"{basis}_{at + 1}": axis for at, axis in enumerate(coordinates.T)})
    table.insert(0, "cell_id", table.index, allow_duplicates=True)
    return table.loc[:, ~table.columns.duplicated(keep="last")]
