"""Reading 24 simulated files of 100,000 events × 30 channels, and the command on them."""

import io
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
from common import atlas, once, seconds, show, with_memory, write_study

import sc_mixtest as smt

N_FILES, N_EVENTS = 24, 100_000


@contextmanager
def study(kind):
    """Yield a sheet, and the files that it lists."""
    with tempfile.TemporaryDirectory() as folder:
        sheet, labels = Path(folder, f"{kind}.csv"), pd.DataFrame({"condition": np.arange(N_FILES) % 2})
        yield sheet, write_study(sheet, atlas(N_FILES * N_EVENTS).obsm["X_pca"], labels)


_READ_EVERY_EVENT = """
import sys, timeit
import sc_mixtest as smt
print(min(timeit.repeat(lambda: smt.io.read_samples(sys.argv[1], cofactor=5), "gc.enable()", number=1, repeat=3)))
"""


def reading():
    """Set SC_MIXTEST_RELEASED to the src folder of an earlier release, to time that side by side."""

    def every_event(sheet, source):
        environment = os.environ | {"PYTHONPATH": str(source)}
        return float(subprocess.check_output([sys.executable, "-c", _READ_EVERY_EVENT, sheet], env=environment))

    released = os.environ.get("SC_MIXTEST_RELEASED")
    show("Format", "Bare library, s", "Ours, 5,000 a sample", "Ours, every event", "Earlier release", "Ours / earlier")
    for kind, read in {"csv": pd.read_csv, "fcs": lambda path: flowio.FlowData(path).as_array()}.items():
        with study(kind) as (sheet, paths):
            bare = seconds(lambda read=read, paths=paths: [read(path) for path in paths])
            some = seconds(smt.io.read_samples, sheet, cofactor=5, n_cells=5000)
            every = every_event(sheet, Path(smt.__file__).parents[1])
            earlier = every_event(sheet, released) if released else np.nan
            show(kind, bare, some, every, earlier, every / earlier)


def command():
    """Run the command in this process, with a clock on the two stages that are not ours to speed up."""
    from sc_mixtest.cli import main

    def clocked(module, name):
        function = getattr(module, name)

        def call(*args, **kwargs):
            stages[name], result = once(function, *args, **kwargs)
            return result

        setattr(module, name, call)

    def run(sheet, *options):
        design = ["--group", "condition", "--replicate", "sample", "--cofactor", "5", "--overwrite"]
        with redirect_stdout(io.StringIO()):
            if main(["compare", str(sheet), *design, *options, "--out", str(sheet.parent / "out")]):
                raise RuntimeError("The command failed.")

    stages = {}
    clocked(smt.io, "read_samples")
    clocked(smt.tl, "embed")
    show("--help", seconds(subprocess.check_output, [sys.executable, "-m", "sc_mixtest", "--help"]))
    with study("fcs") as (sheet, _):
        run(sheet, "--cells", "100", "--map", "umap")
        show("Options", "Reading, s", "Map, s", "The rest, s", "Rest / map", "Added GB")
        for options in ([], ["--map", "umap"], ["--cells", "1000"]):
            elapsed, memory = with_memory(run, sheet, *options)
            rest = elapsed - sum(stages.values())
            show(
                " ".join(options) or "Defaults",
                stages["read_samples"],
                stages["embed"],
                rest,
                rest / stages["embed"],
                memory,
            )
        for n_files in (6, 24):
            part = smt.io.read_sheet(sheet).head(n_files)
            _, memory = with_memory(smt.io.read_samples, part, cofactor=5, n_cells=24_000 // n_files)
            show(f"Reading 24,000 cells from {n_files} files", "", "", "", "", memory)
