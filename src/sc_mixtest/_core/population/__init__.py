"""The population test: which cells differ between groups of replicates, and in what.

Tables and plots share these names. They stand here so that reading a result does not load numba.
"""

KINDS = ("frequency", "level", "spread")
FREQUENCY, LEVEL, SPREAD = range(3)
ALL_CELLS = "all cells"
