"""Preparing cells for a joint map."""

from sc_mixtest.pp._balance import balance

__all__ = ["balance"]


def __getattr__(name: str) -> object:
    from sc_mixtest._unlisted import find

    return find(__name__, name)
