import logging
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import assert_same_table, blobs
from threadpoolctl import threadpool_info

import sc_mixtest as smt
from sc_mixtest import _progress


def run(n_jobs=2):
    adata = blobs(9000, n_states=2, shift=0.03)
    adata.obsm["X_pca"] = adata.obsm["X_pca"].round(1)
    smt.tl.within_state_mixing(adata, n_jobs=n_jobs)
    return smt.get.mixing(adata)


@pytest.mark.parametrize("n_jobs", [2, 7, -1, None])
def test_threads_do_not_change_the_result(n_jobs):
    assert_same_table(run(n_jobs), run(1))


def test_calls_from_several_threads():
    alone, limits = run(), [pool["num_threads"] for pool in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        for table in pool.map(run, [2] * 4):
            assert_same_table(table, alone)
    assert [pool["num_threads"] for pool in threadpool_info()] == limits


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux alone")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork():
    before = run()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_table(pool.apply_async(run).get(120), before)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_stops_work_that_would_take_many_minutes():
    script = """
import signal, sys, helpers, sc_mixtest as smt
sys.stderr.isatty = lambda: True  # Progress, which says that the work has begun, is shown only on a terminal.
signal.signal(signal.SIGINT, signal.default_int_handler)
adata = helpers.blobs(200_000, n_dims=2)
try:
    smt.tl.within_state_mixing(adata, n_permutations=1_000_000)
except KeyboardInterrupt:
    print("stopped with", dict(adata.uns), list(adata.obs))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, **pipes) as process:
        try:
            while "Scoring mixing" not in (line := process.stderr.readline()):
                assert line, "it ended before showing progress"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].strip() == "stopped with {} ['cell_type', 'batch']"
        finally:
            process.kill()


def test_progress_can_be_hidden(monkeypatch, capsys, caplog):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    run()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run()
    assert "Scoring mixing" in capsys.readouterr().err
    with caplog.at_level(logging.ERROR, "sc_mixtest"):
        run()
    assert capsys.readouterr().err == ""
