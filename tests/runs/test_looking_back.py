"""The default method revises earlier sessions, and the store, review and export follow it."""

import re
import shutil
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import blobs

import fac

KNOWN = range(8)
CENTRES = np.random.default_rng(1234).standard_normal((200, 32))


def add(session, *parts):
    features, truth = map(np.concatenate, zip(*parts, strict=True))
    np.savez("s.npz", features=features, **{"truth" if session else "labels": truth})
    fac.import_features("s.npz", session)
    return features, truth


def twins(each, seed):
    """Classes 50 and 51, which are much nearer to each other than to any other."""
    truth = np.repeat([50, 51], each)
    offsets = np.where(truth[:, None] == 50, 0.45, -0.45) * CENTRES[51]
    noise = 0.25 * np.random.default_rng(seed).standard_normal((len(truth), 32))
    return (CENTRES[50] + offsets + noise).astype(np.float32), truth


def trickle(sessions):
    """Two images of class 50 in each session, among known ones."""
    batches = [add(0, blobs(KNOWN))]
    for session in range(1, sessions + 1):
        batches.append(add(session, blobs(KNOWN, each=5, seed=session), blobs([50], each=2, seed=session)))
    return batches


def lumped():
    """Session 1 is told that it has one new class, and has two."""
    add(0, blobs(KNOWN))
    add(1, twins(10, 1))
    fac.discover(k=1)


def parted():
    """Session 2 is told that its class is new, and it is session 1's."""
    add(0, blobs(KNOWN))
    for session in (1, 2):
        add(session, blobs([50], each=12, seed=session))
    fac.discover(k=1)


def names(truth, session="all", **options):
    return Counter(row.name for row in fac.export(session, **options).rows if row.columns.get("truth") == str(truth))


def test_a_given_count_divides_twins_and_leaves_a_large_class_whole(cli):
    add(0, blobs(KNOWN))
    add(1, twins(12, 1), blobs([60], each=1000, seed=1))
    assert fac.discover(k=3, novel_only=True).categories == 11
    assert [len(names(truth)) for truth in (50, 51, 60)] == [1, 1, 1]


def test_a_category_is_founded_from_the_rows_of_several_sessions(cli):
    trickle(2)
    assert "In earlier sessions, new-8 " in cli("discover")
    assert [(finding.moved, len(finding.new_categories)) for finding in fac.discover().sessions] == [
        (0, 8),
        (0, 0),
        (2, 1),
    ]
    assert names(50) == {"new-8": 4}
    assert {row.status for row in fac.export(1).rows if row.name == "new-8"} == {"confident"}
    cli("report")
    assert "2 earlier images moved to it" in Path("report.html").read_text("utf-8")


def test_the_opinion_after_any_session_can_still_be_exported(cli):
    trickle(1)
    fac.discover()
    then = cli.rows("export", "--all")
    add(2, blobs([50], each=9, seed=2))
    fac.discover()
    assert cli.rows("export", "--all", "--as-of", 1) == then != cli.rows("export", "--all")[: len(then)]
    assert cli.rows("export", "--as-of", 1) == cli.rows("export", "--as-of", 1, "--session", 1)
    cli("export", "--as-of", 1, "--model", "then.fac")
    assert "new-8" not in {row.name for row in fac.predict("s.npz", model="then.fac").rows}
    assert "came after session 1" in cli.refuses("export", "--as-of", 1, "--session", 2, "--out", "out.csv")


def test_a_category_that_is_two_is_divided(cli):
    lumped()
    add(2, twins(20, 2))
    (revision,) = fac.discover().sessions[2].revisions
    assert re.findall(r"new-\d+|\d+", revision) == ["new-8", "10", "new-9"]
    assert sorted([*names(50).items(), *names(51).items()]) == [("new-8", 30), ("new-9", 30)]


def test_two_categories_that_are_one_are_merged_and_the_id_that_goes_is_an_alias(cli):
    parted()
    add(3, blobs([50], seed=3), blobs([60], seed=3))
    result = fac.discover()
    (name,) = names(50)
    gone = 17 - int(name.removeprefix("new-"))
    assert re.findall(r"new-\d+", result.sessions[3].revisions[0]) == [f"new-{gone}", name]
    assert (result.categories, names(60)) == (10, {"new-10": 20})
    cli.decide((gone, "name", "gull"))
    assert names(50) == {"gull": 44}


def test_a_batch_with_nothing_new_moves_nothing(cli):
    add(0, blobs(KNOWN, noise=0.9))
    add(1, blobs(range(4, 14), noise=0.9, seed=1))
    add(2, blobs(range(14), each=6, noise=0.9, seed=2))
    newest = fac.discover().sessions[2]
    assert (newest.moved, newest.new_categories, newest.revisions) == (0, [], [])


