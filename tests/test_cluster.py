"""The mixing tools on a real cluster of processes, on this machine's loopback address."""

import os
import signal

import anndata as ad
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import assert_same_table, make_adata, refused, sheet
from threadpoolctl import threadpool_info

import sc_mixtest as smt
from sc_mixtest._core import cluster

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr v2", "ignore:Consolidated metadata")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Dask limits BLAS in the workers that it starts itself. Others may not, so the test lifts that limit.
    unlimited = {f"distributed.nanny.pre-spawn-environ.{name}_NUM_THREADS": 2 for name in ("OMP", "MKL", "OPENBLAS")}
    with dask.config.set(unlimited), LocalCluster(**options) as workers, Client(workers) as connected:
        yield connected


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr(cluster, "_VALUES_PER_BLOCK", 200_000)
    monkeypatch.setattr(cluster, "_VALUES_PER_SENT_BLOCK", 200_000)


@pytest.fixture
def adata():
    rng = np.random.default_rng(0)
    state, batch = rng.choice(4, 50_000, p=[0.9, 0.08, 0.019, 0.001]), rng.integers(4, size=50_000)
    x = sheet(50_000, 20) + (3 * state + 0.05 * batch).astype(np.float32)[:, None]
    adata = make_adata(x.round(1), batch=batch, cell_type=pd.Categorical(state, range(5)))
    adata.obs.loc[["c5", "c30000"], "cell_type"] = None
    adata.obsm["other"] = x[:, :4]
    return adata


def assert_same_as_local(remote, adata, **options):
    smt.tl.within_state_mixing(adata, **options)
    for level in ("state", "batch", "pair"):
        assert_same_table(smt.get.mixing(remote, level), smt.get.mixing(adata, level))
    for column in ("mixing_kl", "mixing_reach"):
        np.testing.assert_array_equal(remote.obs[column], adata.obs[column])


@pytest.mark.parametrize("search", ["exact", "approximate"])
@pytest.mark.parametrize("source", ["memory", "zarr", "h5ad"])
def test_the_same_results_as_locally(client, adata, source, search, tmp_path):
    remote = adata.copy()
    if source != "memory":
        getattr(adata, f"write_{source}")(tmp_path / f"a.{source}")
        remote = ad.experimental.read_lazy(tmp_path / f"a.{source}")
    smt.tl.within_state_mixing(remote, client=client, search=search)
    assert_same_as_local(remote, adata, search=search)


def test_the_other_mixing_tools(client, adata):
    adata.obs["condition"] = adata.obs["batch"] % 2
    for key, options in {"local": {}, "remote": {"client": client}}.items():
        smt.tl.compare_integrations(adata, ["X_pca", "other"], condition_key="condition", key_added=key, **options)
        smt.tl.unrestricted_mixing(adata, key_added=f"{key} all", n_permutations=9, max_cells=30_000, **options)
        smt.tl.mixing_sensitivity(adata, key_added=f"{key} sizes", n_neighbors=(5, 20), **options)
    assert_same_table(*(smt.get.integrations(adata, "state", key=key) for key in ("local", "remote")))
    for name in ("all", "sizes"):
        assert_same_table(*(smt.get.mixing(adata, key=f"{key} {name}") for key in ("local", "remote")))


def test_workers_read_the_cells_and_share_a_large_state(client, adata, monkeypatch):
    driver = os.getpid()

    def not_on_the_driver(block):
        assert os.getpid() != driver
        return block

    remote = adata.copy()
    x = da.from_array(adata.obsm["X_pca"], chunks=(7000, 8))
    remote.obsm["X_pca"] = x.map_blocks(not_on_the_driver, meta=np.empty((0, 0), np.float32))
    fetched, searchers = set(), set()
    result, wait = cluster.distributed.Future.result, cluster._ClusterRunner.wait

    def record_fetch(future, *args, **kwargs):
        fetched.add(future.key.split("-")[0])
        return result(future, *args, **kwargs)

    def record_worker(runner, handle):
        wait(runner, handle)
        if handle.key.startswith("search_part"):
            searchers.update(client.who_has([handle])[handle.key])
        return handle

    monkeypatch.setattr(cluster.distributed.Future, "result", record_fetch)
    monkeypatch.setattr(cluster._ClusterRunner, "wait", record_worker)
    smt.tl.within_state_mixing(remote, client=client)
    assert fetched == {
        "apply",
        "effort",
        "count_extreme",
        "score_graph",
        "measure_reach",
        "assign_blame",
        "score_state",
    }
    assert len(searchers) == 2
    assert_same_as_local(remote, adata)


def test_dask_backed_coordinates_without_a_cluster(adata):
    remote = adata.copy()
    remote.obsm["X_pca"] = da.from_array(adata.obsm["X_pca"], chunks=(7000, 8))
    smt.tl.within_state_mixing(remote)
    assert_same_as_local(remote, adata)


@pytest.mark.skipif(
    not any(pool["user_api"] == "blas" for pool in threadpool_info()), reason="Apple's BLAS has no pool to limit"
)
def test_tasks_keep_blas_to_one_thread(client):
    def blas_threads():
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    assert client.submit(blas_threads).result() == 2
    with cluster.cluster(client) as runner:
        assert runner.submit(blas_threads).result() == 1


def test_errors_reach_the_user(client, adata):
    adata.obsm["X_pca"][40_000] = np.nan
    refused(adata, lambda: smt.tl.within_state_mixing(adata, client=client), ValueError, "'c40000'")
    refused(adata, lambda: smt.tl.within_state_mixing(adata, client="cluster"), TypeError, "Client")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("stage", ["build_index", "search_part", "assemble"])
def test_a_killed_worker_loses_nothing(client, adata, stage, monkeypatch, tmp_path):
    adata.write_zarr(tmp_path / "a.zarr")
    remote = ad.experimental.read_lazy(tmp_path / "a.zarr")
    client.wait_for_workers(2)
    pids, killed, wait = client.run(os.getpid), [], cluster._ClusterRunner.wait

    def kill_the_holder(runner, handle):
        wait(runner, handle)
        if handle.key.startswith(stage) and not killed:
            killed.append(pids[client.who_has([handle])[handle.key][0]])
            os.kill(killed[0], signal.SIGKILL)
        return handle

    monkeypatch.setattr(cluster._ClusterRunner, "wait", kill_the_holder)
    smt.tl.within_state_mixing(remote, client=client)
    assert len(killed) == 1
    assert_same_as_local(remote, adata)
