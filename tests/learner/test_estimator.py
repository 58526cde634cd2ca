"""`Learner` among scikit-learn's tools, and on disk."""

import pickle
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import blobs
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fac

# docs/experiments.md gives these reasons, and links here for the names.
INAPPLICABLE = {
    "a wrong method or setting is refused at once": ["do_not_raise_errors_in_init_or_set_params"],
    "a row of zeros is refused": ["estimators_dtypes", *(f"estimator_sparse_{x}" for x in ("tag", "array", "matrix"))],
    "-1 and NaN mean no label": ["classifiers_classes", "supervised_y_no_nan"],
    "any value may be a label, in one column too": ["classifiers_regression_target", "supervised_y_2d"],
    "it is refused, in other words": [
        *("n_features_in_after_fitting", "complex_data", "dtype_object", "estimators_empty_data_messages"),
        *("fit2d_1sample", "fit2d_1feature", "fit2d_predict1d"),
    ],
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
    results = check_estimator(fac.Learner(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed <= {f"check_{name}" for names in INAPPLICABLE.values() for name in names}
    assert sum(result["status"] == "passed" for result in results) >= 30


def test_it_works_in_a_pipeline_and_a_grid_search():
    features, classes = blobs(range(4))
    names = np.array(["heron", "egret", "stork", "ibis"])[classes]
    pipeline = make_pipeline(StandardScaler(), fac.Learner())
    search = GridSearchCV(pipeline, {"learner__method": ["revisit", "ncm"]}, cv=2, error_score="raise")
    assert search.fit(pd.DataFrame(features), names).best_score_ == 1
    assert search.predict(pd.DataFrame(features)).tolist() == names.tolist()
    assert cross_val_predict(pipeline, features, names, cv=2).tolist() == names.tolist()


def test_parameters_count_from_the_next_first_session():
    features, classes = blobs(range(3))
    learner = fac.Learner().set_params(method="no such")
    with pytest.raises(fac.FacError, match="unknown method"):
        learner.learn(features, classes)
    learner.set_params(method="ncm").fit(features, classes).fit(features, classes)
    assert len(learner.assignments) == 1
    with pytest.raises(NotFittedError):
        clone(learner).predict(features)


@pytest.mark.parametrize(("own", "discovered"), [([10, 9, 200], [-5, -6]), (["b", "a", "c"], ["new-3", "new-4"])])
def test_predict_is_its_promised_result_and_an_array_of_the_users_labels(own, discovered):
    features, classes = blobs(range(3))
    labels = np.array(own)[classes]
    learner = fac.Learner().fit(features, labels).partial_fit(blobs([3, 4], seed=1)[0], k=2)
    assert learner.classes_.tolist() == sorted([*own, *discovered])

    guess = learner.predict(features)
    assert list(asdict(guess)) == list(vars(guess)) == ["categories", "confidence", "status"]
    assert [learner.names[category] for category in guess.categories] == labels.astype(str).tolist()
    assert (guess == labels).all()
    assert accuracy_score(labels, pickle.loads(pickle.dumps(guess))) == 1
    assert (guess.shape, guess[0], pd.Series(guess).tolist()) == ((60,), labels[0], labels.tolist())

    test, truth = blobs(range(5), each=4, seed=2)
    probabilities = learner.predict_proba(test)
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-4)
    assert learner.classes_[probabilities.argmax(1)].tolist() == learner.predict(test).tolist()
    assert learner.score(test, np.array([*own, 7, 8])[truth]) == 1
    assert learner.score(test, np.array([*own[::-1], 7, own[0]])[truth]) == pytest.approx(2 / 5)


@pytest.mark.parametrize(("method", "settings"), [("revisit", {}), ("fac", {"head.min_steps": 40})])
def test_a_loaded_learner_goes_on_as_the_saved_one_does(tmp_path, method, settings):
    learner = fac.Learner(method, seed=3, settings=settings).fit(*blobs(range(6)))
    learner.partial_fit(blobs(range(6, 10), seed=1)[0], k=3)
    learner.save(tmp_path / "learner.fac")
    both = [learner, fac.Learner.load(tmp_path / "learner.fac")]
    for each in both:
        each.partial_fit(blobs(range(4, 12), seed=2)[0])
    test = blobs(range(12), each=3, seed=4)[0]
    np.testing.assert_equal(*([*map(vars, each.assignments), each.predict_proba(test), each.classes_] for each in both))


def test_a_learner_saved_in_format_2_opens_and_goes_on():
    learner = fac.Learner.load(Path(__file__).parents[1] / "fixtures" / "learner-format-2.fac")
    features, classes = blobs(range(7), each=8, width=8, seed=5)
    assert learner.score(features[classes < 5], classes[classes < 5]) == 1
    assert learner.partial_fit(features[classes >= 5], k=2, novel_only=True).score(features, classes) == 1
    names = learner.names
    assert learner.partial_fit(blobs(range(7), each=8, width=8, seed=6)[0]).score(features, classes) == 1
    assert learner.names == names
    assert "went on from their categories' statistics" in learner.notes[0]


def test_another_file_is_refused(imported):
    imported("discover", "--session", 0)
    imported("export", "--model", "model.fac")
    for path, cause in [("model.fac", "not a saved Learner"), ("s0.npz", "missing or damaged")]:
        with pytest.raises(fac.FacError, match=cause):
            fac.Learner.load(path)
