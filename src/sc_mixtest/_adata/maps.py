"""Find a map, and the settings that it was made with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.labels import check_adata
from sc_mixtest._adata.representation import default_rep, embedding_key, recorded, recorded_rep
from sc_mixtest._messages import InputError, UnknownKeyError, named, suggest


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
        raise UnknownKeyError(
            f"{named('basis', basis)} is not a map in adata.obsm. {suggest(f'X_{basis}', adata.obsm)}"
        )
    bare = key.removeprefix("X_")
    record = recorded(adata, key) or ({} if bare in adata.obsm else recorded(adata, bare))
    name = "".join(filter(str.isalnum, key.lower()))
    if "perplexity" in record:
        return Map(key, "tsne", record)
    if "a" in record or "umap" in name:
        return Map(key, "umap", record)
    return Map(key, "tsne" if "tsne" in name else "other", record)


def map_inputs(adata: AnnData, found: Map, passed: Mapping[str, Any]) -> dict[str, Any]:
    """Complete ``use_rep``, ``n_pcs``, ``metric`` and, if it is a key of ``passed``, ``n_neighbors``.

    They come from the map's own record, or else from the neighbour graph's; a t-SNE never uses the graph. scanpy does
    not record which graph a UMAP used, so what is passed must single one out.
    """
    is_own = found.maker == "tsne" or "use_rep" in found.record
    records = {"": found.record if is_own else recorded(adata, "neighbors")}
    if not is_own and found.maker == "umap":
        graphs = [
            key for key, entry in adata.uns.items() if isinstance(entry, Mapping) and "connectivities_key" in entry
        ]
        records = {key: recorded(adata, key) for key in graphs} or records

    given = {name: value for name, value in passed.items() if value is not None}
    candidates = [_inputs(adata, record, given.get("use_rep")) for record in records.values()]
    matching = [inputs for inputs in candidates if all(inputs[name] == value for name, value in given.items())]
    completed = []
    for inputs in matching or candidates:
        if given.get("use_rep", inputs["use_rep"]) != inputs["use_rep"]:  # The record describes another space.
            inputs = inputs | {"n_pcs": None} | ({} if is_own else {"metric": "euclidean"})
        completed.append(inputs | given)
    if unclear := [name for name in passed if len({str(inputs[name]) for inputs in completed}) > 1]:
        raise InputError(
            f"scanpy does not record which neighbour graph {found.key!r} was made from, and "
            f"{' and '.join(map(repr, records))} differ. Pass the {', '.join(unclear)} that its graph used."
        )
    return completed[0]


def _inputs(adata: AnnData, record: Mapping[str, Any], fallback: str | None) -> dict[str, Any]:
    return {
        "use_rep": recorded_rep(record) or default_rep(adata, record.get("n_pcs")) or fallback,
        "n_pcs": record.get("n_pcs") or None,
        "metric": record.get("metric", "euclidean"),
        "n_neighbors": record.get("n_neighbors"),
    }


def default_map(adata: AnnData) -> str | None:
    """Return the key of the map to draw on if none is named: a UMAP or else a t-SNE, where scanpy keeps them."""
    return embedding_key(adata, "umap") or embedding_key(adata, "tsne")
