"""Decisions: what each does, and that it holds in later sessions, in predictions and in other runs."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import QUICK, blobs, categories_by_truth, review_file, save_session, settings_flags
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fac
from fac.compute.partitions import renumber_groups
from fac.compute.vectors import l2_normalise
from fac.methods.memory.low_rank import GaussianMemory
from fac.runs.finished_run import FinishedRun


@pytest.fixture
def found(imported):
    """The category of each of the classes 6 to 9, which session 1 has discovered. Session 2 is still to come."""
    imported("discover", "--session", 1)
    by_truth = categories_by_truth(imported.rows("export"))
    return {number: by_truth[f"class{number}"] for number in range(6, 10)}


def verdicts(rows, number, column="name"):
    return {row[column] for row in rows if row["truth"] == f"class{number}"}


def first_of(cli, number):
    return next(row for row in cli.rows("export", "--session", 1) if row["truth"] == f"class{number}")


def test_names_merges_and_junk_hold_in_export_predict_and_the_next_session(cli, found):
    before = cli.rows("export")
    said = cli.decide((found[6], "name", "heron"), (found[7], "merge", found[6]), (found[8], "junk"))
    assert f"Merged new-{found[7]} into heron" in said
    cli("import", save_session("again.npz", [6, 7, 8, 9], seed=7), "--session", 2)
    exported, predicted = cli.rows("export"), cli.rows("predict", "test.npz")
    assert [row for row in exported if row["truth"] == "class9"] == [row for row in before if row["truth"] == "class9"]
    assert "Note" not in cli("discover")
    later = cli.rows("export")
    for rows in (exported, predicted, later, cli.rows("predict", "test.npz"), cli.rows("export", "--session", 1)):
        assert verdicts(rows, 6) == verdicts(rows, 7) == {"heron"}
        assert verdicts(rows, 7, "category") == {found[6]}
        assert verdicts(rows, 8, "status") == {"junk"}
        assert verdicts(rows, 9, "category") == {found[9]}
    assert {min(verdicts(later, number, "category")) for number in (10, 11, 12)} == {"10", "11", "12"}


def test_a_name_is_cleared_also_after_a_session_was_learnt_with_it(cli, found):
    cli.decide((found[6], "name", "heron"))
    cli("import", save_session("again.npz", [6, 7], seed=7), "--session", 2)
    cli("discover")
    assert "Cleared the name heron" in cli.decide(("heron", "unname"))
    cli("import", save_session("more.npz", [6, 7], seed=8), "--session", 3)
    unsorted = cli.rows("predict", "test.npz")
    cli("discover")
    for rows in (unsorted, cli.rows("export", "--all"), cli.rows("predict", "test.npz")):
        assert verdicts(rows, 6) == {f"new-{found[6]}"}
    assert "labelled images" in cli.refuses("review", "apply", review_file(("class0", "unname")))


def test_the_id_of_a_merged_category_is_not_used_again(cli, found):
    cli.decide((9, "merge", 8))
    cli("discover")
    assert {row["category"] for row in cli.rows("export")} == {"10", "11", "12"}
    assert cli.json("status")["runs"][0]["categories"] == 12


def test_two_categories_of_one_name_become_one(cli, found):
    cli.decide((found[6], "name", "Heron"), (found[7], "name", "heron"))
    assert verdicts(cli.rows("export"), 7) == {"Heron"}


def test_a_merge_into_an_unnamed_category_keeps_the_name(cli, found):
    cli.decide((found[6], "name", "heron"), ("heron", "merge", found[7]))
    assert {(row["category"], row["name"]) for row in cli.rows("export") if row["truth"] == "class6"} == {
        (found[7], "heron")
    }


def test_a_split_parts_two_classes_and_both_are_recognised(imported):
    imported("discover", "--session", 1, "--k", 3, "--novel-only")
    by_truth = categories_by_truth(imported.rows("export"))
    imported.decide((Counter(by_truth.values()).most_common(1)[0][0], "split"))
    for rows in (imported.rows("export"), imported.rows("predict", "test.npz")):
        categories = [verdicts(rows, number, "category") for number in range(6, 10)]
        assert sorted(map(sorted, categories)) == [["6"], ["7"], ["8"], ["9"]]
    assert "Nothing has changed" in imported("review", "apply", "review.csv")


def test_single_images_stay_as_judged_and_so_do_their_copies(cli, found):
    before = cli.rows("export")
    moved, confirmed, junk, alone = (first_of(cli, number)["id"] for number in range(6, 10))
    cli.decide(
        ("", "move", "class0", 1, moved),
        ("", "confirm", "", "", confirmed),
        ("", "junk", "", 1, junk),
        ("", "move", "rarity", 1, alone),
    )
    expected = {
        moved: ("class0", "reviewed"),
        confirmed: (f"new-{found[7]}", "reviewed"),
        junk: (f"new-{found[8]}", "junk"),
        alone: ("rarity", "reviewed"),
    }
    assert {new["id"] for old, new in zip(before, cli.rows("export"), strict=True) if old != new} == expected.keys()
    cli("import", "s1.npz", "--session", 2, "--replace")
    predicted = cli.rows("predict", "s1.npz")
    cli("discover")
    for rows in (cli.rows("export", "--session", 1), predicted, cli.rows("export", "--session", 2)):
        assert {row["id"]: (row["name"], row["status"]) for row in rows if row["id"] in expected} == expected


def test_a_renamed_class_still_takes_its_old_label(cli, found):
    cli.decide(("class0", "name", "grey heron"))
    cli("import", save_session("more.npz", [0], "labels", seed=9), "--session", 2, "--replace")
    cli("discover")
    assert {(row["category"], row["name"]) for row in cli.rows("export")} == {("0", "grey heron")}


def test_undo_leaves_all_as_if_nothing_had_been_decided(cli, found):
    def state():
        return cli.rows("export"), cli.rows("predict", "test.npz")

    before = state()
    cli.decide((found[6], "name", "heron"))
    named = state()
    cli.decide((found[7], "merge", "heron"), (found[8], "split"))
    assert state() != named != before
    assert "Took back 2 decisions" in cli("review", "undo")
    assert state() == named
    cli("review", "undo")
    assert state() == before
    assert "nothing has been decided" in cli.refuses("review", "undo")
    assert [line["state"] for line in cli.json("review", "log")] == ["undone"] * 3


@pytest.mark.parametrize("method", ["revisit", "graph"])
def test_a_decision_that_a_session_has_learnt_from_is_undone_at_once(cli, found, method):
    def state(store="features"):
        """Session 2's categories keep the ids that they had, which may be in another order."""
        rows = fac.export("all", store=store).rows + fac.predict("test.npz", store=store).rows
        ids = {category: place for place, category in enumerate(dict.fromkeys(row.category for row in rows))}
        return [row if row.category < 10 else (row.id, ids[row.category], row.confidence) for row in rows]

    cli("discover", "--session", 1, "--method", method)
    fac.discover(store=shutil.copytree("features", "undecided"))
    cli.decide((7, "merge", 6), (8, "name", "heron"), ("", "junk", "", 1, "s1/0"), ("class1", "merge", "class0"))
    run = fac.discover().run
    assert "give its number" in cli.refuses("review", "undo")
    assert (fac.Review().undo(1).notes, state()) == ([], state("undecided"))
    again = fac.discover()
    assert (again.run, any(session.computed for session in again.sessions)) == (run, False)


