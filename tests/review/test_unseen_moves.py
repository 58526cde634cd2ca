"""Python and spreadsheets have no preview, so there a word about one photo cannot carry off most of a category."""

import shutil
from collections import Counter

import numpy as np
import pytest
from conftest import blobs, review_file

import fac


def sizes():
    return Counter(row.name for row in fac.export().rows)


def first_of(truth):
    return next(row.id for row in fac.export().rows if row.columns["truth"] == truth)


@pytest.fixture
def mixed(cli):
    """Heron and egret are labelled. Category 2 holds 60 rows of class 2 and 20 of class 3."""
    features, classes = blobs([0, 1])
    fac.import_features({"features": features, "labels": np.array(["heron", "egret"])[classes]}, 0)
    features, classes = blobs([2, 2, 2, 3], seed=1)
    fac.import_features({"features": features, "truth": classes}, 1)
    fac.discover(novel_only=True, k=1)


@pytest.fixture
def gulls(cli, mixed):
    """The category is named after its smaller class."""
    cli.decide((2, "name", "gull"), ("", "confirm", "", 1, first_of("3")))


@pytest.mark.parametrize("action", ["label", "split"])
def test_a_row_about_one_photo_leaves_half_of_its_category(cli, gulls, action):
    assert "20 more lookalikes stayed in gull" in cli.decide(("", action, "tern", 1, first_of("2")))
    assert sizes() == {"gull": 40, "tern": 40}
    assert {row.columns["truth"] for row in fac.export().rows if row.name == "tern"} == {"2"}


def test_the_half_is_for_a_whole_file(cli, gulls):
    first, second, *_ = (row.id for row in fac.export().rows if row.columns["truth"] == "2")
    cli.decide(("", "label", "tern", 1, first), ("", "label", "tern", 1, second))
    assert sizes()["gull"] >= 39


def test_an_answer_leaves_half_of_a_category_and_the_next_one_goes_on(gulls):
    review = fac.Review()
    assert review.answer(review.questions(1)[0], "tern").notes
    assert sizes() == {"gull": 40, "tern": 40}
    review.decide(
        "label",
        value="tern",
        image=(1, next(row.id for row in fac.export().rows if (row.columns["truth"], row.name) == ("2", "gull"))),
    )
    assert sizes() == {"gull": 20, "tern": 60}


def test_only_the_photo_that_was_asked_about_merges_its_whole_category(mixed):
    review = fac.Review()
    (question,) = review.questions(kind="name")
    others = [row.id for row in fac.export().rows if row.columns["truth"] == "2" and row.id != question.image[1]]
    notes = []
    for image in others[:6]:
        notes += review.decide("label", value="heron", image=(1, image)).notes
        assert sizes()["new-2"] >= 40
        review.undo()
    assert any("use the action merge" in note for note in notes)
    review.answer(question, "heron")
    assert sizes() == {"heron": 80}


def test_two_images_of_one_category_that_are_called_the_same_are_confirmed(mixed):
    review = fac.Review()
    review.answer(review.questions(kind="split")[0], True)
    assert (sizes(), sum(row.status == "reviewed" for row in fac.export().rows)) == ({"new-2": 80}, 2)


def test_an_id_that_two_sessions_have_needs_its_session(cli, mixed):
    assert "give its session" in cli.refuses("review", "apply", review_file(("", "junk", "", "", 3)))
    assert "--session" in cli.refuses("similar", 3)


def test_an_outdated_comparison_merges_nothing(mixed):
    review = fac.Review()
    (question,) = review.questions(kind="split")
    review.decide("move", value="heron", image=question.image)
    outcome = review.answer(question, True)
    assert (outcome.entry, sizes()) == (None, {"new-2": 79, "heron": 1})
    assert "out of date" in outcome.notes[0]


@pytest.fixture
def two_under_one_label(cli):
    """The first 20 of the 60 rows that are labelled heron are of another class."""
    parts = [blobs([0])[0], blobs([1], each=40)[0], blobs([2])[0]]
    fac.import_features({"features": np.vstack(parts), "labels": ["heron"] * 60 + ["egret"] * 20}, 0)
    fac.discover()


def verdicts(store="features"):
    return Counter((row.name, row.status) for row in fac.export(0, store=store).rows if row.name != "egret")


def test_labelled_lookalikes_leave_their_class_for_good_but_are_not_called_reviewed(cli, two_under_one_label):
    review = fac.Review()
    review.decide("split", value="stork", image=(0, "0"))
    moved = {("heron", "labelled"): 40, ("stork", "reviewed"): 1, ("stork", "confident"): 19}
    assert verdicts() == moved
    review.undo()
    assert verdicts() == {("heron", "labelled"): 60}
    review.redo()
    fac.import_features({"features": blobs([1, 3], seed=1)[0]}, 1)
    fac.discover()
    assert verdicts() == moved
    fac.Review().decide("confirm", image=(0, "1"))
    assert verdicts()["stork", "reviewed"] == 2


def test_a_colleagues_check_of_a_label_outweighs_its_being_a_lookalike(two_under_one_label):
    ours, theirs = fac.Review(), fac.Review(store=shutil.copytree("features", "theirs"))
    ours.decide("split", value="stork", image=(0, "0"))
    theirs.decide("confirm", image=(0, "1"))
    ours.merge("theirs")
    theirs.merge("features")
    expected = {("heron", "labelled"): 41, ("stork", "reviewed"): 1, ("stork", "confident"): 18}
    assert verdicts() == verdicts("theirs") == expected
    assert not any(question.disagreement for question in ours.questions(50))
