"""Open an h5ad or a zarr store, leaving its matrices on disk."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import zarr
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset


def is_store(path: Path) -> bool:
    """Say whether a path is meant as an AnnData, and not as a sample sheet."""
    return path.suffix.lower() in {".h5ad", ".h5", ".zarr"} or (path.is_dir() and _is_zarr(path))


def _is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists() or (path / ".zgroup").exists()


@contextmanager
def open_store(path: Path) -> Iterator[AnnData]:
    """Yield the labels, colours and recorded settings in memory, and matrices that are read when they are used.

    Backed mode would load every layer and graph, and ``read_lazy`` needs Dask.
    """
    with ExitStack() as stack:
        try:
            root = zarr.open_group(path, mode="r") if path.is_dir() else stack.enter_context(h5py.File(path, "r"))
            adata = AnnData(
                _on_disk(root["X"]) if "X" in root else None,
                obs=read_elem(root["obs"]),
                var=read_elem(root["var"]),
                uns=_settings(root.get("uns", {})),
                **{slot: _matrices(root.get(slot, {})) for slot in ("obsm", "layers")},
            )
        except (OSError, KeyError, ValueError) as error:
            raise ValueError(f"{path} cannot be read as an h5ad file or an AnnData zarr store: {error}") from None
        yield adata


def _encoding(element: Any) -> str:
    return str(element.attrs.get("encoding-type", "array" if hasattr(element, "shape") else "dict"))


def _on_disk(element: Any) -> Any:
    if _encoding(element) in {"csr_matrix", "csc_matrix"}:
        return sparse_dataset(element)
    return element if _encoding(element) == "array" else read_elem(element)


def _matrices(group: Any) -> dict[str, Any]:
    kinds = {"array", "csr_matrix", "csc_matrix", "dataframe"}
    return {name: _on_disk(group[name]) for name in group if _encoding(group[name]) in kinds}


def _settings(uns: Any) -> dict[str, Any]:
    kept = {}
    for name in uns:
        entry = uns[name]
        if name.endswith("_colors"):
            kept[name] = read_elem(entry)
        elif _encoding(entry) == "dict" and "params" in entry and "tool" not in entry:
            kept[name] = {key: read_elem(entry[key]) for key in ("params", "connectivities_key") if key in entry}
    return kept


def keep_labels(adata: AnnData, keys: list[str]) -> None:
    """Drop the other columns of ``obs``, unless a key is wrong and they are needed to suggest the right one.

    Whole numbers with some missing are stored as floats. They are taken as labels, since the user cannot convert them.
    """
    if set(keys) <= set(adata.obs.columns):
        obs = adata.obs[keys]
        whole = [key for key in keys if obs[key].dtype.kind == "f" and (obs[key].dropna() % 1 == 0).all()]
        adata.obs = obs.astype(dict.fromkeys(whole, "Int64"))
