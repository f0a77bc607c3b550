"""Batch mixing among neighbours of the same state.

Tables and plots share these names. They stand here so that reading a result does not load numba.
"""

SCORES = ("entropy", "entropy_norm", "inverse_simpson", "discrepancy", "kl", "chi2")
CELL_COLUMNS = ("reach", *SCORES, "chi2_pvalue")

FOCAL_CELLS = 300
"""The cells of each state from which purity and structure are measured."""
