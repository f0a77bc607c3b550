"""Preparing cells for a joint map."""

from sc_mixtest.pp._balance import balance

__all__ = ["balance"]
