"""Inputs, clocks and memory gauges for the benchmarks."""

import ctypes
import os
import re
import runpy
import time
from pathlib import Path

import anndata as ad
import flowio
import numpy as np
import pandas as pd

SHARED = Path(os.environ.get("SC_MIXTEST_SHARED", Path(__file__).parents[2] / "shared"))
CORES = len(os.sched_getaffinity(0))


def labelled(x, state, batch):
    obs = pd.DataFrame({"cell_type": pd.Categorical(state), "batch": pd.Categorical(batch)})
    return ad.AnnData(obs=obs.set_axis(obs.index.astype(str)), obsm={"X_pca": x})


def atlas(n_cells, **options):
    """Return the simulated atlas on which the targets are stated."""
    return labelled(*runpy.run_path(str(SHARED / "atlas.py"))["atlas"](n_cells, **options))


def real(name, n_cells=None):
    """Return a real set, or some random cells of it, with its coordinates in ``X_pca``."""
    adata = ad.read_h5ad(SHARED / "data" / f"{name}.h5ad")
    if n_cells:
        adata = adata[np.sort(np.random.default_rng(0).choice(adata.n_obs, n_cells, replace=False))].copy()
    adata.obsm.setdefault("X_pca", adata.X)
    if "cell_type" not in adata.obs:
        adata.obs["cell_type"] = "all"
    if "batch" not in adata.obs:
        adata.obs["batch"] = adata.obs["sample"]
    return adata


def flat_map(adata):
    """Stand in for a map with the first two principal axes, at the extent of a t-SNE."""
    x = adata.obsm["X_pca"] - adata.obsm["X_pca"].mean(axis=0)
    y = x @ np.linalg.eigh(x.T @ x)[1][:, -2:]
    adata.obsm["X_map"] = y / y.std() * 30
    return adata


def write_study(sheet, x, labels):
    """Share coordinates out as raw intensities, to a file for each row of labels, of the kind that names the sheet."""
    channels = [f"CD{number + 1}" for number in range(x.shape[1])]
    paths = [sheet.with_name(f"{number}.{sheet.stem}") for number in range(len(labels))]
    for path, events in zip(paths, np.array_split(5 * np.sinh(x / 4), len(paths)), strict=True):
        if sheet.stem == "csv":
            np.savetxt(path, events, "%.6g", ",", header=",".join(channels), comments="")
        else:
            with path.open("wb") as file:
                flowio.create_fcs(file, events.ravel().tolist(), channels)
    labels.assign(file=paths).to_csv(sheet, index=False)
    return paths


def by_state(adata):
    codes = pd.Categorical(adata.obs["cell_type"]).codes
    return [np.ascontiguousarray(adata.obsm["X_pca"][codes == code]) for code in np.unique(codes)]


def search_alone(matrices):
    """Find 30 neighbours within each matrix, as the tools do."""
    from sc_mixtest._core.runner import threads
    from sc_mixtest._core.search import Search, find_neighbors

    def search(x):
        k = min(30, len(x) // 2)
        runner.run(find_neighbors, len(x), lambda _: None, x, len(x), k, Search())

    with threads(CORES) as runner:
        runner.each(search, [x for x in matrices if len(x) >= 4])


def once(call, *args, **kwargs):
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - start, result


def seconds(call, *args, within=5, **kwargs):
    """Return the best of up to five runs, stopping once they have taken ``within`` seconds."""
    times = []
    while len(times) < 5 and sum(times) < within:
        times.append(once(call, *args, **kwargs)[0])
    return min(times)


def resident_gb(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def with_memory(call, *args, **kwargs):
    """Return a call's seconds, and the most resident gigabytes that it added. Needs Linux."""
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_gb("VmRSS")
    elapsed, _ = once(call, *args, **kwargs)
    return elapsed, resident_gb("VmHWM") - before


def show(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
