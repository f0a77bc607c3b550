"""Stored results, as tidy DataFrames and as text."""

from sc_mixtest.get._any_result import methods, settings, verdict
from sc_mixtest.get._comparisons import comparisons
from sc_mixtest.get._distances import distances
from sc_mixtest.get._enrichment import enrichment
from sc_mixtest.get._integrations import integrations
from sc_mixtest.get._mixing import mixing
from sc_mixtest.get._populations import findings, members, populations
from sc_mixtest.get._samples import samples

__all__ = [
    "comparisons",
    "distances",
    "enrichment",
    "findings",
    "integrations",
    "members",
    "methods",
    "mixing",
    "populations",
    "samples",
    "settings",
    "verdict",
]
