"""A simulated cytometry study."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_mixtest._checks import Seed, seed_from, whole_number
from sc_mixtest._docs import documented

_CONDITIONS = ("control", "sham", "treated")
_STATES = ("T cell", "B cell", "monocyte")
_N_MARKERS = 8


@documented
def simulated_samples(*, n_replicates: int = 6, n_cells: int = 300, rng: Seed = 0) -> AnnData:
    """Simulate mice in three conditions, with ``n_cells`` from each mouse.

    ``sham`` is drawn exactly as ``control`` is, but every mouse differs a little from every other, which a test on
    cells can take for an effect. In ``treated``, monocytes are commoner, and have moved and become more alike.

    Parameters
    ----------
    n_replicates
        The mice in each condition.
    n_cells
        The cells from each mouse.
    $rng

    Returns
    -------
    ``X`` has eight markers, and ``obs`` has ``sample``, ``condition`` and ``cell_type``.

    Examples
    --------
    >>> import sc_mixtest as smt
    >>> smt.datasets.simulated_samples(n_replicates=4, n_cells=100).shape
    (1200, 8)
    """
    n_replicates, n_cells = whole_number("n_replicates", n_replicates, 1), whole_number("n_cells", n_cells, 1)
    generator = np.random.default_rng(seed_from(rng))
    names = [f"{condition} {number + 1}" for condition in _CONDITIONS for number in range(n_replicates)]
    sample = np.repeat(np.arange(len(names)), n_cells)
    condition = sample // n_replicates
    is_treated = condition == _CONDITIONS.index("treated")
    state = (generator.random(len(sample))[:, None] > np.where(is_treated[:, None], [0.3, 0.5], [0.5, 0.8])).sum(axis=1)

    noise = generator.normal(size=(len(sample), _N_MARKERS)) * generator.lognormal(0, 0.08, len(names))[sample, None]
    responds = is_treated & (state == _STATES.index("monocyte"))
    noise[responds, 3:] = 0.25 * noise[responds, 3:] + 1.5
    x = noise + 6 * np.eye(_N_MARKERS)[state] + generator.normal(0, 0.12, (len(names), _N_MARKERS))[sample]
    columns = {"sample": (sample, names), "condition": (condition, _CONDITIONS), "cell_type": (state, _STATES)}
    obs = pd.DataFrame(
        {
            key: pd.Categorical.from_codes(codes, categories=pd.Index(levels))
            for key, (codes, levels) in columns.items()
        },
        index=[f"cell {number}" for number in range(len(sample))],
    )
    var = pd.DataFrame(index=[f"marker {number + 1}" for number in range(_N_MARKERS)])
    return AnnData(x.astype(np.float32), obs=obs, var=var, uns={"source": "simulated by sc_mixtest.datasets"})
