"""Small simulated data sets with known answers."""

from sc_mixtest.datasets._batches import simulated_batches

__all__ = ["simulated_batches"]
