"""Find a map, and the settings that it was made with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.labels import check_adata
from sc_mixtest._adata.representation import recorded
from sc_mixtest._checks import suggest

_GRAPH_SETTINGS = ("use_rep", "layer", "n_pcs", "metric", "n_neighbors")


@dataclass(frozen=True)
class Map:
    """A key of ``obsm``, what made it ("tsne", "umap" or "other"), and what that recorded."""

    key: str
    maker: str
    record: Mapping[str, Any]


def find_map(adata: AnnData, basis: str) -> Map:
    """Return the map that ``basis`` names, with or without "X_"."""
    check_adata(adata)
    key = next((key for key in (basis, f"X_{basis}", str(basis).removeprefix("X_")) if key in adata.obsm), None)
    if key is None:
        raise KeyError(f"basis={basis!r} is not a map in adata.obsm. {suggest(f'X_{basis}', adata.obsm)}")
    bare = key.removeprefix("X_")
    record = recorded(adata, key) or ({} if bare in adata.obsm else recorded(adata, bare))
    name = "".join(filter(str.isalnum, key.lower()))
    if "perplexity" in record:
        return Map(key, "tsne", record)
    if "a" in record or "umap" in name:
        return Map(key, "umap", record)
    return Map(key, "tsne" if "tsne" in name else "other", record)


def input_record(adata: AnnData, found: Map, passed: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the record of what went into a map: its own, or else that of the neighbour graph.

    A t-SNE never uses the graph. scanpy does not record which graph a UMAP used, so if there are several, what they
    disagree on must be among the arguments ``passed``.
    """
    if found.maker == "tsne" or "use_rep" in found.record:
        return found.record
    graphs = {
        key: recorded(adata, key)
        for key, entry in adata.uns.items()
        if isinstance(entry, Mapping) and "connectivities_key" in entry
    }
    if found.maker != "umap":
        return recorded(adata, "neighbors")
    open_settings = [name for name in _GRAPH_SETTINGS if passed.get(name) is None]
    if passed.get("use_rep") is not None:
        open_settings = [name for name in open_settings if name not in {"layer", "n_pcs"}]
    unclear = [name for name in open_settings if len({str(graph.get(name)) for graph in graphs.values()}) > 1]
    if unclear:
        names = ", ".join(dict.fromkeys("use_rep" if name == "layer" else name for name in unclear))
        raise ValueError(
            f"scanpy does not record which neighbour graph {found.key!r} was made from, and "
            f"{' and '.join(map(repr, graphs))} differ. Pass the {names} that its graph used."
        )
    return recorded(adata, "neighbors") or next(iter(graphs.values()), {})
