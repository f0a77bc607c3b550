"""Stored results, as tidy DataFrames and as text."""

from sc_mixtest.get._methods import methods
from sc_mixtest.get._tables import mixing, settings

__all__ = ["methods", "mixing", "settings"]
