"""Every driver runs the one pipeline, and when its head is fitted changes no result."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs
from threadpoolctl import threadpool_info, threadpool_limits

import fac
from fac.learner import pipeline
from fac.methods.presets import PRESETS
from fac.store.root import Store


def learn_from_arrays():
    learner = fac.Learner()
    learner.learn(*blobs(range(6)))
    learner.learn(blobs(range(6, 10), seed=1)[0])
    learner.learn(blobs(range(10, 13), seed=2)[0])


@pytest.mark.parametrize(
    "driver", [learn_from_arrays, fac.discover, lambda: fac.sweep({"grid": {"head": ["subspace", "ncm"]}}, jobs=0)]
)
def test_a_stage_of_the_pipeline_is_run_once_a_session_by_every_driver(copied, monkeypatch, driver):
    sizes, conclude = [], pipeline.conclude_session

    def recording(session, reviser):
        sizes.append(len(session.batch.labels))
        return conclude(session, reviser)

    monkeypatch.setattr(pipeline, "conclude_session", recording)
    driver()
    assert sizes == [120, 80, 60]


@pytest.mark.parametrize(("preset", "returning"), [("graph", 40), ("ncm", 0)])
def test_a_preset_behaves_the_same_under_any_name(monkeypatch, preset, returning):
    other = "ncm" if preset == "graph" else "graph"
    monkeypatch.setitem(PRESETS, other, replace(PRESETS[preset]))
    found = []
    for name in (preset, other):
        learner = fac.Learner(name)
        learner.learn(*blobs(range(6)))
        found.append(learner.learn(blobs(range(4, 10), seed=1)[0]).categories)
    np.testing.assert_array_equal(*found)
    assert (found[0] < 6).sum() == returning


@pytest.mark.parametrize("width", [32, 1100])
def test_a_copy_of_a_learner_goes_on_as_the_original_does(width):
    learner = fac.Learner()
    learner.learn(*blobs(range(6), width=width, noise=2))
    copy, features = pickle.loads(pickle.dumps(learner)), blobs(range(4, 10), seed=1, width=width, noise=2)[0]
    np.testing.assert_array_equal(copy.predict_proba(features), learner.predict_proba(features))
    np.testing.assert_equal(vars(copy.learn(features)), vars(learner.learn(features)))


@pytest.mark.parametrize("method", ["revisit", "graph", "fac"])
def test_sessions_in_the_background_end_as_they_do_one_by_one(copied, method):
    options = {"method": method, "settings": {"head.min_steps": 40} if method == "fac" else {}}
    shutil.copytree("features", "singly")
    fac.discover(**options)
    for session in range(3):
        fac.discover(session, store="singly", **options)
    assert fac.export("all") == fac.export("all", store="singly")
    stores = Store("features"), Store("singly")
    np.testing.assert_equal(*(store.results.state(store.existing_run(None)[1].steps) for store in stores))


@pytest.mark.parametrize(
    ("stage", "session_of"),
    [("check_batch", lambda session: session.batch.session), ("fit_head", lambda head, session: session.number)],
)
def test_a_session_that_fails_in_the_background_costs_none_before_it(copied, monkeypatch, stage, session_of):
    real = getattr(pipeline, stage)

    def failing(*arguments):
        if session_of(*arguments) == 1:
            raise fac.FacError("no")
        return real(*arguments)

    monkeypatch.setattr(pipeline, stage, failing)
    with threadpool_limits(2, "blas"):
        threads = threadpool_info()
        assert copied.attempt("discover").status == 1
        assert all(library in threadpool_info() for library in threads)
    assert (fac.status().runs[0].last_session, len(list(Path("features/results").iterdir()))) == (0, 1)
