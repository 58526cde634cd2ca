"""A small batch of a large collection is sorted beside a sample of the earlier images."""

import numpy as np
import pytest
from conftest import blobs

import fac
from fac.runs.finished_run import FinishedRun

KNOWN = range(10)


@pytest.fixture(autouse=True)
def large_from_1000_images(cli, monkeypatch):
    """The next powers of 1.25 are 1,010, 1,262 and 1,578."""
    monkeypatch.setattr("fac.learner.revisit.sample.FEWEST_EARLIER", 1000)


def add(session, *parts):
    features, truth = map(np.concatenate, zip(*parts, strict=True))
    fac.import_features({"features": features, "truth" if session else "labels": truth}, session)
    return features, truth


def names(truth):
    return {row.name for row in fac.export("all").rows if row.columns.get("truth") == str(truth)}


def learnt_counts():
    run = FinishedRun("features", None)
    model = run.model(run.history(), "cpu")
    return dict(zip(model.names, model.gaussians.counts.tolist(), strict=True))


@pytest.fixture
def large():
    return [add(0, blobs(KNOWN, each=110)), add(1, blobs(KNOWN, each=20, seed=1))]


def test_small_batches_find_a_class_that_comes_at_once_and_one_that_trickles_in(large):
    large.append(add(2, blobs(KNOWN, each=3, seed=2), blobs([40], each=25, seed=2)))
    large += [add(session, blobs(KNOWN, 3, seed=session), blobs([50], 2, seed=session)) for session in range(3, 9)]
    found = fac.discover()

    assert found.categories == 12
    assert [names(truth) for truth in (0, 9, 40, 50)] == [{"0"}, {"9"}, {"new-10"}, {"new-11"}]
    assert sum(session.moved for session in found.sessions) > 0
    assert learnt_counts() == {**dict.fromkeys(map(str, KNOWN), 151), "new-10": 25, "new-11": 12}

    learner = fac.Learner()
    for session, (features, truth) in enumerate(large):
        learner.learn(features, None if session else truth)
    assert learner.assignments[-1].categories.tolist() == [row.category for row in fac.export(8).rows]
    features, truth = blobs([40, 50], each=3, seed=9)
    assert learner.predict(features).categories.tolist() == np.where(truth == 40, 10, 11).tolist()


def test_a_small_batch_keeps_what_was_said_and_needs_no_earlier_features(large):
    add(2, blobs([40], each=25, seed=2))
    fac.discover()
    review = fac.Review()
    review.decide("name", 10, "heron")
    review.decide("move", value="7", image=(1, "0"))
    add(3, blobs([0, 40], each=10, seed=3))
    fac.discover()
    assert names(40) == {"heron"}
    assert fac.export(1).rows[0].name == "7"
    assert learnt_counts()["heron"] == 35

    for shard in FinishedRun("features", None).space.session(2).shards.paths():
        shard.unlink()
    add(4, blobs([40], each=10, seed=4))
    assert {row.name for row in fac.export(fac.discover().sessions[-1].session).rows} == {"heron"}


@pytest.mark.parametrize(
    ("before", "each", "settings", "categories"),
    [(105, 2, {}, 2), (105, 2, {"reviser.growth": 0}, 1), (105, 8, {}, 1), (122, 2, {}, 1)],
)
def test_earlier_mistakes_are_mended_by_a_large_batch_or_once_the_collection_has_grown(
    before, each, settings, categories
):
    add(0, blobs(KNOWN, each=before))
    for session in (1, 2):
        add(session, blobs([40], each=12, seed=session))
    fac.discover(k=1, settings=settings)
    add(3, blobs(KNOWN, each=each, seed=3))
    fac.discover()
    assert len(names(40)) == categories
