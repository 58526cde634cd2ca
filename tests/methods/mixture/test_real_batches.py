"""The default method on batches that drift, have few labels, or come from elsewhere."""

import numpy as np
import pytest
from conftest import blobs
from sklearn.metrics import adjusted_rand_score

import fac

WIDTH = 96
KNOWN = range(10)


def labelled_learner(each=30, method="revisit", **settings):
    learner = fac.Learner(method, settings=settings)
    learner.learn(*blobs(KNOWN, each, width=WIDTH, noise=0.6))
    return learner


def shift(seed, size):
    return size * np.random.default_rng(seed).standard_normal(WIDTH)


def test_known_classes_in_a_new_look_keep_their_names_and_a_new_class_is_found():
    features, truth = blobs(range(11), 30, width=WIDTH, noise=0.6, seed=1)
    features[::2] += shift(7, 2)
    learner = labelled_learner()
    assert learner.learn(features).categories.tolist() == truth.tolist()
    assert labelled_learner(method="graph").learn(features).categories.max() > 10

    later, truth = blobs(range(11), width=WIDTH, noise=0.6, seed=2)
    assert learner.predict(later + shift(7, 2)).categories.tolist() == truth.tolist()


def test_what_differs_between_sites_is_no_new_class():
    features, truth = blobs(KNOWN, 60, width=WIDTH, noise=0.6, seed=1)
    sites = np.arange(len(truth)) % 10
    features += np.array([shift(seed, 1.5) for seed in range(10, 20)])[sites]
    assert labelled_learner().learn(features, sites=sites).categories.tolist() == truth.tolist()


def test_a_site_with_one_new_class_is_no_new_look():
    features, truth = blobs([*KNOWN, 50], width=WIDTH, noise=0.6, seed=1)
    categories = labelled_learner().learn(features, sites=np.where(truth == 50, "ridge", "creek")).categories
    assert categories.tolist() == truth.clip(max=10).tolist()


def test_with_three_labels_a_class_its_many_later_rows_are_no_new_class():
    learner = fac.Learner()
    learner.learn(*blobs(KNOWN, 3, width=WIDTH, noise=1.3))
    features, truth = blobs(range(12), 40, width=WIDTH, noise=1.3, seed=1)
    categories = learner.learn(features).categories
    assert len(learner.names) == 12
    assert np.mean(categories[truth < 10] == truth[truth < 10]) > 0.98


def test_a_partly_labelled_first_session_hides_no_later_class():
    learner = fac.Learner()
    features, truth = blobs(range(20), each=24, width=64, noise=1.2)
    learner.learn(features, np.where(np.arange(len(truth)) % 4, -1, truth))
    features, truth = blobs(range(20, 40), each=24, width=64, noise=1.2, seed=1)
    assert adjusted_rand_score(truth, learner.learn(features).categories) > 0.95
    assert len(set(learner.names)) == 40


def frames(subjects, season, random):
    """Bursts of three from a fixed camera: mostly the scene, by day or night, and a little of the subject."""
    axes = np.eye(WIDTH)
    sizes = {0: 0, 1: 0.35, 2: 0.35, 3: 0.35, 4: 2.5}  # 0 is the empty scene, and 4 an animal that fills the frame
    bursts = []
    for subject in subjects:
        nearness = 1 + 4 * (random.random() < 0.1)
        scene = 3 * axes[0] + axes[1 + random.integers(2)] + 0.6 * axes[10 + season]
        pose = 0.03 * nearness * random.standard_normal(WIDTH)
        bursts.append(scene + pose + sizes[subject] * axes[20 + subject] + 0.005 * random.standard_normal((3, WIDTH)))
    return np.vstack(bursts), np.repeat(subjects, 3), np.arange(len(subjects)).repeat(3)


def test_a_fixed_cameras_next_season_is_no_new_class_but_a_large_stranger_is():
    random = np.random.default_rng(0)
    learner = fac.Learner(settings={"grouper.closeness": 0.001})
    features, truth, groups = frames([0, 1, 2, 3] * 25, 0, random)
    learner.learn(features, truth, groups=groups)
    features, truth, groups = frames([0, 1, 2, 3, 4] * 12, 1, random)
    assert np.mean(learner.learn(features, groups=groups).categories == truth) > 0.85