def test_an_undoing_takes_effect_even_where_the_sessions_cannot_be_learnt_again(cli, found):
    cli.decide((found[6], "name", "heron"))
    cli("discover")
    shutil.rmtree("features/spaces/default/session-2")
    assert "could not be sorted again" in cli("review", "undo", 1)
    assert verdicts(cli.rows("export", "--all"), 6) == {f"new-{found[6]}"}


def test_undoing_an_earlier_entry_takes_back_that_one_alone(cli, found):
    outlier = first_of(cli, 9)["id"]
    for row in [(found[6], "name", "heron"), (found[7], "merge", "heron"), ("", "move", "heron", 1, outlier)]:
        cli.decide(row)
    cli.decide(("heron", "name", "egret"))
    cli("review", "undo", 2)
    cli("review", "undo", 3)
    rows = cli.rows("export")
    assert [verdicts(rows, number) for number in (6, 7, 9)] == [{"egret"}, {f"new-{found[7]}"}, {f"new-{found[9]}"}]


def test_undoing_a_rename_merges_only_what_has_one_name_in_the_end(cli, found):
    review = fac.Review()
    for number, name in [(6, "heron"), (6, "egret"), (7, "heron"), (7, "stork")]:
        review.decide("name", int(found[number]), name)
    assert not review.undo(2).notes
    assert [verdicts(cli.rows("export"), number) for number in (6, 7)] == [{"heron"}, {"stork"}]
    assert "now have the name heron" in review.undo(4).notes[0]
    review.decide("name", "heron", "grey heron")
    assert [verdicts(cli.rows("export"), number) for number in (6, 7)] == [{"grey heron"}] * 2


