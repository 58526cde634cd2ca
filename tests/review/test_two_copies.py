"""Merging a colleague's work. What both can be right about holds, and the rest becomes a question."""

import shutil
from pathlib import Path

import pytest
from conftest import save_session, snapshot

import fac


def make_two_copies(cli):
    for session, classes in enumerate([range(6), range(6, 10), range(10, 13)]):
        file = save_session(f"s{session}.npz", classes, "truth" if session else "labels", seed=session)
        cli("import", file, "--session", session)
    cli("discover")
    cli.decide((12, "name", "gull"))
    shutil.copytree("features", "theirs")


@pytest.fixture
def pair(cli, made_once):
    """Ours and theirs, which share a first decision."""
    made_once(make_two_copies, cli)
    return fac.Review(), fac.Review(store="theirs")


def verdicts(store="features"):
    return [(row.id, row.name, row.status) for row in fac.export("all", store=store).rows]


def names(category, before):
    rows = zip(before, verdicts(), strict=False)
    return {name for (_, old, _), (_, name, _) in rows if old == f"new-{category}"}


def disputes(review):
    return [question for question in review.questions(50) if question.disagreement]


def test_both_peoples_work_holds_and_merging_again_changes_nothing(cli, pair):
    (ours, theirs), before = pair, verdicts()
    for review in pair:
        review.decide("name", 6, "heron")
        review.decide("split", 10)
    ours.decide("junk", 7)
    theirs.decide("name", 8, "Heron")
    theirs.decide("move", value="gull", image=(1, "s1/0"))
    theirs.decide("name", 9, "a slip")
    theirs.undo()
    other = snapshot(Path("theirs"))
    assert "Took over 4 decisions" in cli("review", "merge", "theirs")
    assert (names(6, before) | names(8, before)) - {"gull"} == {"heron"}
    assert ("s1/0", "gull", "reviewed") in verdicts()
    assert (disputes(ours), snapshot(Path("theirs"))) == ([], other)

    merged = snapshot(Path("features"))
    assert "Nothing has changed" in cli("review", "merge", "theirs")
    assert snapshot(Path("features")) == merged
    theirs.merge("features")
    assert (ours.merge("theirs").entry, disputes(theirs)) == (None, [])
    assert [name for _, name, _ in verdicts("theirs")].count("heron") == [name for _, name, _ in verdicts()].count(
        "heron"
    )


@pytest.mark.parametrize(
    ("one", "other", "answer"),
    [
        (("name", 6, "heron"), ("name", 6, "egret"), "egret"),
        (("name", 6, "heron"), ("merge", 6, "class0"), "heron"),
        (("name", 6, "heron"), ("junk", 6), "heron"),
        (("name", "class1", "ant"), ("name", "class1", "bee"), "class1"),
        (("junk", 6), ("merge", 6, 7), "heron"),
        (("merge", 6, 7), ("junk", 7), "heron"),
        (("merge", 6, 7), ("distinct", 6, 7), False),
        (("merge", 6, 7), ("distinct", 7, 6), True),
    ],
)
@pytest.mark.parametrize("is_learnt", [False, True])
def test_a_disagreement_on_a_category_has_no_winner_until_it_is_answered(cli, pair, one, other, answer, is_learnt):
    (ours, theirs), before = pair, verdicts()
    ours.decide(*one)
    theirs.decide(*other)
    if is_learnt:
        cli("add", save_session("s3.npz", [2], seed=5))
    assert "two people disagree" in " ".join(ours.merge("theirs").notes)
    theirs.merge("features")
    assert verdicts()[: len(before)] == verdicts("theirs") == before
    assert [line.state for line in ours.log()] == ["holds", "disputed", "disputed"]
    assert ours.questions(1) == disputes(ours) != []

    ours.answer(disputes(ours)[0], answer)
    theirs.merge("features")
    assert disputes(ours) == disputes(theirs) == []
    assert verdicts()[: len(before)] == verdicts("theirs")
    if isinstance(answer, str):
        assert answer in {name for _, name, _ in verdicts()}
    else:
        assert (names(6, before) == names(7, before)) == answer


def test_two_names_for_what_the_other_merged_are_asked_about(pair):
    (ours, theirs), before = pair, verdicts()
    ours.decide("name", 6, "heron")
    ours.decide("name", 7, "egret")
    theirs.decide("merge", 6, 7)
    ours.merge("theirs")
    assert (names(6, before), names(7, before)) == ({"heron"}, {"egret"})
    assert [{question.name, question.other_name} for question in disputes(ours)] == [{"heron", "egret"}]


