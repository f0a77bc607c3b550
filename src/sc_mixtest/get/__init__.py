"""Stored results, as tidy DataFrames and as text."""

from sc_mixtest.get._any_result import methods, settings, verdict
from sc_mixtest.get._comparisons import comparisons
from sc_mixtest.get._distances import distances
from sc_mixtest.get._integrations import integrations
from sc_mixtest.get._mixing import mixing

__all__ = ["comparisons", "distances", "integrations", "methods", "mixing", "settings", "verdict"]


def __getattr__(name: str) -> object:
    from sc_mixtest._unlisted import find

    return find(__name__, name)
