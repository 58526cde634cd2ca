"""Matching categories to classes, and the figures that follow from it."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
from conftest import save_session

import fac
from fac.core.types import Reassignments, SessionAssignment
from fac.evaluation.figures import score_run
from fac.evaluation.scoring import forgetting
from fac.learner.assignment_table import AssignmentTable

REFERENCE = Path(__file__).parents[3] / "shared" / "acceptance" / "streams.py"


def test_a_match_is_fixed_in_its_session():
    truth, assigned = [list("ab"), list("ccdd")], [[0, 1], [2, 2, 3, 3]]
    swapped = (list("abcd"), [0, 1, 3, 2])
    result = fac.score(truth, assigned, *swapped)
    assert (result.last, result.old, result.new, result.matching) == (50, 100, 0, "session")
    assert fac.score(truth, assigned, *swapped, matching="joint").last == 100


def test_surplus_categories_are_errors_and_unseen_classes_are_left_out():
    result = fac.score([list("ab"), list("cccc")], [[0, 1], [2, 2, 2, 3]], list("abccz"), [0, 1, 2, 3, 0])
    assert (result.last, result.by_session, result.assigned) == (75, [100, 50], [100, 75])
    assert (result.found, result.true, result.count_error) == ([2], [1], 100)


def test_a_returning_class_may_be_found_late():
    streams = ([list("ab"), list("cd"), list("ccc")], [[0, 1], [2, 2], [3, 3, 3]], list("cd"), [3, 2])
    assert (fac.score(*streams).matching, fac.score(*streams).last) == ("pooled", 100)
    assert fac.score(*streams, matching="session").last == 0


def test_forgetting_is_the_fall_from_the_best():
    assert forgetting([[90], [94, 70], [80, 66, 50]]) == (14 + 4) / 2
    assert forgetting([[90]]) is None


def test_evaluate_gives_a_row_for_each_session(imported):
    imported("discover", "--method", "fac", "--k", "4,2")
    result = imported.json("evaluate")
    assert result["matrix"] == [[100], [100, 100], [100, 100, pytest.approx(200 / 3)]]
    assert (result["last"], result["new"], result["count_error"]) == pytest.approx((1200 / 13, 600 / 7, 100 / 7))
    assert "92.3" in imported("evaluate")
    assert imported.json("evaluate", "--session", 1)["test_images"] == 50


def test_evaluate_names_what_it_lacks(cli):
    cli("import", save_session("s0.npz", range(3), "labels"), "--session", 0)
    cli("import", save_session("s1.npz", range(3, 6), "labels"), "--session", 1, "--unlabelled")
    assert "fac discover" in cli.refuses("evaluate")
    cli("discover")
    assert "--test" in cli.refuses("evaluate")
    cli("import", "s0.npz", "--test")
    assert "--truth" in cli.refuses("evaluate")


@pytest.mark.skipif(not REFERENCE.exists(), reason="the reference scorer and its data are not beside this checkout")
@pytest.mark.parametrize("name", ["cub:disjoint", "digits:recurring", "digits:mixed"])
def test_evaluate_agrees_with_the_reference_scorer(cli, name):
    spec = importlib.util.spec_from_file_location("streams", REFERENCE)
    streams = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(streams)
    stream = streams.load(name)
    for session, rows in [*enumerate(stream.sessions), ("test", stream.test)]:
        np.savez("batch.npz", features=stream.features[rows], labels=stream.classes[rows])
        fac.import_features("batch.npz", session, classes="truth" if session else "label")
    fac.discover(method="fac")
    tables = [*(fac.export(session) for session in range(len(stream.sessions))), fac.predict("batch.npz")]
    *assigned, predicted = (np.array([str(row.category) for row in table.rows]) for table in tables)

    ours, theirs = fac.evaluate(), streams.score(stream, assigned, predicted)
    for figure in ("last", "old", "new", "found", "true", "count_error"):
        assert getattr(ours, figure) == pytest.approx(getattr(theirs, figure))


def test_the_proxy_anchor_papers_figures():
    truth, assigned = [["a", "b"], ["c"], ["d", "e"]], AssignmentTable()
    for categories in map(np.array, [[0, 1], [2], [3, 4]]):
        rows = np.arange(len(categories))
        placed = SessionAssignment(categories, np.ones(len(rows)), np.full(len(rows), "confident"), categories, rows)
        assigned.add_session(placed, Reassignments(), categories.max() + 1)
    # The old classes fall from 100 to 50 and recover to 75. Categories 3 and 4 swap, which a joint match forgives.
    predicted = [[0, 0, 1, 1, 0, 0, 0, 0], [0, 2, 1, 2, 2, 2, 0, 0], [0, 0, 1, 2, 2, 2, 4, 3]]
    figures = score_run(truth, assigned, list("aabbccde"), list(map(np.array, predicted)), "session")
    assert (figures.m_all, figures.m_o, figures.m_f, figures.m_d) == (87.5, 75, 50, 100)
    assert (figures.last, figures.new) == (62.5, 50)

    # M_d is taken as each class arrives, so forgetting half of c afterwards does not lower it.
    predicted[2][5] = 0
    figures = score_run(truth, assigned, list("aabbccde"), list(map(np.array, predicted)), "session")
    assert (figures.m_all, figures.m_d) == (75, 100)
