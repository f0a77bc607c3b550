"""The labels among neighbours, counted for each cell."""

import numpy as np

from sc_mixtest._core.types import Ints


def label_counts(neighbors: Ints, labels: Ints, n_labels: int) -> Ints:
    """Return rows × labels: how many of each row's neighbours have each label."""
    slots = labels[neighbors] + n_labels * np.arange(len(neighbors))[:, None]
    return np.bincount(slots.ravel(), minlength=len(neighbors) * n_labels).reshape(-1, n_labels)
