"""Decide what a map was made from, and with which kernel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.maps import Map, map_inputs, share_kept
from sc_mixtest._adata.representation import Representation, choose_representation, count_columns, read_coordinates
from sc_mixtest._checks import number_above, one_of
from sc_mixtest._core.coordinates import take_rows
from sc_mixtest._core.cross_entropy.fit import balance, spread
from sc_mixtest._core.cross_entropy.points import Tsne, Umap
from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Search
from sc_mixtest._core.search.metrics import prepare
from sc_mixtest._core.types import Bools, Floats, Ints
from sc_mixtest._messages import InputError, in_python, named, warn
from sc_mixtest._words import listed
from sc_mixtest.tl._map_input import Fits, Space, settle
from sc_mixtest.tl._searching import checked_perplexity, neighbor_count, resolve_search

_PERPLEXITY_OF_OTHER_MAPS = 30
_LEAST_KEPT = 0.9
_LEAST_BALANCE = 0.9
_FEWEST_TO_BALANCE = 500  # scanpy's learning rate keeps a smaller t-SNE from settling.
_SAME_SPREAD = 1e-6


@dataclass(frozen=True)
class MapCells:
    """One map: all the cells that take part, the rows of this map's, and their places on it."""

    used: Bools
    rows: Ints
    y: Floats


@dataclass(frozen=True)
class MapSettings:
    """A map's settings and input, with the names of those that came from neither the arguments nor its own record."""

    found: Map
    model: Tsne | Umap
    representation: Representation
    metric: str
    x: Any
    assumed: list[str]
    measured: bool


def resolve_map(
    adata: AnnData, found: Map, cells: MapCells, passed: Mapping[str, Any], runner: Runner, seed: int
) -> MapSettings:
    """Complete the arguments of `cross_entropy` that were left as None, and check them against the map."""
    if found.record.get("n_cells") == len(cells.rows) and not _is_as_recorded(found, "map_spread", cells.y, True):
        found = replace(found, record={})  # Another map has taken the place of the one that the record describes.
    kernel = passed["kernel"]
    if kernel is None:
        has_curve = passed["a"] is not None or passed["b"] is not None
        kernel = "umap" if found.maker == "umap" or (found.maker == "other" and has_curve) else "tsne"
    if one_of("kernel", kernel, ("tsne", "umap")) == "umap" and found.maker == "other":
        found = replace(found, maker="umap")
    names = ["use_rep", "n_pcs", "metric"] + ["n_neighbors"] * (kernel == "umap")
    options = map_inputs(adata, found, {name: passed[name] for name in names})
    kernel_settings = {name: passed[name] for name in ("perplexity", "n_neighbors", "a", "b")}
    normalize = one_of("normalize", passed["normalize"], ("rows", "global"))
    claims = [
        (_claim(adata, found, inputs, passed), _model(kernel, found, inputs, kernel_settings, normalize))
        for inputs in options
    ]
    is_vouched_for = passed["use_rep"] is not None
    _check_cells(adata, found, cells.rows, is_vouched_for)

    def read(space: Space) -> tuple[Representation, Any]:
        is_named = is_vouched_for or "input_spread" in found.record  # `embed` has judged its own input.
        chosen = choose_representation(adata, space.use_rep if is_named else None, space.n_pcs, vars(space))
        return chosen, read_coordinates(adata, chosen, cells.used, runner, space.metric)

    fits = Fits(adata, found, cells.y, cells.rows, runner, seed)
    claim, model = claims[0] if len(claims) == 1 else _one_graph(fits, found, claims)
    check_size(found.key, len(cells.rows), model)
    assumed = [name for name in names if passed[name] is None and name not in found.record]
    if claim and "input_spread" in found.record:
        representation, x = read(claim)
        if _is_as_recorded(found, "input_spread", prepare(take_rows(x, cells.rows), claim.metric), False):
            return MapSettings(found, model, representation, claim.metric, x, assumed, measured=False)

    is_silent_on_pcs = found.maker == "tsne" and "n_cells" not in found.record
    fixed = set(vars(claim)) - ({"n_pcs"} if is_silent_on_pcs else set()) if claim and found.record else set()
    best = fits.best(claim, passed["metric"])
    if fits.is_related(best):
        space = settle(fits, found, claim, best, fixed, passed)
    else:
        space = claim or best
        _object(
            f"The neighbours on {found.key!r} have nothing to do with those in {space}, or in any other coordinates. "
            f"The map's input may be gone, or its rows may be in another order.{_subset_advice()}",
            is_vouched_for,
        )
    representation, x = read(space)
    if found.maker == "tsne" and isinstance(model, Tsne) and not fits.beats(best, space, surely=True):
        _check_balance(found, take_rows(x, cells.rows), cells.y, model, space, runner, seed, is_vouched_for)
    measured = space != claim or not (found.record or is_vouched_for)
    return MapSettings(found, model, representation, space.metric, x, assumed, measured)


def _is_as_recorded(found: Map, name: str, x: Floats, otherwise: bool) -> bool:
    return math.isclose(spread(x), found.record[name], rel_tol=_SAME_SPREAD) if name in found.record else otherwise