@pytest.mark.parametrize("other", [("move", None, "class2"), ("junk",)])
def test_a_disputed_image_is_doubtful_until_one_side_is_undone_or_it_is_answered(cli, pair, other):
    (ours, theirs), image = pair, (1, "s1/0")
    entry = ours.decide("move", value="gull", image=image).entry
    theirs.decide(*other, image=image)
    ours.merge("theirs")
    assert fac.export(1).rows[0].status == "doubtful"
    assert "one person says gull, and another" in cli("review", "questions")
    ours.undo(entry)
    assert (disputes(ours), fac.export(1).rows[0].status in ("junk", "reviewed")) == ([], True)
    ours.redo()
    (question,) = disputes(ours)
    assert question.image == image
    ours.answer(question, "gull")
    assert (disputes(fac.Review()), verdicts()[120]) == ([], ("s1/0", "gull", "reviewed"))
    assert [line.state for line in ours.log()] == ["holds", "holds", "replaced", "holds"]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_name_that_one_had_for_a_moment_merges_nothing(pair, direction):
    (ours, theirs), before = pair[::direction], verdicts()
    ours.decide("name", 6, "heron")
    theirs.decide("name", 7, "heron")
    theirs.decide("name", 7, "egret")
    pair[0].merge("theirs")
    assert (names(6, before), names(7, before), disputes(pair[0])) == ({"heron"}, {"egret"}, [])


@pytest.mark.parametrize("objection", [("distinct", 6, 7), ("junk", 6), ("junk", 7)])
def test_one_name_for_two_that_cannot_be_one_is_asked_about(pair, objection):
    (ours, theirs), before = pair, verdicts()
    ours.decide("name", 6, "heron")
    theirs.decide("name", 7, "heron")
    (theirs if 6 not in objection else ours).decide(*objection)
    ours.merge("theirs")
    (question,) = disputes(ours)
    assert (names(7, before), question.category) == ({"new-7"}, 7)
    ours.answer(question, "egret")
    assert (names(6, before), names(7, before), disputes(ours)) == ({"heron"}, {"egret"}, [])


def test_a_photo_that_was_put_in_a_category_disputes_its_junk_mark(pair):
    ours, theirs = pair
    ours.decide("junk", "gull")
    theirs.decide("move", value="gull", image=(1, "s1/0"))
    ours.merge("theirs")
    assert ([question.name for question in disputes(ours)], verdicts()[120]) == (["gull"], ("s1/0", "gull", "reviewed"))
    ours.decide("junk", "gull")
    assert (disputes(ours), verdicts()[120][2]) == ([], "junk")


def test_a_disagreement_outlasts_the_batch_that_it_was_about(cli, pair):
    ours, theirs = pair
    (image,) = [row for row in fac.export(1).rows if row.category == 6][:1]
    ours.decide("name", 6, "heron")
    theirs.decide("name", 6, "egret")
    cli("add", save_session("s3.npz", [int(image.columns["truth"][5:])], seed=5))
    entry = ours.merge("theirs").entry
    cli("remove", "--session", 1)
    assert [question.image[0] for question in disputes(ours)] == [3]
    ours.undo(entry)
    assert {row.name for row in fac.export().rows} == {"heron"}


def test_a_side_that_was_taken_back_is_no_disagreement(pair):
    (ours, theirs), before = pair, verdicts()
    ours.decide("name", 6, "heron")
    theirs.decide("junk", 6)
    theirs.decide("restore", 6)
    ours.merge("theirs")
    assert (names(6, before), disputes(ours)) == ({"heron"}, [])


def test_a_copy_with_another_run_and_more_images_is_understood(cli, pair):
    (ours, theirs), before = pair, verdicts()
    fac.add(save_session("s3.npz", [20], seed=5), store="theirs")
    fac.discover(store="theirs", method="graph")
    there = {row.id: row.category for row in fac.export("all", store="theirs").rows}
    for category, name in [(6, "heron"), (7, "egret")]:
        ours.decide("name", category, name)
        image = next(image for image, old, _ in before if old == f"new-{category}")
        theirs.decide("name", there[image], "heron" if category == 6 else "stork")
    theirs.decide("name", there["s3/0"], "tern")
    assert "20 images that this store lacks" in ours.merge("theirs").notes[0]
    assert [question.disagreement for question in disputes(ours)] == ["one person says egret, and another stork"]
    cli("add", "s3.npz")
    ours.merge("theirs")
    assert {row.name for row in fac.export().rows} == {"tern"}


def test_merging_brings_back_nothing_that_was_erased(cli):
    make_two_copies(cli)  # in this very folder, since a file is removed by its path
    fac.Review(store="theirs").decide("move", value="person", image=(2, "s2/7"))
    cli("remove", "s2.npz")
    cli("review", "merge", "theirs")
    assert not any(b"s2/7" in content for content in snapshot(Path("features")).values() if content)


def test_only_a_copy_is_merged(cli, pair):
    cli("add", save_session("other.npz", range(3), "labels", seed=77), "--store", "other")
    for store, cause in [("nowhere", "not a store"), ("features", "this very store"), ("other", "not a copy")]:
        assert cause in cli.refuses("review", "merge", store)