def test_a_photo_keeps_the_name_that_it_was_moved_to_when_the_naming_is_undone(cli, found):
    photo = first_of(cli, 9)["id"]
    cli.decide((found[6], "name", "heron"))
    cli.decide(("", "move", "heron", 1, photo))
    cli("review", "undo", 1)
    assert [row["id"] for row in cli.rows("export") if row["name"] == "heron"] == [photo]


def test_the_id_of_an_undone_split_is_not_given_to_the_next(cli, found):
    review = fac.Review()
    review.decide("move", value="rarity", image=(1, "s1/0"))
    review.undo()
    review.decide("move", value="oddity", image=(1, "s1/1"))
    review.redo()
    assert [(row.category, row.name) for row in fac.export().rows[:2]] == [(10, "rarity"), (11, "oddity")]


def test_what_was_said_of_a_labelled_class_follows_a_correction_of_its_label(cli, found):
    cli.decide((found[6], "merge", "class0"), (found[7], "merge", "class1"), ("class1", "name", "wasp"))
    with np.load("s0.npz") as file:
        np.savez("s0.npz", **{**file, "labels": np.char.replace(file["labels"], "class", "kind")})
    cli("import", "s0.npz", "--session", 0)
    cli("discover")
    rows = [
        row | {"truth": row["truth"] or row["label"].replace("kind", "class")} for row in cli.rows("export", "--all")
    ]
    assert [verdicts(rows, number) for number in (0, 6, 1, 7)] == [{"kind0"}] * 2 + [{"wasp"}] * 2
    assert verdicts(rows, 6, "category") == {"0"}


def test_review_repeats_no_finished_session(cli, found):
    cli("discover")
    cli.decide((found[7], "merge", found[6]))
    assert "Nothing needed computing" in cli("discover")
    assert verdicts(cli.rows("export", "--session", 1), 7, "category") == {found[6]}


@pytest.mark.parametrize("change", [["--seed", 5], ["--method", "ncm", "--k", "4,3"]])
def test_another_run_takes_the_decisions_over(cli, found, change):
    outlier = first_of(cli, 9)["id"]
    cli.decide(
        (found[6], "name", "heron"),
        (found[7], "merge", found[6]),
        (found[8], "junk"),
        ("", "move", "heron", 1, outlier),
    )
    assert "started a new run" in cli("discover", *change)
    rows = cli.rows("export", "--session", 1)
    assert verdicts(rows, 6) == verdicts(rows, 7) == {"heron"}
    assert verdicts(rows, 8, "status") == {"junk"}
    assert [row["id"] for row in rows if row["truth"] == "class9" and row["name"] == "heron"] == [outlier]
    assert {line["state"] for line in cli.json("review", "log")} == {"holds"}


def test_a_name_outlasts_photos_being_added_to_its_session(cli, found):
    cli.decide((found[6], "name", "heron"))
    cli("import", save_session("more.npz", range(6, 10), each=40, seed=8), "--session", 1)
    cli("discover")
    assert verdicts(cli.rows("export", "--session", 1), 6) == {"heron"}


def test_a_run_that_lumps_what_a_person_told_apart_gives_way(cli, found):
    cli.decide((found[6], "name", "heron"), (found[8], "junk"))
    cli("discover", "--session", 1, "--k", 1, "--novel-only")
    rows = cli.rows("export")
    assert [verdicts(rows, number) for number in (6, 7, 9)] == [{"heron"}, {"new-6"}, {"new-6"}]
    assert {row["truth"] for row in rows if row["status"] == "junk"} == {"class8"}
    assert [line["state"] for line in cli.json("review", "log")] == ["holds", "holds"]


