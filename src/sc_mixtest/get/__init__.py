"""Stored results, as tidy DataFrames and as text."""

from sc_mixtest.get._methods import methods
from sc_mixtest.get._tables import comparisons, distances, integrations, mixing, settings
from sc_mixtest.get._verdict import verdict

__all__ = ["comparisons", "distances", "integrations", "methods", "mixing", "settings", "verdict"]