def test_a_named_category_is_not_divided_but_asked_about(cli):
    lumped()
    cli.decide((8, "name", "gull"))
    add(2, twins(20, 2))
    assert fac.discover().sessions[2].moved == 0
    assert names(50) == names(51) == {"gull": 30}

    review = fac.Review()
    (question,) = review.questions(kind="split")
    assert (question.name, question.stands_for) == ("gull", 30)
    review.answer(question, "tern")
    assert sorted([*names(50).items(), *names(51).items()]) == [("gull", 30), ("tern", 30)]
    assert not review.questions(kind="split")


def test_a_category_without_a_name_is_merged_into_the_named_one_that_it_is_part_of(cli):
    parted()
    cli.decide((9, "name", "gull"))
    add(3, blobs([50], seed=3))
    fac.discover()
    assert names(50) == {"gull": 44}


def test_two_named_categories_are_not_merged_but_asked_about(cli):
    parted()
    cli.decide((8, "name", "gull"), (9, "name", "tern"))
    before = names(50)
    add(3, blobs([50], seed=3))
    fac.discover()
    assert names(50, 1) + names(50, 2) == before

    review = fac.Review()
    question = review.questions(kind="merge")[0]
    assert {question.name, question.other_name} == set(before)
    review.answer(question, False)
    assert set(before) not in [{other.name, other.other_name} for other in review.questions(kind="merge")]


def test_an_answer_names_a_category_and_holds_only_the_image_that_was_seen(cli):
    lumped()
    review = fac.Review()
    (question,) = review.questions(1, kind="name")
    seen = int(fac.export(1).rows[int(question.image[1])].columns["truth"])
    review.answer(question, "gull")
    add(2, twins(20, 2))
    fac.discover()
    assert (names(seen), names(101 - seen)) == ({"gull": 30}, {"new-9": 30})


def test_one_wrong_move_costs_no_other_image(cli):
    add(0, blobs(KNOWN))
    _, truth = add(1, blobs([50, 60], seed=1))
    fac.discover()
    cli.decide(*((next(iter(names(each))), "name", f"bird {each}") for each in (50, 60)))
    cli.decide(("", "move", "bird 60", 1, int(np.argmax(truth == 50))))
    add(2, blobs([50, 60], seed=2))
    fac.discover()
    assert (names(50), names(60)) == ({"bird 50": 39, "bird 60": 1}, {"bird 60": 40})


def test_what_a_person_merged_stays_so(cli):
    add(0, blobs(KNOWN))
    add(1, twins(12, 1))
    fac.discover(k=2)
    cli.decide((8, "merge", 9))
    add(2, twins(20, 2))
    fac.discover()
    assert names(50) == names(51) == {"new-9": 32}


def test_what_a_person_kept_apart_stays_so(cli):
    parted()
    cli.decide((8, "distinct", 9))
    before = names(50)
    add(3, blobs([50], seed=3))
    fac.discover()
    assert names(50, 1) + names(50, 2) == before


def test_a_judged_image_never_moves(cli):
    trickle(1)
    fac.discover()
    judged = next(row for row in fac.export(1).rows if row.columns["truth"] == "50")
    fac.Review().decide("confirm", image=(1, judged.id))
    add(2, blobs([50], each=9, seed=2))
    fac.discover()
    assert names(50, 1) == {judged.name: 1, "new-8": 1}


def test_resuming_and_the_learner_give_what_one_run_gives(cli):
    learner = fac.Learner()
    for session in range(5):
        features, truth = blobs(range(8 + 3 * session), each=3 if session else 12, noise=0.8, seed=session)
        groups = np.where(truth < 4, truth + 10 * (np.arange(len(truth)) % 3), -1)
        times = (np.datetime64("2024-05-01T12:00") + 60 * (100 * session + truth)).astype(str)
        np.savez("s.npz", features=features, groups=groups, times=times, **({} if session else {"labels": truth}))
        for store in ("stepwise", "whole"):
            fac.import_features("s.npz", session, store=store)
        fac.discover(store="stepwise")
        learner.learn(features, None if session else truth, groups=groups, times=times)
    assert sum(finding.moved for finding in fac.discover(store="whole").sessions)
    rows = fac.export("all", store="whole").rows
    assert rows == fac.export("all", store="stepwise").rows
    assert [row.name for row in rows] == [learner.names[c] for said in learner.assignments for c in said.categories]
    assert [row.confidence for row in rows] == np.concatenate(
        [said.confidence for said in learner.assignments]
    ).tolist()