def test_a_name_that_was_given_up_is_free_for_a_label(cli, found):
    cli.decide((found[6], "name", "heron"), ("class0", "name", "wasp"))
    cli.decide(("heron", "name", "egret"), (found[7], "name", "class0"))
    features, classes = blobs([20, 7], seed=5)
    np.savez("late.npz", features=features, labels=np.where(classes == 20, "heron", "class0"), truth=classes)
    cli("import", "late.npz", "--session", 0)
    cli("discover")
    pairs = {(row["truth"] or row["label"], row["name"]) for row in cli.rows("export", "--all")}
    assert pairs >= {("class6", "egret"), ("20", "heron"), ("class0", "wasp"), ("7", "class0"), ("class7", "class0")}
    assert len(pairs) == len(dict(pairs))


def test_a_copy_of_a_labelled_image_has_its_label_whatever_it_looks_like(cli):
    features, classes = blobs(range(3))
    labels = np.array(["ant", "bee", "cat"])[classes]
    labels[0] = "bee" if labels[0] == "ant" else "ant"
    fac.import_features({"features": features, "labels": labels}, 0)
    np.savez("again.npz", features=features[:9])
    cli("import", "again.npz", "--session", 1)
    cli("discover")
    cli("export", "--model", "model.fac")
    for table in (fac.export(), fac.predict("again.npz"), fac.predict("again.npz", model="model.fac")):
        assert [(row.name, row.status) for row in table.rows] == [(label, "labelled") for label in labels[:9]]


def test_a_split_is_made_again_where_another_run_needs_it_and_only_there(imported):
    imported("discover", "--session", 1, "--k", 3, "--novel-only")
    lumped = Counter(categories_by_truth(imported.rows("export")).values()).most_common(1)[0][0]
    imported.decide((lumped, "split", "egret"))
    egrets = [row["id"] for row in imported.rows("export") if row["name"] == "egret"]
    assert len(egrets) == 20
    for k, categories in [(4, 4), (1, 2)]:
        imported("discover", "--session", 1, "--k", k)
        rows = imported.rows("export")
        assert [row["id"] for row in rows if row["name"] == "egret"] == egrets
        assert len({row["category"] for row in rows}) == categories


def test_categories_are_named_and_merged_without_their_features(cli, found):
    shutil.rmtree("features/spaces/default/session-1")
    cli.decide((found[6], "name", "heron"), (found[7], "merge", "heron"))
    assert "no part that could leave it" in cli.refuses("review", "apply", review_file((found[8], "split")))
    cli("discover")
    assert verdicts(cli.rows("predict", "test.npz"), 7) == {"heron"}
    assert "have been deleted" in cli("report")


@pytest.mark.parametrize("method", ["fac", "fecam", "ranpac", "ktrfr", "proxy-anchor", "lwf"])
def test_every_kind_of_head_follows_a_review(imported, method):
    quick = {
        "fac": {"head.min_steps": QUICK["head.min_steps"]},
        "ranpac": {"head.width": 300},
        "lwf": {"trainer.tune": "none"},
    }
    flags = settings_flags(quick.get(method, {}))
    imported("discover", "--session", 1, "--method", method, "--k", 4, "--novel-only", *flags)
    rows = imported.rows("export")
    imported.decide(
        ("class1", "merge", "class0"),
        *(("", "move", "heron", 1, row["id"]) for row in rows if row["truth"] == "class6"),
    )
    for _ in range(2):
        predicted = imported.rows("predict", "test.npz")
        assert [verdicts(predicted, number) for number in (1, 2, 6)] == [{"class0"}, {"class2"}, {"heron"}]
        # One proxy cannot cover two unlike classes as well as one.
        assert verdicts(predicted, 0) == {"class0"} or (method == "proxy-anchor" and "class0" in verdicts(predicted, 0))
        imported("discover", "--k", "4,3")


def test_evaluate_counts_the_review_and_says_so(imported):
    imported("discover", "--k", "3,3", "--novel-only")
    lumped = Counter(categories_by_truth(imported.rows("export", "--session", 1)).values()).most_common(1)[0][0]
    assert imported.json("evaluate")["last"] < 95
    imported.decide((lumped, "split"))
    result = imported.json("evaluate")
    assert result["last"] == 100
    assert any("1 review decision" in note for note in result["notes"])


