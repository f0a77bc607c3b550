"""Plots of stored results. Each returns its Axes, shows and saves nothing, and leaves the object as it was."""

from sc_mixtest.pl._batch_composition import batch_composition
from sc_mixtest.pl._cdf import cross_entropy_cdf
from sc_mixtest.pl._distances import dendrogram, distances
from sc_mixtest.pl._embedding import embedding
from sc_mixtest.pl._integrations import integrations
from sc_mixtest.pl._mixing_distribution import mixing_distribution
from sc_mixtest.pl._mixing_sensitivity import mixing_sensitivity
from sc_mixtest.pl._mixing_table import mixing_table

__all__ = [
    "batch_composition",
    "cross_entropy_cdf",
    "dendrogram",
    "distances",
    "embedding",
    "integrations",
    "mixing_distribution",
    "mixing_sensitivity",
    "mixing_table",
]


def __getattr__(name: str) -> object:
    from sc_mixtest._unlisted import find

    return find(__name__, name)