@pytest.mark.parametrize("deleted", [[0], [0, 1]])
def test_without_old_features_it_goes_on_from_statistics_and_says_so(cli, deleted):
    add(0, blobs(KNOWN))
    add(1, blobs(range(6, 11), seed=1))
    fac.discover()
    for session in deleted:
        shutil.rmtree(f"features/spaces/default/session-{session}")
    add(2, blobs(range(13), each=8, seed=2))
    assert "went on from their categories' statistics" in " ".join(cli("discover").split())
    pairs = {(row.columns["truth"], row.category) for row in fac.export(2).rows}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == fac.discover().categories == 13


def test_a_model_holds_statistics_and_looks_alone(cli):
    trickle(3)
    fac.discover()
    cli("export", "--model", "model.fac")
    with h5py.File("model.fac") as file:
        assert {name.partition(".")[0] for name in file["state"]} == {"gaussians", "head", "ids", "issued", "labels"}


def test_other_sites_start_a_new_run_only_for_a_method_that_heeds_them(cli):
    features, labels = blobs(KNOWN)
    for sites in (labels % 2, labels % 3):
        np.savez("s.npz", features=features, labels=labels, sites=sites)
        fac.import_features("s.npz", 0)
        heeding, other = fac.discover(run="new"), fac.discover(run="old", method="graph")
    assert "the sites of session 0 have changed" in heeding.notes[0]
    assert (other.run, other.notes) == ("old", [])
    assert fac.export().rows[0].columns["site"] == str(labels[0] % 3)


def test_other_times_start_a_new_run(cli):
    features, labels = blobs(KNOWN)
    for day in ("2024-05-01 12:00", "2024-06-01 12:00"):
        np.savez("s.npz", features=features, labels=labels, time=[day] * len(labels))
        fac.import_features("s.npz", 0)
        notes = fac.discover().notes
    assert "the times of session 0 have changed" in notes[0]


def test_newer_networks_repeat_no_finished_session_and_key_the_next(cli, monkeypatch):
    trickle(1)
    fac.discover()
    add(2, blobs([50], each=9, seed=2))
    shutil.copytree("features", "before")
    fac.discover(store="before")
    monkeypatch.setattr("fac.runs.computing.plan.fitted_digest", lambda: "newer")
    assert [session.computed for session in fac.discover().sessions] == [False, False, True]
    keys = [{path.name for path in Path(store, "results").iterdir()} for store in ("features", "before")]
    assert len(keys[0] & keys[1]) == 2


def test_figures_are_marked_as_those_of_a_method_that_reads_earlier_features(cli):
    trickle(2)
    np.savez("test.npz", **dict(zip(["features", "truth"], blobs([*KNOWN, 50], seed=9), strict=True)))
    fac.import_features("test.npz", "test")
    for method, is_marked in [("graph", False), ("revisit", True)]:
        fac.discover(method=method)
        assert ("reads cached features of earlier sessions" in " ".join(fac.evaluate().notes)) == is_marked
    evaluation = fac.evaluate()
    assert (evaluation.last, evaluation.assigned, evaluation.found) == (100, [100, 100, 100], [0, 1])

    Path("sweep.toml").write_text('[grid]\nmethod = ["graph", "revisit"]\n')
    results = fac.sweep("sweep.toml", out="out", jobs=0)
    assert {row.name: round(row.figures["pseudo_labels"].mean) for row in results.rows} == {"graph": 95, "revisit": 100}
    marked = [line for line in Path("out/results.md").read_text("utf-8").splitlines() if "†" in line]
    assert len(marked) == 2
    assert "revisit †" in marked[0]
    assert r"$^\dagger$" in Path("out/results.tex").read_text("utf-8")


def test_sessions_of_new_classes_alone_are_the_same_however_they_are_run(cli):
    learner = fac.Learner()
    for session in range(4):
        features, truth = blobs(range(4 * session, 4 * session + 4), each=12, seed=session)
        np.savez("s.npz", features=features, **({} if session else {"labels": truth}))
        for store in ("stepwise", "whole"):
            fac.import_features("s.npz", session, store=store)
        fac.discover(store="stepwise", novel_only=True)
        learner.learn(features, None if session else truth, novel_only=True)
    fac.discover(store="whole", novel_only=True)

    assert fac.export("all", store="whole") == fac.export("all", store="stepwise")
    names = [learner.names[c] for said in learner.assignments for c in said.categories]
    assert [row.name for row in fac.export("all", store="whole").rows] == names

    # The learner has kept the rows' features, for a batch in which those classes return.
    features, truth = blobs(range(16), each=6, seed=9)
    learner.learn(features)
    assert len(learner.names) == 16
