"""``sc-mixtest compare``: one joint map, cross entropy, both tests, and their figures."""

from contextlib import ExitStack
from typing import Any

import pandas as pd
from anndata import AnnData

import sc_mixtest as smt
from sc_mixtest.cli._cells import Cells, from_sheet, from_store
from sc_mixtest.cli._compare_text import describe_findings, describe_inputs
from sc_mixtest.cli._messages import collected_notes, counted, say
from sc_mixtest.cli._output import Destination
from sc_mixtest.cli._part import Part
from sc_mixtest.cli._request import Request
from sc_mixtest.cli._store import is_store, open_store

_TESTS = {"linf": "cross_entropy_test", "overlap": "overlap_test"}
_MOST_SAMPLES_IN_A_TREE = {"linf": 100, "overlap": 48}
_MOST_STATES_DRAWN = 6


def run_compare(request: Request, destination: Destination) -> Part:
    """Compare the groups of a sheet or a store."""
    with collected_notes() as notes, ExitStack() as stack:
        if is_store(request.source):
            destination.protect([request.source])
            cells = from_store(stack.enter_context(open_store(request.source)), request)
        else:
            cells = from_sheet(request, destination)
        part = compare_cells(cells)
    part.cautions += notes
    return part


def compare_cells(cells: Cells) -> Part:
    """Map, score, test and draw."""
    request = cells.request
    _score(cells.adata, request)
    used = smt.get.settings(cells.adata, "cross_entropy")
    if request.basis and request.cells:
        cells.adata = smt.pp.balance(cells.adata, cells.sample_key, n_cells=request.cells, rng=request.seed)
    adata = cells.adata

    say("Testing")
    space = {name: used[name] for name in ("use_rep", "n_pcs", "metric")}
    smt.tl.cross_entropy_test(adata, **request.design, **request.running)
    smt.tl.overlap_test(adata, **request.design, **space, **request.running)
    part = Part("Do the groups differ?", request.source.name)
    part.tables = {key: smt.get.comparisons(adata, key) for key in _TESTS.values()}
    if request.state and adata.obs.groupby(cells.sample_key, observed=True)[request.state].nunique().max() == 1:
        # With one state a sample, frequencies would show the subsampling and not the biology.
        part.tables = {key: table.drop(columns=["frequency1", "frequency2"]) for key, table in part.tables.items()}
    part.settings = {key: smt.get.settings(adata, key) for key in _TESTS.values()}
    describe_findings(part, request)
    describe_inputs(part, cells)
    part.methods += [smt.get.methods(adata, key) for key in _TESTS.values()]

    say("Drawing")
    _draw_groups(part, adata, request)
    _draw_samples(part, cells, space)
    part.tables["cross_entropy_cells"] = _cell_table(adata, used["basis"])
    return part


def _score(adata: AnnData, request: Request) -> None:
    options: dict[str, Any] = {"use_rep": request.rep, **request.running}
    options |= {
        name: value
        for name, value in (("perplexity", request.perplexity), ("n_neighbors", request.neighbors))
        if value is not None
    }
    if request.basis:
        a, b = request.umap_ab or (None, None)
        smt.tl.cross_entropy(adata, request.basis, a=a, b=b, **options)
        return
    method = request.method or "tsne"
    say(f"Making one {'UMAP' if method == 'umap' else 't-SNE'} of {counted(adata.n_obs, 'cell')}")
    smt.tl.embed(adata, method, **options)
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
