"""The mixing tools against another checkout, whose ``src`` folder SC_MIXTEST_BASELINE names."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import atlas, real, show

ROUNDS = 3
INPUTS = {
    "atlas, 100,000": lambda: atlas(100_000),
    "atlas, 100,000, 200 states": lambda: atlas(100_000, n_states=200),
    "atlas, 100,000, 100 batches": lambda: atlas(100_000, n_batches=100),
    "atlas, 100,000, 500 batches": lambda: atlas(100_000, n_batches=500),
    "flow_hipc_tcell": lambda: real("flow_hipc_tcell"),
    "rna_covid_pbmc": lambda: real("rna_covid_pbmc"),
}


def _time_calls(name):
    """Return the wall and CPU seconds of each call, with whichever package is on the path."""
    import sc_mixtest as smt

    calls = {
        "within_state_mixing": lambda adata: smt.tl.within_state_mixing(adata, use_rep="X_pca"),
        "without p-values": lambda adata: smt.tl.within_state_mixing(adata, use_rep="X_pca", n_permutations=0),
        "compare_integrations": lambda adata: smt.tl.compare_integrations(adata, ["X_pca", "centred", "noisier"]),
    }
    for adata in (atlas(5000), INPUTS[name]()):  # The first loads the compiled code.
        x, batch = adata.obsm["X_pca"], adata.obs["batch"].astype("category").cat.codes.to_numpy()
        adata.obsm["centred"] = x - np.array([x[batch == code].mean(axis=0) for code in range(batch.max() + 1)])[batch]
        adata.obsm["noisier"] = x + 0.1 * x.std() * np.random.default_rng(0).standard_normal(x.shape, np.float32)
        times = {}
        for label, call in calls.items():
            wall, cpu = time.perf_counter(), time.process_time()
            call(adata)
            times[label] = time.perf_counter() - wall, time.process_time() - cpu
    return times


def against_baseline(names=INPUTS):
    if not (baseline := os.environ.get("SC_MIXTEST_BASELINE")):
        print("Set SC_MIXTEST_BASELINE to the src folder of another checkout.")
        return
    show("Input", "Call", "Baseline, s", "Ours, s", "Ratio", "Ratio of CPU time")
    for name in names:
        rounds = [
            [_in_a_process(name, src) for src in (baseline, Path(__file__).parents[1] / "src")] for _ in range(ROUNDS)
        ]
        for call in rounds[0][0]:
            theirs, ours = np.min([[times[call] for times in pair] for pair in rounds], axis=0)
            show(name, call, theirs[0], ours[0], *(ours / theirs))


def _in_a_process(name, src):
    env = os.environ | {"PYTHONPATH": str(src)}
    return json.loads(subprocess.run([sys.executable, __file__, name], env=env, check=True, capture_output=True).stdout)


if __name__ == "__main__":
    print(json.dumps(_time_calls(sys.argv[1])))
