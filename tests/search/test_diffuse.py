import numpy as np
import pytest
from helpers import search, sheet


@pytest.mark.parametrize("diffuse", [lambda x, _: 6 * x, lambda x, noise: x + 4 * noise], ids=["spread", "noisy"])
def test_a_small_diffuse_batch_gets_its_neighbours(diffuse):
    """Hardly any of its cells are among those on which the recall is measured."""
    x, batch = sheet(150_000, 30, seed=3), np.arange(300)
    x[batch] = diffuse(x[batch], np.random.default_rng(4).normal(size=(300, 30)))
    found, effort = search(x, 30, method="approximate", focal=batch)
    exact, _ = search(x, 30, focal=batch)
    assert effort.method == "approximate"
    assert (found[:, :, None] == exact[:, None, :]).any(axis=2).mean() >= 0.99