def test_empty_bursts_so_alike_that_they_are_one_group_still_show_a_fixed_camera():
    random, axes = np.random.default_rng(0), np.eye(WIDTH)

    def season(number):
        truth = np.tile([0, 1, 2, 3], 25)
        poses = 0.09 * random.standard_normal((100, WIDTH)) + 0.8 * axes[20 + truth]
        bursts = 3 * axes[0] + 0.7 * number * axes[10] + poses * (truth > 0)[:, None]
        return bursts.repeat(3, 0) + 0.002 * random.standard_normal((300, WIDTH)), truth.repeat(3)

    groups, learner = np.arange(100).repeat(3), fac.Learner()
    learner.learn(*season(0), groups=groups)
    features, truth = season(0.5)
    learner.learn(features, groups=groups)
    assert np.mean(learner.assignments[1].categories == truth) > 0.95


def test_a_batch_far_from_everything_is_sorted_into_its_own_classes():
    features, truth = blobs(range(20, 24), width=WIDTH, noise=0.6, seed=1)
    learner, (known, labels) = fac.Learner(), blobs(KNOWN, width=WIDTH, noise=0.6)
    learner.learn(known + shift(1, 2), labels)
    assert "confident" not in learner.predict(features + shift(2, 2)).status
    assert adjusted_rand_score(truth, learner.learn(features + shift(2, 2)).categories) == 1


def test_small_classes_of_one_family_are_found_beside_large_ones():
    fine, fine_truth = blobs(range(60, 100), 12, width=WIDTH, noise=0.8, seed=1)
    coarse, coarse_truth = blobs(range(40, 55), 60, width=WIDTH, noise=0.8, seed=2)
    learner = fac.Learner()
    learner.learn(*blobs(range(30), 60, width=WIDTH, noise=0.8))
    categories = learner.learn(np.vstack([0.6 * fine + shift(3, 1), coarse])).categories
    assert adjusted_rand_score(fine_truth, categories[: len(fine)]) > 0.95
    assert adjusted_rand_score(coarse_truth, categories[len(fine) :]) == 1


@pytest.mark.parametrize("method", ["revisit", "graph"])
@pytest.mark.parametrize("labels", [None, np.arange(40) % 2])
def test_constant_features_are_not_confident(method, labels):
    learner, features = fac.Learner(method), np.ones((40, 8))
    learner.learn(features, labels)
    assert "confident" not in {*learner.learn(features).status, *learner.predict(features).status}


def test_the_splitters_bars_hold_for_the_reviser_too():
    features, truth = blobs([*KNOWN, 50], 12, width=WIDTH, noise=0.6, seed=1)
    for settings, found in [({}, 1), ({"splitter.min_size": 13}, 0), ({"splitter.caution": 100}, 0)]:
        categories = labelled_learner(**settings).learn(features).categories
        assert categories.max() == 9 + found
        assert (categories == truth)[truth != 50].all()


def test_a_long_run_of_mostly_known_rows_goes_on_finding_each_new_class():
    """New classes grow ever smaller beside the old, and a pair of them is no change of look."""
    fixed = np.random.default_rng(0)
    mixing = fixed.standard_normal((64, 384), np.float32) / 8
    centres = fixed.standard_normal((80, 64), np.float32)
    learner = fac.Learner(settings={"head": "ncm"})
    for session in range(12):
        random, total = np.random.default_rng([1, session]), 50 + 2 * session
        classes = random.integers(total - 2 * bool(session), size=400 if session else 1000)
        if session:
            classes[:40] = total - 1 - np.arange(40) % 2
        rows = (centres[classes] + 0.7 * random.standard_normal((len(classes), 64), np.float32)) @ mixing
        learner.learn(rows + random.standard_normal(rows.shape, np.float32), None if session else classes)
        assert len(learner.names) == total


def test_batches_with_nothing_new_move_next_to_no_earlier_row_of_overlapping_classes():
    learner = fac.Learner(settings={"head": "ncm"})
    learner.learn(*blobs(range(30), 30, noise=1.2))
    learner.learn(blobs(range(60), 30, noise=1.2, seed=1)[0])
    opinion = learner.assignments[1].categories
    for seed in (2, 3):
        learner.learn(blobs(range(60), 10, noise=1.2, seed=seed)[0])
    assert np.mean(learner.assignments[1].categories != opinion) < 0.02


def test_many_small_categories_are_not_joined_for_being_small_beside_the_labelled_ones():
    learner = fac.Learner(settings={"head": "ncm"})
    learner.learn(*blobs(KNOWN, 600, width=WIDTH, noise=2.1))
    for seed, each in [(1, 50), (2, 5)]:
        learner.learn(blobs(range(50), each, width=WIDTH, noise=2.1, seed=seed)[0])
    assert 45 <= len(learner.names) <= 50


def test_how_the_images_are_cut_into_batches_hardly_matters():
    features, truth = blobs(range(5, 25), 24, noise=1.1, seed=1)
    accuracies = []
    for batches in (1, 6):
        learner = fac.Learner()
        learner.learn(*blobs(range(10), 30, noise=1.1))
        for part in np.array_split(features, batches):
            learner.learn(part)
        found = np.concatenate([said.categories for said in learner.assignments[1:]])
        accuracies.append(adjusted_rand_score(truth, found))
    assert min(accuracies) > 0.85
    assert np.ptp(accuracies) < 0.04


