"""Simulated batches and integrations."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._checks import Seed, seed_from
from sc_mixtest._docs import documented

_N_DIMS = 10
_BATCHES = ("batch 1", "batch 2", "batch 3")
# Cells in each batch, and how far each batch is moved, in standard deviations.
_STATES = {
    "mixed": ((300, 300, 300), (0, 0, 0)),
    "mixed, unbalanced": ((540, 45, 45), (0, 0, 0)),
    "slightly shifted": ((200, 200, 200), (1.3, 1.3, 1.3)),
    "one batch apart": ((150, 150, 150), (0, 0, 10)),
    "separated": ((120, 120, 120), (10, 10, 10)),
    "rare": ((8, 7, 5), (0, 0, 0)),
    "in one batch": ((0, 60, 0), (0, 0, 0)),
}


@documented
def simulated_batches(*, rng: Seed = 0) -> AnnData:
    """Simulate 3,020 cells in three batches and seven states, each named for its right answer.

    Parameters
    ----------
    $rng

    Returns
    -------
    ``obs`` has ``batch`` and ``cell_type``. ``X`` and ``obsm["X_pca"]`` hold the same ten coordinates. ``obsm`` also
    has three simulated integrations: ``X_corrected`` removes nearly all of each batch's shift, ``X_merged`` also
    lays two states on each other, and ``X_noise`` is noise alone.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> smt.datasets.simulated_batches().shape
    (3020, 10)
    """
    generator = np.random.default_rng(seed_from(rng))
    sizes = np.array([sizes for sizes, _ in _STATES.values()])
    state, batch = np.divmod(np.repeat(np.arange(sizes.size), sizes.ravel()), len(_BATCHES))
    axes = np.eye(_N_DIMS)
    centres = 20 * axes[len(_BATCHES) :]
    shifts = np.array([shifts for _, shifts in _STATES.values()])[state, batch, None] * axes[batch]
    noise = generator.normal(size=(len(state), _N_DIMS))
    spaces = {
        "X_pca": noise + centres[state] + shifts,
        "X_corrected": noise + centres[state] + 0.08 * shifts,
        "X_merged": noise + centres[np.where(state == 2, 0, state)],
        "X_noise": generator.normal(size=noise.shape),
    }
    obs = pd.DataFrame(
        {
            "batch": pd.Categorical.from_codes(batch, categories=pd.Index(_BATCHES)),
            "cell_type": pd.Categorical.from_codes(state, categories=pd.Index(_STATES)),
        },
        index=[f"cell {number}" for number in range(len(state))],
    )
    obsm = {key: x.astype(np.float32) for key, x in spaces.items()}
    return AnnData(obsm["X_pca"].copy(), obs=obs, obsm=obsm, uns={"source": "simulated by sc_mixtest.datasets"})
