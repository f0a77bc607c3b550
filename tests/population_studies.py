"""Simulated cytometry studies with a planted change, for the population test."""

import anndata as ad
import numpy as np
import pandas as pd

MARKERS = ["CD3", "CD20", "CD14", "pS6", "pErk"]
TYPES = ["T", "B", "myeloid"]


def mice(groups, change=None, *, seed=0, names=None, sizes=None, **columns):
    """Simulate a mouse for each label, of unequal sizes. `change(number, x, types, rng)` edits or picks cells."""
    rng, parts, labels = np.random.default_rng(seed), [], []
    for number, group in enumerate(groups):
        n_cells = sizes[number] if sizes else rng.integers(150, 260)
        types = rng.choice(3, n_cells, p=rng.dirichlet([100, 40, 60]))
        x = rng.normal(0, 0.5, (n_cells, 5)) + 4 * np.eye(5)[types] + rng.normal(0, 0.08, 5)
        kept = change(number, x, types, rng) if change else None
        kept = slice(None) if kept is None else kept
        own = {"group": group, "mouse": names[number] if names else f"m{number}"}
        own |= {name: values[number] for name, values in columns.items()}
        parts.append(x[kept])
        labels.append(pd.DataFrame({"cell_type": np.array(TYPES)[types[kept]], **own}))
    obs = pd.concat(labels, ignore_index=True).rename(index=str)
    return ad.AnnData(np.concatenate(parts, dtype=np.float32), obs=obs, var=pd.DataFrame(index=MARKERS))


def raised(amounts, marker="pS6", cell_type="B"):
    """Return a change that adds each mouse's amount to one marker, in one type of cell or in all."""

    def change(number, x, types, _):
        x[types == TYPES.index(cell_type) if cell_type else slice(None), MARKERS.index(marker)] += amounts[number]

    return change