def test_all_the_images_of_a_large_category_follow_when_it_is_divided():
    learner = labelled_learner()
    features, truth = blobs([40, 41], 200, width=WIDTH, noise=0.5, seed=1)
    learner.learn(features, k=1, novel_only=True)
    learner.learn(blobs([40, 41], 60, width=WIDTH, noise=0.5, seed=2)[0])
    assert adjusted_rand_score(truth, learner.assignments[1].categories) == 1
    features, truth = blobs([40, 41], width=WIDTH, noise=0.5, seed=3)
    assert adjusted_rand_score(truth, learner.predict(features).categories) == 1


def test_copies_of_known_photos_found_no_category_however_odd_those_are():
    features, labels = blobs(KNOWN, 30, width=WIDTH, noise=0.6)
    features[:8] = blobs([50], 8, width=WIDTH, noise=0.6)[0]
    learner = fac.Learner()
    learner.learn(features, labels)
    copies = features[:8].repeat(4, 0) + 0.01 * np.random.default_rng(0).standard_normal((32, WIDTH))
    assert learner.learn(copies).categories.tolist() == labels[:8].repeat(4).tolist()


def test_a_lone_stranger_is_not_confident_in_its_batch_or_in_predict():
    features = np.vstack([blobs(range(12), width=WIDTH, noise=0.6, seed=1)[0], blobs([70, 71], 1, width=WIDTH)[0]])
    learner = labelled_learner()
    # By the time that it is predicted, it has had a part in its category.
    for said, most in [(learner.learn(features), 0.5), (learner.predict(features), 0.51)]:
        assert said.confidence[-2:].max() < most
        assert np.mean(said.status[:-2] == "confident") > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_few_images_of_an_unseen_class_are_not_confident_in_the_category_that_absorbs_them(seed):
    """With fewer rows than dimensions, the whitening damps the very direction in which they differ from it."""
    learner = fac.Learner()
    learner.learn(*blobs(range(6), 15, width=384, noise=0.6))
    known, _ = blobs(range(6), 8, width=384, noise=0.6, seed=seed + 1)
    unseen, _ = blobs([0], 4, width=384, noise=0.6, seed=seed + 9)
    unseen += 0.9 * np.random.default_rng(seed).standard_normal(384)
    found = learner.learn(np.vstack([known, unseen]))
    assert found.categories[-4:].tolist() == [0] * 4
    assert "confident" not in found.status[-4:]
    assert set(found.status[:-4]) == {"confident"}


def test_times_are_taken_as_dates_or_their_text_and_anything_else_is_refused():
    features, days = blobs(range(5, 15), noise=1.4, seed=1)[0], np.arange(200)
    dates = np.datetime64("2024-01-01") + days
    found = []
    for times in (dates.astype("M8[ns]"), dates, dates.astype(str)):
        learner = fac.DiscoveryClassifier().fit(*blobs(range(8), noise=1.4)).learner_
        found.append(learner.learn(features, times=times).confidence.tolist())
    assert found[0] == found[1] == found[2]
    assert (
        found[0]
        != fac.DiscoveryClassifier().fit(*blobs(range(8), noise=1.4)).learner_.learn(features).confidence.tolist()
    )
    with pytest.raises(fac.FacError, match="'5/1/24', which is no time"):
        learner.learn(features, times=["5/1/24"] * 200)


def test_a_setting_of_the_stages_that_the_search_replaces_has_those_run_and_says_so():
    learner = labelled_learner(**{"counter.resolution": 0.2})
    assert "the setting counter.resolution belongs to the stages of the method graph" in learner.notes[0]
    assert not labelled_learner(**{"splitter.caution": 0, "metric.power": 1}).notes


def test_a_collection_too_large_for_all_its_rows_to_choose_in_every_round_is_sorted_as_well(monkeypatch):
    monkeypatch.setattr("fac.methods.mixture.search.MOST_CHOOSING", 500)
    monkeypatch.setattr("fac.methods.mixture.pairs.MOST_SEPARATED", 600)
    monkeypatch.setattr("fac.methods.mixture.neighbourhood.MOST_COMPONENTS", 60)
    monkeypatch.setattr("fac.compute.engines.MOST_SEARCHED_EXACTLY", 300)
    features, truth = blobs(range(6, 20), 200, width=WIDTH, noise=0.6, seed=1)
    assert adjusted_rand_score(truth, labelled_learner().learn(features).categories) == 1
