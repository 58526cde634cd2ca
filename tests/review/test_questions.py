"""The queue asks about what is wrong, and its answers put it right."""

import numpy as np
import pytest
from conftest import blobs

import fac
from fac.review.profiles import LABELLED, UNJUDGED
from fac.review.questions import Decided, list_category_questions, list_label_questions
from fac.review.structure import Structure


def store_of(cli, classes, **options):
    """Six labelled classes and a session of others. Returns the truth of an image, whose id is its row."""
    truths = []
    for session, (numbers, role) in enumerate([(range(6), "labels"), (classes, "truth")]):
        features, truth = blobs(numbers, seed=session, **options)
        np.savez("rows.npz", features=features, **{role: truth})
        cli("import", "rows.npz", "--session", session)
        truths.append(truth)
    return lambda image: str(truths[image[0]][int(image[1])])


def answer(review, question, truth):
    name = truth(question.image)
    return review.answer(question, name if question.other is None else name == truth(question.other))


def test_a_negative_number_of_questions_is_refused(cli):
    store_of(cli, [6, 7])
    cli("discover")
    with pytest.raises(fac.FacError, match="most cannot be -1"):
        fac.Review().questions(-1)


def test_a_class_that_was_found_twice_is_the_likeliest_merge(cli):
    truth = store_of(cli, [0, 6, 7, 8])
    cli("discover", "--novel-only", "--k", 4)
    review = fac.Review()
    (question,) = review.questions(1, kind="merge")
    assert (truth(question.image), question.other_name) == ("0", "0")
    review.answer(question, False)
    assert (question.image, question.other) not in [(left.image, left.other) for left in review.questions(100)]
    review.undo()
    review.answer(question, True)
    assert {row.name for row in fac.export().rows if row.columns["truth"] == "0"} == {"0"}


def test_two_classes_in_one_category_are_the_likeliest_split(cli):
    truth = store_of(cli, range(6, 10))
    cli("discover", "--novel-only", "--k", 3)
    review = fac.Review()
    (question,) = review.questions(1, kind="split")
    assert truth(question.image) != truth(question.other)
    assert question.stands_for == 20
    review.answer(question, False)
    assert len({(row.category, row.columns["truth"]) for row in fac.export().rows}) == 4
    assert len({row.category for row in fac.export().rows}) == 4


def test_an_outlier_is_the_most_doubtful_image_and_moves_alone(cli):
    store_of(cli, range(6, 9))
    np.savez("outlier.npz", features=blobs([20], each=1)[0], ids=["outlier"], truth=["20"])
    cli("import", "outlier.npz", "--session", 1)
    cli("discover", "--novel-only", "--k", 3)
    review = fac.Review()
    (question,) = review.questions(1, kind="doubt")
    assert question.image == (1, "outlier")
    review.answer(question, "vagrant")
    assert [row.id for row in fac.export().rows if row.name == "vagrant"] == ["outlier"]


@pytest.mark.parametrize("k", [4, 12])
def test_three_answers_a_class_name_every_image_rightly(cli, k):
    truth = store_of(cli, range(6, 14))
    cli("discover", "--novel-only", "--k", k)
    review = fac.Review()
    for _ in range(3 * 8):
        for question in review.questions(1):
            assert answer(review, question, truth).decisions
    assert [row.name == row.columns["truth"] for row in fac.export().rows] == [True] * 8 * 20


def test_every_answer_settles_its_question_so_the_queue_ends(cli):
    truth = store_of(cli, range(6, 10), each=6, noise=1.2)
    cli("discover", "--novel-only", "--k", 3)
    review = fac.Review()
    asked = set()
    while queue := review.questions(1):
        key = queue[0].kind, queue[0].image, queue[0].other
        assert key not in asked
        asked.add(key)
        assert answer(review, queue[0], truth).decisions
    assert len(asked) >= 4


def test_no_image_is_asked_about_twice_in_one_list(cli):
    store_of(cli, range(6, 10))
    cli("discover", "--novel-only", "--k", 3)
    review = fac.Review()
    for category in (6, 7, 8):
        review.decide("name", category, f"bird {category}")
    asked = [question.image for question in review.questions() if question.other is None]
    assert len(asked) == len(set(asked)) > 0


def test_the_command_lists_questions_and_an_answer_must_fit(cli):
    store_of(cli, range(6, 9))
    cli("discover")
    assert cli("review", "questions", "--top", 2).count("What is ") == 2
    review = fac.Review()
    with pytest.raises(fac.FacError, match="takes a name"):
        review.answer(review.questions(kind="name")[0], True)


def test_a_wrong_label_in_session_0_is_asked_about_until_it_is_corrected_or_confirmed(cli):
    features, truth = blobs(range(6))
    burst, alone = np.flatnonzero(truth == 0)[:3], np.flatnonzero(truth == 2)[0]
    labels, groups = np.array([f"class{each}" for each in truth]), np.arange(len(truth))
    labels[burst], labels[alone], groups[burst] = "class1", "class3", burst[0]
    np.savez("rows.npz", features=features, labels=labels, groups=groups)
    cli("add", "rows.npz")
    review = fac.Review()
    first, second = review.questions(kind="label")
    assert (int(first.image[1]) in burst, first.stands_for, first.name) == (True, 3, "class1")
    assert second.image == (0, str(alone))
    assert "class3" in cli("review", "questions")

    review.answer(first, "class0")
    review.answer(second, "class3")
    rows = fac.export().rows
    assert [rows[row].name for row in (*burst, alone)] == ["class0"] * 3 + ["class3"]
    assert fac.Review().questions(kind="label") == []
    review.undo()
    assert [question.image for question in review.questions(kind="label")] == [second.image]


def test_the_predictors_are_those_that_the_weights_were_fitted_to():
    """If they have changed, fit the weights again with tools/fit_questions.py and tools/bench_labels.py."""
    random = np.random.default_rng(0)
    classes = np.arange(8).repeat(30)
    features = (random.normal(size=(8, 32))[classes] + random.normal(size=(240, 32))).astype(np.float32)
    categories = np.array([0, 1, 2, 3, 3, 4, 5, 6])[classes]
    categories[:2], categories[-15:] = 1, 7
    structure = Structure(features, categories, groups=np.arange(240))
    structure.update(categories, np.where(categories < 3, LABELLED, UNJUDGED))
    questions = list(list_category_questions(structure, Decided({0, 1, 2}, (), (), ())))
    questions += list_label_questions(structure, np.zeros(240, bool), ())
    means = {"merge": [1.017, 0.972, -0.399], "split": [0.267, 0.323, 2.354], "label": [0.37, 0.236, 0.508, 0.142]}
    for kind, expected in means.items():
        predictors = [question.predictors for question in questions if question.kind == kind]
        assert np.mean(predictors, 0) == pytest.approx(expected, abs=0.002)
