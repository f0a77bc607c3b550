"""Decide what a map was made from, and with which kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.maps import Map, map_inputs
from sc_mixtest._adata.representation import Representation, choose_representation, recorded
from sc_mixtest._checks import number_above, one_of
from sc_mixtest._core.cross_entropy.points import Tsne, Umap
from sc_mixtest._messages import InputError, warn
from sc_mixtest.tl._searching import checked_perplexity, neighbor_count

_PERPLEXITY_OF_OTHER_MAPS = 30


@dataclass(frozen=True)
class MapSettings:
    """A map's settings, and the names of those that were neither passed nor in its own record."""

    model: Tsne | Umap
    representation: Representation
    metric: str
    assumed: list[str]


def resolve_map(adata: AnnData, found: Map, kernel: str | None, normalize: str, passed: dict[str, Any]) -> MapSettings:
    """Complete the arguments of `cross_entropy` that were left as None."""
    if kernel is None:
        has_curve = passed["a"] is not None or passed["b"] is not None
        kernel = "umap" if found.maker == "umap" or (found.maker == "other" and has_curve) else "tsne"
    if one_of("kernel", kernel, ("tsne", "umap")) == "umap" and found.maker == "other":
        found = replace(found, maker="umap")
    names = ["use_rep", "n_pcs", "metric"] + ["n_neighbors"] * (kernel == "umap")
    inputs = map_inputs(adata, found, {name: passed[name] for name in names})
    kernel_settings = {name: passed[name] for name in ("perplexity", "n_neighbors", "a", "b")}
    model = _model(kernel, found, inputs, kernel_settings, one_of("normalize", normalize, ("rows", "global")))
    space = choose_representation(adata, None, passed["n_pcs"], inputs)
    if space.use_rep == found.key:
        raise InputError(f"use_rep={found.key!r} is the map itself. Pass the space that it was made from.")

    used = {**vars(space), "metric": inputs["metric"]} | (
        {"n_neighbors": inputs["n_neighbors"]} if kernel == "umap" else {}
    )
    assumed = [name for name in used if passed[name] is None and name not in found.record]
    borrowed = [f"{name}={used[name]!r}" for name in assumed if used[name] not in {None, "euclidean"}]
    if found.maker == "tsne" and found.record and "n_pcs" in assumed and space.use_rep in adata.obsm:
        warn(
            f"sc.tl.tsne does not record n_pcs, so all {adata.obsm[space.use_rep].shape[1]} columns of "
            f"{space.use_rep!r} are used. Pass n_pcs as the map was made."
        )
    elif borrowed and not found.record and found.maker != "tsne" and recorded(adata, "neighbors"):
        warn(
            f"{found.key!r} has no record of its input, so {', '.join(borrowed)} is taken from the neighbour graph. "
            "If the map was made otherwise, pass its own."
        )
    return MapSettings(model, space, inputs["metric"], assumed)


def _model(kernel: str, found: Map, record: Mapping[str, Any], passed: dict[str, Any], normalize: str) -> Tsne | Umap:
    """Complete the kernel's settings from what was recorded."""
    known = {name: found.record.get(name) for name in ("a", "b")} | {"n_neighbors": record.get("n_neighbors")}
    if kernel == "tsne":
        known = {"perplexity": found.record.get("perplexity") if found.maker == "tsne" else _PERPLEXITY_OF_OTHER_MAPS}
    foreign = [name for name, value in passed.items() if value is not None and name not in known]
    if kernel == "umap" and normalize != "rows":
        foreign.append("normalize")
    if foreign:
        raise InputError(f"The {kernel} kernel has no {' or '.join(foreign)}. Leave that out, or pass another kernel.")
    settings = {name: known[name] if passed[name] is None else passed[name] for name in known}
    if missing := [name for name, value in settings.items() if value is None]:
        hint = " umap-learn keeps the curve as `_a` and `_b` on its model." if "a" in missing else ""
        raise InputError(
            f"The map {found.key!r} did not record its settings. "
            f"Pass {', '.join(f'{name}=' for name in missing)} as the map was made, or use smt.tl.embed.{hint}"
        )
    if kernel == "tsne":
        return Tsne(checked_perplexity(settings["perplexity"]), normalize)
    return Umap(neighbor_count(settings["n_neighbors"], 3), *(number_above(name, settings[name], 0) for name in "ab"))
