"""Whatever the usual array libraries produce is read, or refused with the true reason."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from conftest import blobs
from threadpoolctl import ThreadpoolController

import fac
from fac.compute.threads import split_threads

FEATURES, CLASSES = blobs(range(3))
NAMES = np.array(["ant", "bee", "cat"], object)[CLASSES]
LATER = blobs(range(3, 6), seed=1)[0]


@pytest.mark.parametrize("dtype", ["object", "string", "category", "Int64", "Float64"])
def test_a_missing_value_in_a_pandas_column_is_no_label(dtype):
    labels = pd.Series(CLASSES if dtype.endswith("64") else NAMES, dtype=dtype).mask(np.arange(60) < 5)
    learner = fac.Learner()
    learner.learn(FEATURES, CLASSES if dtype.endswith("64") else NAMES)
    assignment = learner.learn(blobs(range(3), seed=0)[0] + 0.01, labels)
    assert len(learner.names) == 3
    assert (assignment.status == "labelled").tolist() == [False] * 5 + [True] * 55


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, scipy.sparse.csr_array, np.ma.array, lambda rows: torch.tensor(rows, requires_grad=True)]
)
def test_features_may_come_from_any_library(convert):
    expected = fac.Learner().learn(FEATURES, NAMES).categories
    assert fac.Learner().learn(convert(FEATURES), NAMES).categories.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("k", "found"), [(2.0, 2), (np.float32(2), 2), ("2", 2), ("auto", 3), (2.5, None), (True, None)]
)
def test_a_count_is_a_whole_number_however_written(k, found):
    learner = fac.Learner()
    learner.learn(FEATURES, NAMES)
    if found is None:
        with pytest.raises(fac.FacError, match="whole number"):
            learner.learn(LATER, k=k)
    else:
        learner.learn(LATER, k=k)
        assert len(learner.names) == 3 + found


def test_a_label_that_looks_automatic_gives_no_two_categories_one_name():
    learner = fac.Learner()
    learner.learn(FEATURES, np.array(["a", "b", "new-3"])[CLASSES])
    learner.learn(LATER)
    assert len(set(learner.names)) == 6


def test_bursts_numbered_anew_at_each_site_are_not_joined():
    features, classes = blobs([0, 1], seed=2)
    order = np.argsort(classes, kind="stable")
    learner = fac.Learner()
    learner.learn(FEATURES, NAMES)
    assignment = learner.learn(features[order], groups=np.arange(40) % 20 // 2, sites=classes[order])
    assert assignment.categories.tolist() == classes[order].tolist()


def test_overlapping_threads_leave_the_blas_thread_count_as_it_was():
    blas = ThreadpoolController().select(user_api="blas")
    first_in, second_in, first_out = Event(), Event(), Event()

    def first():
        with split_threads():
            first_in.set()
            second_in.wait()
        first_out.set()

    def second():
        first_in.wait()
        with split_threads():
            second_in.set()
            first_out.wait()

    with blas.limit(limits=2), ThreadPoolExecutor(2) as pool:
        before = [library["num_threads"] for library in blas.info()]
        for job in [pool.submit(first), pool.submit(second)]:
            job.result()
        assert [library["num_threads"] for library in blas.info()] == before
