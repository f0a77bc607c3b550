import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sc_mixtest._core.pairs import label_pairs, same_label_pairs, same_side_pairs
from sc_mixtest._core.types import LABEL


@given(st.integers(2, 12), st.integers(1, 60), st.integers(0, 999))
def test_every_count_agrees_with_the_definition(k, n_labels, seed):
    rng = np.random.default_rng(seed)
    neighbors = np.argsort(rng.random((80, 80)))[:, :k].astype(np.int32)
    labels, sides = rng.integers(n_labels, size=80).astype(LABEL), rng.random((5, 80)) < 0.5
    counts = np.eye(n_labels, dtype=int)[labels[neighbors]].sum(axis=1)
    expected = counts.T @ counts - np.diag(counts.sum(axis=0))
    np.testing.assert_array_equal(label_pairs(neighbors, k, labels, n_labels), expected)
    np.testing.assert_array_equal(same_label_pairs(neighbors, k, labels, n_labels), expected.diagonal())
    one_by_one = [same_label_pairs(neighbors, k, side.astype(LABEL), 2).sum() for side in sides]
    np.testing.assert_array_equal(same_side_pairs(neighbors, sides), one_by_one)