def _claim(adata: AnnData, found: Map, inputs: Mapping[str, Any], passed: Mapping[str, Any]) -> Space | None:
    """Return the space that the arguments and the records point to, if they point to one."""
    metric = resolve_search(inputs["metric"], "auto", 0).metric
    if inputs["use_rep"] is None:
        return None
    chosen = choose_representation(adata, None, passed["n_pcs"], inputs)
    if chosen.use_rep == found.key:
        raise InputError(f"{named('use_rep', found.key)} is the map itself. Name the space that it was made from.")
    count_columns(adata, chosen)
    return Space(chosen.use_rep, chosen.n_pcs, metric)


def _one_graph(fits: Fits, found: Map, claims: list[tuple[Space | None, Tsne | Umap]]) -> tuple[Space, Tsne | Umap]:
    """Choose among the neighbour graphs that a UMAP may have been made from."""
    known = [(space, model) for space, model in claims if space]
    top = fits.top([space for space, _ in known]) if known else None
    rivals = [(space, model) for space, model in known if top and not fits.beats(top, space)]
    if len(rivals) != 1:
        graphs = listed(f"{model.k + 1} neighbours in {space}" for space, model in rivals)
        options = listed(map(named, ("use_rep", "n_pcs", "metric", "n_neighbors")))
        raise InputError(
            f"scanpy does not record which neighbour graph {found.key!r} was made from, and the map does not tell them "
            f"apart{graphs and f' ({graphs})'}. Pass whichever of {options} singles out its graph."
        )
    return rivals[0]


def _object(doubt: str, is_vouched_for: bool) -> None:
    """Refuse, unless the caller has named the map's input, which is obeyed."""
    if not is_vouched_for:
        raise InputError(
            f"{doubt} Make the map again; or, to score it as it is, name its input with {named('use_rep')}."
        )
    warn(f"{doubt} Its cross entropy may mislead.")


def _subset_advice() -> str:
    return in_python(
        " To compare some cells, score the whole map and pass mask_obs to the test; for separate maps, pass map_key."
    )


def _check_cells(adata: AnnData, found: Map, rows: Ints, is_vouched_for: bool) -> None:
    kept = share_kept(adata, found, rows)
    if "n_cells" in found.record:
        counts = f"{found.key!r} was made from {found.record['n_cells']:,} cells, but {len(rows):,} are scored"
    else:
        counts = (
            f"By its neighbour graph, only about {kept:.0%} of the cells that {found.key!r} was made from are scored"
        )
    doubt = f"{counts}, which changes their neighbours.{_subset_advice()}"
    if not _LEAST_KEPT <= kept <= 1:
        _object(doubt, is_vouched_for)
    elif kept < 1:
        warn(doubt)


def _check_balance(
    found: Map, x: Floats, y: Floats, model: Tsne, space: Space, runner: Runner, seed: int, is_vouched_for: bool
) -> None:
    # In three dimensions, libraries differ in their kernels.
    if y.shape[1] == 2 and balance(runner, x, y, model, Search(space.metric, "auto", seed)) < _LEAST_BALANCE:
        _object(
            f"{found.key!r} does not keep neighbours as close as a t-SNE of these cells would, even in {space}, which "
            "fits it best. Cells may have been removed or added since it was made, it may have been rescaled, or its "
            f"input may be gone.{_subset_advice()}",
            is_vouched_for or len(y) < _FEWEST_TO_BALANCE,
        )


def check_size(name: str, n_cells: int, model: Tsne | Umap) -> None:
    """Refuse a map that is smaller than one neighbourhood."""
    if n_cells <= model.k:
        is_tsne = isinstance(model, Tsne)
        setting = (
            named("perplexity", model.perplexity) if isinstance(model, Tsne) else named("n_neighbors", model.k + 1)
        )
        raise InputError(
            f"The map {name!r} has {n_cells} cells, but {'3 × ' * is_tsne}{setting} needs at least {model.k + 1}. "
            "Use more cells, or make the map with a smaller neighbourhood."
        )


def _model(kernel: str, found: Map, record: Mapping[str, Any], passed: dict[str, Any], normalize: str) -> Tsne | Umap:
    """Complete the kernel's settings from what was recorded."""
    known = {name: found.record.get(name) for name in ("a", "b")} | {"n_neighbors": record.get("n_neighbors")}
    if kernel == "tsne":
        known = {"perplexity": found.record.get("perplexity") if found.maker == "tsne" else _PERPLEXITY_OF_OTHER_MAPS}
    foreign = [name for name, value in passed.items() if value is not None and name not in known]
    if kernel == "umap" and normalize != "rows":
        foreign.append("normalize")
    if foreign:
        raise InputError(
            f"The {kernel} kernel has no {' or '.join(map(named, foreign))}. "
            f"Leave that out{in_python(', or pass another kernel')}."
        )
    settings = {name: known[name] if passed[name] is None else passed[name] for name in known}
    if missing := [name for name, value in settings.items() if value is None]:
        hint = " umap-learn keeps the curve as `_a` and `_b` on its model." if "a" in missing else ""
        options = ", ".join(dict.fromkeys(named(name) + in_python("=") for name in missing))
        raise InputError(
            f"The map {found.key!r} did not record its settings. Pass {options} as the map was made, "
            + in_python(f"or use smt.tl.embed.{hint}", "or let a new map be made.")
        )
    if kernel == "tsne":
        return Tsne(checked_perplexity(settings["perplexity"]), normalize)
    return Umap(neighbor_count(settings["n_neighbors"], 3), *(number_above(name, settings[name], 0) for name in "ab"))
