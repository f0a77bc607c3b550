"""Batch mixing among neighbours of the same state."""
