"""Tools: each checks its inputs, computes, and then writes its result once."""

from sc_mixtest.tl._cross_entropy import cross_entropy
from sc_mixtest.tl._cross_entropy_test import cross_entropy_test
from sc_mixtest.tl._design import check_design
from sc_mixtest.tl._embed import embed
from sc_mixtest.tl._integrations import compare_integrations
from sc_mixtest.tl._mixing import mixing_sensitivity, unrestricted_mixing, within_state_mixing
from sc_mixtest.tl._overlap_test import overlap_test

__all__ = [
    "check_design",
    "compare_integrations",
    "cross_entropy",
    "cross_entropy_test",
    "embed",
    "mixing_sensitivity",
    "overlap_test",
    "unrestricted_mixing",
    "within_state_mixing",
]


def __getattr__(name: str) -> object:
    from sc_mixtest._unlisted import find

    return find(__name__, name)
