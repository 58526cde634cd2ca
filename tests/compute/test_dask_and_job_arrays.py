"""A real Dask cluster of separate processes, and job arrays: each gives what one process gives."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import forkserver
from pathlib import Path

import dask
import numpy as np
import pytest
from conftest import paint_classes
from distributed import LocalCluster
from forking import run_elsewhere

import fac
from fac.store.root import Store

GRID = {"grid": {"method": ["graph", "ncm"], "k": "true", "seed": [0, 1], "memory.rank": [4, 8]}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"dashboard_address": None, "local_directory": str(tmp_path_factory.mktemp("dask")), "host": "127.0.0.1"}
    forkserver.ensure_running()  # with the libraries that `forking` lists, before Dask lists its own
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


def killing_a_worker(cluster, stage, killed):
    """A progress function that kills a worker when the first part of that stage is done, and others are not."""

    @contextmanager
    def progress(description, total, unit):
        def advance(done):
            if description.startswith(stage) and not killed and done < total:
                killed.append(next(iter(cluster.workers.values())).pid)
                os.kill(killed[0], signal.SIGKILL)

        yield advance

    cluster.wait_for_workers(2)
    return progress


def contents(store):
    space = Store(store).existing_space(None)
    items = space.session(1).items()
    views = [space.view(view + 1).read([item.hash for item in items]) for view in range(space.view_count)]
    return items, space.session(1).skipped(), np.stack([space.features(items), *views])


def assert_same(store, other):
    ours, theirs = contents(store), contents(other)
    assert ours[:2] == theirs[:2]
    np.testing.assert_allclose(ours[2], theirs[2], atol=1e-5)


@pytest.fixture
def two_stores(cli, tiny):
    """Both have session 0. The store ``alone`` has had session 1 extracted by one process."""
    paint_classes("spring", ["blue", "yellow", "cyan"], each=200, seed=1)
    Path("spring/zero.jpg").write_text("not a photo")
    for store in ("features", "alone"):
        cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, "--views", 1, "--store", store, *tiny)
    fac.extract("spring", 1, store="alone", precision="float32")


def test_extraction_outlives_a_worker(cluster, two_stores):
    killed = []
    progress = killing_a_worker(cluster, "Embedding session 1", killed)
    result = fac.extract("spring", 1, scheduler=cluster.scheduler_address, precision="float32", progress=progress)
    assert killed
    assert (result.embedded, result.hardware) == (600, "workers with cpu, float32")
    assert_same("features", "alone")
    assert not fac.verify().faults


def test_a_first_extraction_can_be_a_clusters(cluster, cli, tiny):
    photos = paint_classes("spring", ["blue", "cyan"])
    for store, where in [("features", ["--scheduler", cluster.scheduler_address]), ("alone", [])]:
        cli("extract", photos, "--session", 1, "--no-adapt", "--store", store, *tiny, *where)
    assert_same("features", "alone")


def test_a_sweep_outlives_a_worker(cluster, copied):
    killed = []
    progress = killing_a_worker(cluster, "Sweeping", killed)
    shared, alone = (
        fac.sweep(GRID, scheduler=cluster.scheduler_address, progress=progress),
        fac.sweep(GRID, jobs=0, fresh=True),
    )
    assert killed
    assert (shared.work.computed, shared.work.failed) == (8, 0)
    assert figures(shared) == figures(alone)


def test_workers_are_sent_a_plugin_and_a_failure_stays_its_trials(cluster, copied):
    Path("beside_mine.py").write_text("def product(a, b): return a @ b.T")
    Path("mine.py").write_text(
        "import dataclasses, fac, beside_mine\n"
        "@fac.register('head', 'sent')\n"
        "@dataclasses.dataclass\n"
        "class Sent:\n"
        "    def fit(self, previous, session): return {'means': session.means}\n"
        "    def scores(self, state, features): return beside_mine.product(features, state['means'])\n"
    )
    spec = {"plugins": ["mine.py"], "grid": {"method": "ncm", "head": "sent", "k": ["true", "500"]}}
    result = fac.sweep(spec, scheduler=cluster.scheduler_address)
    assert (result.rows[0].figures["last"].mean, result.work.failed) == (100, 1)


def figures(results):
    return {
        row.name: {name: spread for name, spread in row.figures.items() if name != "seconds"} for row in results.rows
    }


def test_shards_run_side_by_side_and_the_last_call_reads_no_photo(two_stores, monkeypatch):
    words = ["extract", "spring", "--session", 1, "--precision", "float32", "--shard"]
    with ThreadPoolExecutor() as pool:
        for status, said in pool.map(lambda shard: run_elsewhere(*words, shard), ["1/2", "2/2"]):
            assert (status, "Embedded 300" in said) == (0, True)
    assert [session.session for session in fac.status().spaces[0].sessions] == [0]
    monkeypatch.delattr("fac.core.fingerprints.file_digest")
    assert fac.extract("spring", 1).embedded == 0
    assert_same("features", "alone")


def test_a_sweeps_shards_share_its_trials_out(copied):
    assert sum(fac.sweep(GRID, shard=f"{number}/3", jobs=0).work.computed for number in (1, 2, 3)) == 8
    gathered = fac.sweep(GRID)
    assert gathered.work.computed == 0
    assert figures(gathered) == figures(fac.sweep(GRID, jobs=0, fresh=True))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--shard", "0/4"], "from 1 to N"),
        (["--shard", "1/4"], "needs the backbone to be fixed"),
        (["--shard", "1/4", "--scheduler", "x"], "one of them"),
        (["--scheduler", "nonsense://x"], "no Dask scheduler answers"),
    ],
)
def test_bad_requests_make_no_store(cli, tiny, words, cause):
    assert cause in cli.refuses("extract", paint_classes("known", ["red", "green"]), "--session", 0, *tiny, *words)
