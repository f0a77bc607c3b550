"""Plots of stored results. Each returns its Axes, shows and saves nothing, and leaves the object as it was."""

from sc_mixtest.pl._batch_composition import batch_composition
from sc_mixtest.pl._batch_overlap import batch_overlap
from sc_mixtest.pl._cdf import cross_entropy_cdf
from sc_mixtest.pl._channels import channels
from sc_mixtest.pl._distances import dendrogram, distances
from sc_mixtest.pl._embedding import embedding
from sc_mixtest.pl._findings import findings
from sc_mixtest.pl._integrations import integrations
from sc_mixtest.pl._markers import markers
from sc_mixtest.pl._mixing_distribution import mixing_distribution
from sc_mixtest.pl._mixing_map import mixing_map
from sc_mixtest.pl._mixing_sensitivity import mixing_sensitivity
from sc_mixtest.pl._mixing_table import mixing_table
from sc_mixtest.pl._populations import populations

__all__ = [
    "batch_composition",
    "batch_overlap",
    "channels",
    "cross_entropy_cdf",
    "dendrogram",
    "distances",
    "embedding",
    "findings",
    "integrations",
    "markers",
    "mixing_distribution",
    "mixing_map",
    "mixing_sensitivity",
    "mixing_table",
    "populations",
]
