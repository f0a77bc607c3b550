"""Batch mixing within cell states, and tests of which cells differ between samples, for AnnData."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sc_mixtest import datasets, get, io, pl, pp, tl
    from sc_mixtest._report import report

__all__ = ["MixtestError", "MixtestWarning", "datasets", "get", "io", "pl", "pp", "report", "tl"]
__version__ = version("sc-mixtest")


class MixtestError(Exception):
    """A mistake in the input. Each is also a ``ValueError``, ``KeyError``, ``TypeError`` or ``FileNotFoundError``."""


class MixtestWarning(UserWarning):
    """A result needs reading with care."""


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command's --help does not wait for anndata and numba.
    if name == "report":
        return import_module(f"{__name__}._report").report
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
