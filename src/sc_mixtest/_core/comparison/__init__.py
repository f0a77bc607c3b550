"""Tests between groups of cells, with cells or replicates as the unit."""
