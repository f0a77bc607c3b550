"""Read a sample sheet, and the CSV or FCS files that it lists."""

from sc_mixtest.io._draft import draft_sheet
from sc_mixtest.io._markers import why_not_marker
from sc_mixtest.io._samples import read_samples
from sc_mixtest.io._sheet import read_sheet
from sc_mixtest.io._store import open_store
from sc_mixtest.io._suggest import suggest_cofactor

__all__ = ["draft_sheet", "open_store", "read_samples", "read_sheet", "suggest_cofactor", "why_not_marker"]