ACTIONS = st.tuples(
    st.sampled_from(["merge", "split", "junk", "confirm", "move", "label", "discard"]),
    st.integers(0, 500),
    st.integers(0, 500),
)


@pytest.fixture(scope="module")
def small_store(tmp_path_factory):
    """Two sessions of 24 images, of which some are copies."""
    folder = tmp_path_factory.mktemp("small")
    for session, role in enumerate(["labels", "truth"]):
        features, truth = blobs(range(3 * session, 3 * session + 3), each=8, seed=session, width=8)
        features[1], truth[1] = features[0], truth[0]
        np.savez(folder / "rows.npz", features=features, **{role: truth})
        fac.import_features(folder / "rows.npz", session, store=folder / "store")
    fac.discover(store=folder / "store", k=3, novel_only=True)
    return folder / "store"


def unjudged_groups(store, category):
    """Those of a category that have an image with no verdict, and none that was reviewed."""
    assignments = FinishedRun(store, None).history().assignments
    rows = assignments.members(category)
    groups, status = assignments.groups[rows], assignments.status[rows]
    return set(groups[status != "junk"]) - set(groups[status == "reviewed"])


def act_and_check(review, store, action, first, second):
    """Act on what two numbers pick out, and check that it took effect. Returns the decisions that were made."""
    before = fac.export("all", store=store).rows
    ids = sorted({row.category for row in before})
    category = ids[first % len(ids)]
    other = ids[second % len(ids)]
    session, number = first % 2, second % 24
    if action in ("move", "label", "discard"):
        value = f"name {first % 3}" if first % 5 == 0 else category
        outcome = review.decide("junk" if action == "discard" else action, value=value, image=(session, str(number)))
    else:
        try:
            outcome = review.decide(action, category, other if action == "merge" else "")
        except fac.FacError as error:
            has_nothing_to_split = action == "split" and len(unjudged_groups(store, category)) <= 1
            if has_nothing_to_split and "no part that could leave" in str(error):
                return []
            raise

    after = fac.export("all", store=store).rows
    image = after[24 * session + number]
    ids_after = {row.category for row in after}
    if action in ("move", "label"):
        assert value in (image.name, image.category)
    elif action == "discard":
        assert image.status == "junk"
    elif action == "junk":
        assert {row.status for row in after if row.category == category} == {"junk"}
    elif action == "merge":
        assert ids_after == set(ids) - {category} | {other}
    elif action == "split":
        assert max(ids_after) > max(ids)
    return outcome.decisions


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(ACTIONS, min_size=1, max_size=12))
@example([("split", 3, 0), ("move", 1, 5), ("discard", 1, 7), ("label", 5, 9), ("merge", 2, 4), ("junk", 0, 0)])
def test_the_statistics_are_those_of_the_reviewed_categories(small_store, actions):
    small_store = shutil.copytree(small_store, Path(tempfile.mkdtemp(dir=small_store.parent), "store"))
    review = fac.Review(store=small_store)
    made = []
    for action in actions:
        made += act_and_check(review, small_store, *action)
    assert [(line.text, line.state) for line in fac.Review(store=small_store).log()] == [
        (text, "holds") for text in made
    ]

    run = FinishedRun(small_store, None)
    history = run.history()
    model = run.model(history, "cpu")
    assignments = history.assignments
    is_held = assignments.pseudo_labels >= 0
    assert list(model.ids) == sorted(set(assignments.categories.tolist()))
    rows = l2_normalise(run.space.features(history.items()))[is_held]
    pairs, groups = np.unique(
        np.c_[assignments.groups, assignments.pseudo_labels][is_held], axis=0, return_inverse=True
    )
    means = np.stack([rows[groups == group].mean(0) for group in range(len(pairs))])
    expected = GaussianMemory().update(None, means, renumber_groups(pairs[:, 1]))
    for name in ("counts", "means", "spreads", "scatter", "variances"):
        np.testing.assert_allclose(getattr(model.gaussians, name), getattr(expected, name), atol=1e-4)


