"""A file for each kind of result: its sentences, methods text, tables and figures."""

import pkgutil
from functools import cache
from importlib import import_module

from anndata import AnnData

from sc_mixtest._adata.store import read_result
from sc_mixtest.get._kinds.kind import Kind


@cache
def _kinds() -> dict[str, type[Kind]]:
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    members = [member for module in modules for member in vars(module).values() if isinstance(member, type)]
    return {tool: kind for kind in members if issubclass(kind, Kind) for tool in vars(kind).get("tools", ())}


def describe(adata: AnnData, key: str) -> Kind:
    """Return the description of a stored result."""
    result = read_result(adata, key)
    return _kinds()[result.tool](adata, result)
