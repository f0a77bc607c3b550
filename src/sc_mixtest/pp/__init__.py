"""Preparing cells for a joint map."""

from sc_mixtest.pp._balance import balance
from sc_mixtest.pp._prepare import prepare

__all__ = ["balance", "prepare"]