def test_rows_come_out_of_statistics_as_they_went_in():
    rows, classes = blobs(range(3), each=12, width=16)
    memory = GaussianMemory()
    kept = np.arange(36) % 3 > 0
    left = memory.remove(memory.update(None, rows, classes), rows[~kept], classes[~kept])
    expected = memory.update(None, rows[kept], classes[kept])
    for name in ("counts", "means", "spreads", "scatter"):
        np.testing.assert_allclose(getattr(left, name), getattr(expected, name), atol=1e-4)
    np.testing.assert_allclose(left.factors.mT @ left.factors, expected.factors.mT @ expected.factors, atol=1e-4)


BAD_ROWS = [
    ([(6, "name", "heron"), (99, "junk")], "line 3: there is no category 99"),
    ([(6, "nmae", "heron")], "did you mean 'name'"),
    ([(6, "name")], "needs a value"),
    ([(6, "merge")], "needs a value"),
    ([("", "move", "new-99", 1, "s1/0")], "no category new-99"),
    ([(6, "", "heron")], "a value but no action"),
    ([("", "junk")], "needs a category"),
    ([(6, "merge", "heron")], "no category is called 'heron'"),
    ([(6, "name", "new-7")], "kept for categories without one"),
    ([(6, "name", "two\nlines")], "line break"),
    ([(6, "name", "x" * 201)], "1 to 200 characters"),
    ([(6, "name", "heron", 1, "s1/0")], "about a whole category"),
    ([(6, "move", 7)], "about an image"),
    ([("", "move", 7, 0, "s1/0")], "session 0 has no image 's1/0'"),
    ([("", "move", 7, "spring", "s1/0")], "whole number"),
    ([(6, "distinct", 6)], "both are new-6"),
    ([(0, "name", "class1"), (1, "name", "class0")], "rename that one first"),
    ([], "no row with an action"),
]


def test_a_bad_row_is_named_and_nothing_is_applied(cli, found):
    for rows, cause in BAD_ROWS:
        assert cause in cli.refuses("review", "apply", review_file(*rows))


def test_an_export_that_was_edited_in_a_spreadsheet_is_a_review_file(cli, found):
    rows = cli.rows("export")
    lines = [
        "Spring review",
        "ID;Category;Name; Action ;Value",
        *(f"{row['id']};{row['category']}.0;{row['name']};;" for row in rows),
    ]
    lines[2] = lines[2].removesuffix(";") + "Move;007"
    Path("edited.csv").write_bytes("\r\n".join([*lines, ";;;;"]).encode("utf-8-sig"))
    cli("review", "apply", "edited.csv")
    assert [row["name"] for row in cli.rows("export")] == ["007", *(row["name"] for row in rows[1:])]
    assert "Nothing has changed" in cli("review", "apply", "edited.csv")


def test_the_store_may_be_named_before_or_after_the_sub_command(cli, found):
    Path("features").rename("elsewhere")
    cli("review", "--store", "elsewhere", "apply", review_file((6, "name", "heron")))
    assert "heron" in cli("review", "log", "--store", "elsewhere")


def test_a_failed_file_leaves_an_open_review_as_it_was(cli, found):
    review = fac.Review()
    with pytest.raises(fac.FacError, match="line 3: there is no category 99"):
        review.apply(review_file((6, "name", "heron"), (99, "junk")))
    assert review.decide("name", 7, "heron").decisions == ["Renamed new-7 to heron"]


def test_a_lost_log_entry_is_an_error_and_not_a_different_result(cli, found):
    cli.decide((6, "name", "heron"))
    cli.decide((7, "name", "egret"))
    Path("features/reviews/000001.json").unlink()
    assert "missing from the review log" in cli.refuses("export", "--out", "new.csv")


def test_names_that_look_the_same_are_the_same(cli):
    features, classes = blobs(range(3), each=10)
    spellings = ["grey héron", "grey\xa0héron", "grey he\u0301ron"]
    labels = [spellings[row % 3] if number else "gull" for row, number in enumerate(classes)]
    np.savez("0.npz", features=features, labels=labels)
    cli("import", "0.npz", "--session", 0)
    cli("discover")
    cli.decide(("gull", "name", "black\xa0gull"))
    assert {row["name"] for row in cli.rows("export")} == {"grey héron", "black gull"}
