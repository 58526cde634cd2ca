"""`DiscoveryClassifier` among scikit-learn's tools, and `Learner` on disk."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import blobs
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fac

# docs/experiments.md gives these reasons, and links here for the names.
INAPPLICABLE = {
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
    results = check_estimator(fac.DiscoveryClassifier(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed <= {f"check_{name}" for names in INAPPLICABLE.values() for name in names}
    assert sum(result["status"] == "passed" for result in results) >= 30


def test_it_works_in_a_pipeline_and_a_grid_search():
    features, classes = blobs(range(4))
    names = np.array(["heron", "egret", "stork", "ibis"])[classes]
    pipeline = make_pipeline(StandardScaler(), fac.DiscoveryClassifier())
    grid = {"discoveryclassifier__method": ["revisit", "ncm"]}
    search = GridSearchCV(pipeline, grid, scoring="f1_macro", cv=2, error_score="raise")
    assert search.fit(pd.DataFrame(features), names).best_score_ == 1
    assert search.predict(pd.DataFrame(features)).tolist() == names.tolist()
    assert cross_val_predict(pipeline, features, names, cv=2).tolist() == names.tolist()


def test_parameters_count_from_the_next_fit():
    features, classes = blobs(range(3))
    classifier = fac.DiscoveryClassifier().set_params(method="no such")
    with pytest.raises(fac.FacError, match="unknown method"):
        classifier.partial_fit(features, classes)
    classifier.set_params(method="ncm").fit(features, classes).fit(features, classes)
    assert len(classifier.learner_.assignments) == 1
    with pytest.raises(NotFittedError):
        clone(classifier).predict(features)


@pytest.mark.parametrize(("own", "discovered"), [([10, 9, 200], [-5, -6]), (["b", "a", "c"], ["new-3", "new-4"])])
def test_the_classifier_predicts_an_array_of_the_users_labels(own, discovered):
    features, classes = blobs(range(3))
    labels = np.array(own)[classes]
    classifier = fac.DiscoveryClassifier().fit(features, labels).partial_fit(blobs([3, 4], seed=1)[0], k=2)
    assert classifier.classes_.tolist() == sorted([*own, *discovered])
    np.testing.assert_array_equal(classifier.predict(features), labels, strict=labels.dtype.kind == "i")
    assert type(classifier.predict(features)) is np.ndarray

    learner = classifier.learner_
    guess = learner.predict(features)
    assert not hasattr(guess, "__array__")
    assert learner.labels.tolist() == [*sorted(own, key=str), *discovered]
    assert [learner.names[category] for category in guess.categories] == labels.astype(str).tolist()

    test, truth = blobs(range(5), each=4, seed=2)
    probabilities = classifier.predict_proba(test)
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-4)
    assert classifier.classes_[probabilities.argmax(1)].tolist() == classifier.predict(test).tolist()
    assert classifier.score(test, np.array([*own, 7, 8])[truth]) == 1
    assert classifier.score(test, np.array([*own[::-1], 7, own[0]])[truth]) == pytest.approx(2 / 5)


@pytest.mark.parametrize(("method", "settings"), [("revisit", {}), ("fac", {"head.min_steps": 40})])
def test_a_loaded_learner_goes_on_as_the_saved_one_does(tmp_path, method, settings):
    learner = fac.Learner(method, seed=3, settings=settings)
    learner.learn(*blobs(range(6)))
    learner.learn(blobs(range(6, 10), seed=1)[0], k=3)
    learner.save(tmp_path / "learner.fac")
    both = [learner, fac.DiscoveryClassifier.load(tmp_path / "learner.fac").learner_]
    for each in both:
        each.learn(blobs(range(4, 12), seed=2)[0])
    test = blobs(range(12), each=3, seed=4)[0]
    np.testing.assert_equal(*([*map(vars, each.assignments), each.predict_proba(test), each.labels] for each in both))


def test_a_score_weighs_each_row():
    features, classes = blobs(range(3))
    learner = fac.Learner()
    learner.learn(features, classes)
    assert learner.score(features, classes.clip(max=1), 1 + (classes == 2)) == pytest.approx(0.5)
    with pytest.raises(fac.FacError, match="sample_weight"):
        learner.score(features, classes, [1, 2])


def test_a_learner_saved_in_format_2_opens_and_goes_on(tmp_path):
    learner = fac.Learner.load(Path(__file__).parents[1] / "fixtures" / "learner-format-2.fac")
    learner.save(tmp_path / "again.fac")
    saved_again = fac.Learner.load(tmp_path / "again.fac")
    for each in learner, saved_again:
        guess = each.predict(np.eye(8)[:4])  # as the release that saved it did
        assert guess.categories.tolist() == [4, 2, 0, 4]
        assert guess.confidence == pytest.approx([0.979, 0.999, 0.800, 0.976], abs=0.001)
    features, classes = blobs(range(6), each=8, width=8, seed=5)
    assert learner.score(features[classes < 5], classes[classes < 5]) == 1
    learner.learn(features[classes >= 5], k=1, novel_only=True)
    assert learner.score(features, classes) == 1
    names = learner.names
    learner.learn(blobs(range(6), each=8, width=8, seed=6)[0])
    assert learner.score(features, classes) == 1
    assert learner.names == names
    assert not learner.notes  # the file's rows were used, so none are said to be gone


def test_another_file_is_refused(copied):
    copied("discover", "--session", 0)
    copied("export", "--model", "model.fac")
    for path, cause in [("model.fac", "not a saved Learner"), ("s0.npz", "missing or damaged")]:
        with pytest.raises(fac.FacError, match=cause):
            fac.Learner.load(path)
