"""An answer relabels what it bears on; junk is restored; and any entry is undone and redone."""

from collections import Counter

import numpy as np
import pytest
from conftest import blobs, review_file, save_session

import fac
from fac.review.actions import Action
from fac.review.recorder import recording
from fac.review.session import ReviewSession


def named(session="all"):
    return Counter((row.columns["truth"], row.name) for row in fac.export(session).rows if row.status != "labelled")


@pytest.fixture
def scattered(cli, made_once):
    """Storks lie between three labelled classes, which have shared its rows out over two sessions."""
    made_once(scatter, cli)


def scatter(cli):
    cli("import", save_session("0.npz", range(4), "labels"), "--session", 0)
    centres = blobs(range(3), each=1, noise=0)[0]
    random = np.random.default_rng(0)
    for session in (1, 2, 3):
        known, truth = blobs(range(4), each=10, seed=session)
        strangers = centres.mean(0) + np.tile(centres, (3, 1)) / 4 + random.normal(0, 0.1, (9, 32))
        np.savez(
            f"{session}.npz", features=np.r_[strangers, known], truth=[*["stork"] * 9, *(f"class{n}" for n in truth)]
        )
        cli("import", f"{session}.npz", "--session", session)
    cli("discover", "--session", 2, "--k", 0, "--method", "graph")
    assert len({name for truth, name in named() if truth == "stork"}) > 1


def test_two_answers_gather_a_class_from_every_category_and_session_and_the_next_starts_from_them(cli, scattered):
    review = fac.Review()
    for _ in range(2):
        (question,) = review.questions(1)
        assert int(question.image[1]) < 9
        review.answer(question, "stork")
    right = {(f"class{number}",) * 2: 20 for number in range(4)}
    assert named() == right | {("stork", "stork"): 18}
    assert sum(row.status == "reviewed" for row in fac.export("all").rows) == 2
    cli("discover", "--k", "0,0,auto")
    assert named(3) == dict.fromkeys(right, 10) | {("stork", "stork"): 9}


def test_an_answer_without_followers_still_names_its_whole_category(imported):
    imported("discover")
    review = ReviewSession("features", None)
    typical = int(review.structure().by_typicality(10)[0])
    with recording(review, "page") as recorder:
        recorder.act(Action("label", value="stork", images=(typical,), followers=()))
    assert [row.name for row in fac.export().rows].count("stork") == 20


def test_an_answer_moves_nothing_that_a_person_has_vouched_for(cli, scattered):
    rows = fac.export(1).rows[:9]
    judged = next(row for row in rows if row.name != rows[0].name)
    cli.decide(("", "confirm", "", 1, judged.id))
    fac.Review().decide("label", value="stork", image=(1, "0"))
    assert fac.export(1).rows[int(judged.id)].name == judged.name
    assert named()["stork", "stork"] > 1


def test_a_category_that_was_confirmed_gives_up_no_lookalike(cli, scattered):
    rows = fac.export(1).rows[:9]
    closed = next(row.name for row in rows if row.name != rows[0].name)
    before = named()["stork", closed]
    cli.decide((closed, "confirm"), ("", "label", "stork", 1, "0"))
    assert named()["stork", closed] == before
    assert named()["stork", "stork"] > 1


@pytest.mark.parametrize("restoring", ["restore", "confirm"])
def test_a_category_whose_every_image_is_junk_is_restored_as_it_was(imported, restoring):
    imported("discover")
    before = imported.rows("export"), imported.rows("predict", "test.npz")
    images = [row["id"] for row in before[0] if row["category"] == "10"]
    imported.decide(*(("", "junk", "", 2, image) for image in images))
    assert imported.rows("predict", "test.npz") != before[1]
    imported.decide((10, restoring))
    assert (imported.rows("export"), imported.rows("predict", "test.npz")) == before

    imported.decide((10, "junk"))
    assert "junk as a whole" in imported.refuses("review", "apply", review_file(("", "restore", "", 2, images[0])))


def test_redo_puts_an_entry_back_in_its_place(imported):
    imported("discover", "--session", 1)
    assert "no entry that has been undone" in imported.refuses("review", "redo")
    imported.decide((6, "name", "heron"))
    imported.decide((6, "name", "egret"))
    decided = imported.rows("export")
    for _ in range(2):
        imported("review", "undo")
        imported("review", "undo")
        assert "new-6 to heron" in imported("review", "redo")
        assert "heron to egret" in imported("review", "redo")
    imported("review", "undo", 1)
    assert "no entry 2" in imported.refuses("review", "redo", 2)
    imported("review", "redo", 1)
    assert imported.rows("export") == decided

    imported("discover")
    imported("review", "undo", 2)
    assert not fac.Review().redo().notes
    assert "Nothing needed computing" in imported("discover")


def test_an_open_review_agrees_with_the_store_after_undoing_and_redoing(cli, scattered):
    review = fac.Review()
    steps = [lambda: review.answer(review.questions(1)[0], "stork"), lambda: review.decide("junk", "stork")]
    for step in [*steps, review.undo, review.undo, review.redo, review.redo, lambda: review.undo(1), review.redo]:
        step()
        assert review.log() == fac.Review().log()
        assert review.questions(1) == fac.Review().questions(1)
