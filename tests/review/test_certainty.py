"""A decision means the images that the person saw."""

import os
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, review_file, save_session

import fac


def names():
    return {row.id: (row.name, row.status == "junk") for row in fac.export("all").rows}


def test_a_junk_mark_does_not_pass_to_the_class_that_took_in_its_last_image(cli):
    cli("import", save_session("s0.npz", range(3), "labels"), "--session", 0)
    junk, good = blobs([3], each=40, seed=1)[0], blobs([4], each=25, seed=2)[0]
    junk[0] = 0.56 * junk.mean(0) + 0.44 * good.mean(0)
    ids = [f"junk{row}" for row in range(40)] + [f"good{row}" for row in range(25)]
    np.savez("s1.npz", features=np.r_[junk, good], ids=ids)
    cli("import", "s1.npz", "--session", 1)
    cli("discover")
    cli.decide((fac.export().rows[0].category, "junk"))
    assert sum(is_junk for _, is_junk in names().values()) == 40
    np.savez("s1.npz", features=np.r_[junk[:1], good], ids=ids[:1] + ids[40:])
    cli("import", "s1.npz", "--session", 1, "--replace")
    cli("discover")
    assert [image for image, (_, is_junk) in names().items() if is_junk] == ["junk0"]


def test_a_sheet_applied_again_changes_nothing_whatever_has_happened_since(imported):
    imported("discover")
    imported.decide((10, "name", "heron"), (11, "junk"))
    imported.decide(("heron", "name", "grey heron"))
    imported("import", save_session("late.npz", [20], each=40, seed=9), "--session", 1)
    imported("discover")
    before = names()
    assert "passed over" in imported.decide(("10.0", "Name", "heron"), ("11.0", "junk"))
    assert names() == before


def test_a_sheet_from_before_the_ids_changed_is_refused(imported):
    imported("discover")
    for path in Path("features/results").iterdir():
        os.utime(path, (1000, 1000))
    os.utime(review_file((10, "merge", 11)), (2000, 2000))
    imported("import", save_session("late.npz", [20], each=40, seed=9), "--session", 1)
    imported("discover", "--seed", 1)
    assert "learnt anew since this file was saved" in imported.refuses("review", "apply", "review.csv")


def test_ids_stay_when_photos_are_added_to_an_earlier_session(imported):
    imported("discover")
    before = names()
    imported("import", save_session("late.npz", [20], each=40, seed=9), "--session", 1)
    imported("discover")
    assert names() == before | {f"late/{row}": ("new-13", False) for row in range(40)}


@pytest.mark.parametrize("is_added_to", [True, False])
def test_a_change_of_mind_in_a_sheet_is_carried_out(imported, is_added_to):
    imported("discover")
    rows = [("", "move", name, 1, "s1/0") for name in ("class0", "class1", "class0")]
    for count in (1, 2, 3):
        imported.decide(*rows[0 if is_added_to else count - 1 : count])
        assert names()["s1/0"][0] == rows[count - 1][2]
    assert "Nothing has changed" in imported("review", "apply", "review.csv")


def test_a_sheet_that_swaps_all_the_images_of_two_categories_swaps_them(imported):
    imported("discover")
    rows = [row for row in fac.export(1).rows if row.category in (6, 7)]
    assert "Made 2 decisions" in imported.decide(*(("", "move", 13 - row.category, 1, row.id) for row in rows))
    assert [names()[row.id][0] for row in rows] == [f"new-{13 - row.category}" for row in rows]


def test_the_index_changes_no_result(imported):
    imported("discover", "--session", 1)
    imported.decide((6, "name", "heron"), (7, "split"), ("", "junk", "", 1, "s1/3"))
    imported("discover")
    review = fac.Review()
    for row in range(20):
        review.decide("label", value=f"bird {row % 3}", image=(2, f"s2/{row}"))
    indexed = fac.export("all"), fac.predict("test.npz"), fac.Review().questions(), fac.Review().log()
    imported("clean", "--cache", "index")
    assert (fac.export("all"), fac.predict("test.npz"), fac.Review().questions(), fac.Review().log()) == indexed


def test_the_name_beside_an_id_must_be_its_own(imported):
    imported("discover")
    Path("sheet.csv").write_text("category,name,action\n2,class3,junk\n")
    assert "is 'class2' here, not 'class3'" in imported.refuses("review", "apply", "sheet.csv")


def test_a_photo_is_not_confirmed_into_another_category_than_the_sheet_shows(imported):
    imported("discover")
    before = imported.rows("export", "--session", 1)[0]
    Path("sheet.csv").write_text(f"id,category,name,action\n{before['id']},2,class3,confirm\n")
    assert "not 'class3'" in imported.refuses("review", "apply", "sheet.csv")

    for path in Path("features/results").iterdir():
        os.utime(path, (1000, 1000))
    os.utime(review_file((before["category"], "confirm", "", 1, before["id"])), (2000, 2000))
    imported("discover", "--seed", 1)
    assert "learnt anew" in imported.refuses("review", "apply", "review.csv")


def test_a_category_is_split_again_by_another_row_but_never_by_the_same(imported):
    imported("discover", "--session", 1, "--k", 1, "--novel-only")
    imported.decide((6, "split", "egret"))
    imported.decide((6, "name", "heron"))
    assert "Nothing has changed" in imported.decide((6, "split", "egret"))
    imported.decide((6, "split", "egret"), (6, "split", "stork"))
    assert {row.name for row in fac.export(1).rows} == {"egret", "heron", "stork"}


def test_a_name_is_never_taken_for_an_id(cli):
    features, classes = blobs(range(3))
    np.savez("s0.npz", features=features, labels=classes + 1)
    cli("import", "s0.npz", "--session", 0)
    cli("discover")
    assert "write name:1 or id:1" in cli.refuses("review", "apply", review_file((1, "name", "ant")))
    cli.decide(("name:1", "name", "ant"), ("id:2", "name", "cat"))
    assert [row.name for row in fac.export().rows] == np.array(["ant", "2", "cat"])[classes].tolist()


def test_an_empty_cell_of_a_data_frame_is_no_name_and_no_answer(imported):
    imported("discover", "--session", 1, "--k", 2, "--novel-only")
    review = fac.Review()
    for empty in (None, np.nan):
        with pytest.raises(fac.FacError, match="needs a value"):
            review.decide("name", 6, empty)
        with pytest.raises(fac.FacError, match="takes True or False"):
            review.answer(review.questions(kind="split")[0], empty)
    with pytest.raises(fac.FacError, match="its session and its id"):
        review.decide("junk", image="12")
    review.decide("merge", np.float64(7), 6.0)
    review.decide("split", 6, np.nan)
    assert {row.name for row in fac.export().rows} == {"new-6", "new-8"}


def test_an_id_that_is_a_number_may_be_saved_with_a_point(cli):
    fac.import_features(dict(zip(["features", "labels"], blobs(range(3)), strict=True)), 0)
    cli("discover")
    assert "Marked 31 as junk" in cli.decide(("", "junk", "", "0.0", "31.0"))


def test_a_run_can_leave_the_review_log_aside(imported):
    imported("discover")
    unreviewed = names()
    imported.decide((6, "name", "heron"), (7, "junk"))
    reviewed = names()
    imported("discover", "--no-review")
    imported("discover")
    assert names() == unreviewed != reviewed
    assert "leaves the review log aside" in imported.refuses("review", "apply", review_file((8, "junk")))
    assert "went back to the run run-1" in imported("discover", "--review")
    assert names() == reviewed
