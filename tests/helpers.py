from collections.abc import Mapping

import anndata as ad
import numpy as np
import pandas as pd
import pytest

from sc_mixtest._core.runner import Runner
from sc_mixtest._core.search import Search, find_neighbors


def make_adata(x, **obs):
    """Return an object whose representation is `x`, with the given columns."""
    n_cells = x.shape[0]
    frame = pd.DataFrame(obs, index=range(n_cells)).set_axis([f"c{row}" for row in range(n_cells)])
    if isinstance(x, pd.DataFrame):
        x = x.set_axis(frame.index)
    return ad.AnnData(obs=frame, obsm={"X_pca": x})


def blobs(n_cells=600, n_states=3, n_batches=3, shift=0.7, seed=0, n_dims=5):
    rng = np.random.default_rng(seed)
    state, batch = rng.integers(n_states, size=n_cells), rng.integers(n_batches, size=n_cells)
    x = rng.normal(size=(n_cells, n_dims))
    x += 6 * rng.normal(size=(n_states, n_dims))[state] + shift * rng.normal(size=(n_batches, n_dims))[batch]
    return make_adata(
        x, cell_type=pd.Categorical([f"s{s}" for s in state]), batch=pd.Categorical([f"b{b}" for b in batch])
    )


def sheet(n_cells, n_dims, seed=0):
    """Simulate a noisy low-dimensional sheet, on which an approximate search has neighbours to miss."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_cells, 6)) @ rng.normal(size=(6, n_dims)) * 0.4 + rng.normal(size=(n_cells, n_dims)) * 0.5
    return x.astype(np.float32)


def search(x, k, metric="euclidean", method="exact", seed=0, focal=None, runner=None):
    found, effort = find_neighbors(
        runner or Runner(), lambda _: None, x, len(x), k, Search(metric, method, seed), focal
    )
    return found.result(), effort


def round_trip(adata, folder, kind):
    path = folder / f"saved.{kind}"
    getattr(adata, f"write_{kind}")(path)
    return getattr(ad, f"read_{kind}")(path)


def assert_same_table(first, second):
    pd.testing.assert_frame_equal(
        *(table.apply(lambda c: c.astype(object) if c.dtype == "category" else c) for table in (first, second)),
        check_column_type=False,
        rtol=1e-12,
    )


def texts(ax):
    """Draw a figure, and return all of the text in it."""
    from matplotlib.text import Text

    figure = np.ravel(ax)[0].figure
    figure.canvas.draw()
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def words(ax):
    return " ".join(" ".join(text.get_text() for text in texts(ax)).split())


def refused(adata, call, error, match):
    """Check that a call fails clearly, and leaves the object as it was."""
    before = contents(adata)
    with pytest.raises(error, match=match):
        call()
    assert contents(adata) == before


def contents(value):
    """Return something that is equal for two objects only if every name and value in them is."""
    if isinstance(value, ad.AnnData):
        return contents({"obs": value.obs, "uns": value.uns, "obsm": value.obsm})
    if isinstance(value, Mapping):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return list(value.columns), list(map(str, value.dtypes)), pd.util.hash_pandas_object(value).tolist()
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    return contents(value.toarray()) if hasattr(value, "toarray") else repr(value)


def study(design, rng, n_cells=40, effect=0.0, replicate_sd=0.3):
    """Simulate units from words such as "A1x": the group, the replicate and, optionally, the block.

    Values are in `obs["cross_entropy"]`, and are also the first of two coordinates.
    """
    units = [(word[0], word[1:].rstrip("xyz"), word[-1] if word[-1] in "xyz" else "x") for word in design.split()]
    shifts = {name: rng.normal(0, replicate_sd) for name in dict.fromkeys(name for unit in units for name in unit[1:])}
    means = [shifts[r] + 3 * shifts[b] + rng.normal(0, replicate_sd / 2) + effect * (g == "B") for g, r, b in units]
    unit = np.repeat(np.arange(len(units)), n_cells)
    x = rng.normal(size=(len(unit), 2))
    x[:, 0] += np.array(means)[unit]
    group, replicate, block = np.array(units)[unit].T
    return make_adata(x, cross_entropy=x[:, 0], unit=unit, group=group, replicate=replicate, block=block)
