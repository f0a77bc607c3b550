"""Small simulated data sets with known answers."""

from sc_mixtest.datasets._batches import simulated_batches
from sc_mixtest.datasets._samples import simulated_samples

__all__ = ["simulated_batches", "simulated_samples"]
