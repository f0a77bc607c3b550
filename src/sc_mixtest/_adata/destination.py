"""Refuse, before the long work, a key under which a result could not be stored."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from anndata import AnnData

from sc_mixtest._adata.labels import check_adata, read_column
from sc_mixtest._adata.store import is_result, key_that_wrote
from sc_mixtest._messages import InputError


def _check_key(adata: AnnData, key: str, copy: bool, is_replaceable: Callable[[Any], bool]) -> None:
    check_adata(adata)
    if adata.isbacked and (copy or adata.is_view):
        raise InputError(
            "A backed AnnData can be neither copied nor, as a view, written to without loading X. "
            "Pass the whole object with copy=False, and choose cells with mask_obs; or call .to_memory() first."
        )
    if not isinstance(key, str) or key in {"", ".", ".."} or "/" in key or "\\" in key:
        raise InputError(f"key_added={key!r} must be a name without slashes, so that it can be saved.")
    if key in adata.uns and not is_replaceable(adata.uns[key]):
        raise InputError(
            f"key_added={key!r} would overwrite adata.uns[{key!r}], which is something else. Choose another."
        )


def check_map_destination(adata: AnnData, key: str, copy: bool) -> None:
    """Refuse a key that holds anything but the record of an earlier map."""
    _check_key(adata, key, copy, lambda entry: isinstance(entry, Mapping) and set(entry) == {"params"})


def check_destination(
    adata: AnnData, key: str, columns: Collection[str], copy: bool, matrices: Collection[str] = ()
) -> None:
    """Refuse a key that could not be saved or would overwrite something else."""
    _check_key(adata, key, copy, is_result)
    for column in (name for name in columns if name in adata.obs.columns):
        owner = key_that_wrote(adata, column)
        if owner != key and (owner or read_column(adata, column, "key").dtype.kind != "f"):
            raise InputError(f"key_added={key!r} would overwrite adata.obs[{column!r}]. Choose another.")
    for name in (name for name in matrices if name in adata.obsm and key not in adata.uns):
        raise InputError(f"key_added={key!r} would overwrite adata.obsm[{name!r}]. Choose another.")
