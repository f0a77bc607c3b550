"""Read a sample sheet, and the CSV or FCS files that it lists."""

from sc_mixtest.io._markers import why_not_marker
from sc_mixtest.io._samples import read_samples
from sc_mixtest.io._sheet import read_sheet

__all__ = ["read_samples", "read_sheet", "why_not_marker"]


def __getattr__(name: str) -> object:
    from sc_mixtest._unlisted import find

    return find(__name__, name)
