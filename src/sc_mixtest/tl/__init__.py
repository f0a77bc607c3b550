"""Tools: each checks its inputs, computes, and then writes its result once."""

from sc_mixtest.tl._check_samples import check_samples
from sc_mixtest.tl._cross_entropy import cross_entropy
from sc_mixtest.tl._cross_entropy_test import cross_entropy_test
from sc_mixtest.tl._design import check_design
from sc_mixtest.tl._embed import embed
from sc_mixtest.tl._enrichment import enrichment
from sc_mixtest.tl._integrations import compare_integrations
from sc_mixtest.tl._mixing import mixing_sensitivity, unrestricted_mixing, within_state_mixing
from sc_mixtest.tl._overlap_test import overlap_test
from sc_mixtest.tl._population_test import population_test
from sc_mixtest.tl._sample_distances import sample_distances

__all__ = [
    "check_design",
    "check_samples",
    "compare_integrations",
    "cross_entropy",
    "cross_entropy_test",
    "embed",
    "enrichment",
    "mixing_sensitivity",
    "overlap_test",
    "population_test",
    "sample_distances",
    "unrestricted_mixing",
    "within_state_mixing",
]
