"""`add` takes each image once, and no result passes for more than it is."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, paint, paint_classes, save_session

import fac


@pytest.fixture
def known(cli, tiny):
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    return cli


def sizes():
    return {session.session: session.images for session in fac.status().spaces[0].sessions}


def test_labels_that_move_earlier_images_say_so(cli):
    cli("add", save_session("0.npz", range(6), "labels"))
    cli("import", save_session("1.npz", [0, 6], seed=1), "--session", 1)
    cli("discover", "--k", 0)
    assert "20 earlier images moved" in cli("add", save_session("2.npz", [6], "labels", seed=2))


def test_each_batch_is_the_next_session_and_is_sorted_at_once(cli):
    assert "6 labelled classes" in cli("add", save_session("0.npz", range(6), "labels"))
    said = cli("add", save_session("1.npz", [0, 6, 7], seed=1))
    assert "Added 60 images as session 1" in said
    assert "20 images of known categories and 40 of new ones" in said
    assert "New in session 1: new-6 (20), new-7 (20)" in said
    assert "Nothing new in session 2" in cli("add", save_session("2.npz", [1, 6], seed=2))
    assert "--backbone is for photos" in cli.refuses("add", "2.npz", "--backbone", "test_vit")


def test_photos_that_come_again_count_once(known):
    known("add", paint_classes("spring", ["red", "blue"], seed=1))
    shutil.copytree("spring", "card")
    for folder in ("spring", "card"):
        assert "are in session 1 already" in known("add", folder)
        assert "are in session 1 already" in known("extract", folder, "--session", 2)
    assert sizes() == {0: 8, 1: 8}

    paint("spring/blue/late.png", "blue", seed=77)
    assert "passed over 8 images" in known("add", "spring")
    assert sizes() == {0: 8, 1: 8, 2: 1}


def test_the_labelled_folder_goes_back_to_its_own_session(known):
    known("add", paint_classes("spring", ["blue"], seed=1))
    assert "Updated session 0" in known("add", paint_classes("known", ["cyan"]))
    assert sizes() == {0: 12, 1: 4}
    assert {row.name for row in fac.export(0).rows} == {"red", "green", "cyan"}


def test_nothing_else_in_the_labelled_folders_place_is_taken_for_labels(survey):
    labelled = fac.export(0).rows
    assert "nothing was added" in survey("add", "april")  # without its --layout
    shutil.rmtree("april")
    assert fac.add(paint_classes("april/DCIM", ["cyan"]).partition("/")[0]).session == 2
    assert [row.name for row in fac.export(0).rows] == [row.name for row in labelled]
    assert "labelled" not in {row.status for row in fac.export().rows}


def test_a_first_batch_needs_no_labels_and_a_manifest_may_give_the_sessions(cli, tiny):
    paint_classes("photos", ["red", "green"])
    assert fac.add("photos/red", store="flat", backbone="test_vit", weights=tiny[3], image_size=32).session == 0
    rows = [
        f"photos/{colour}/{n}.png,{colour if n < 2 else ''},{n // 2}" for colour in ("red", "green") for n in range(4)
    ]
    Path("list.csv").write_text("\n".join(["path,label,session", *rows]))
    assert cli.json("add", "list.csv", "--no-adapt", *tiny)["session"] is None
    assert sizes() == {0: 4, 1: 4}


def test_a_second_card_with_one_name_of_the_first_loses_no_photo(known):
    for number in range(4):
        paint(f"card/IMG_{number}.png", "blue", number)
    known("extract", "card", "--session", 1)
    shutil.move("card", "archive")
    for number in range(3, 7):
        paint(f"card/IMG_{number}.png", "cyan", number)
    assert "keeps both" in known("extract", "card", "--session", 1)
    assert sizes()[1] == 8


def test_a_batch_goes_to_the_space_that_is_being_sorted(imported):
    for session in range(3):
        imported("import", f"s{session}.npz", "--session", session, "--space", "other")
    imported("discover", "--space", "other")
    assert imported.json("import", save_session("s3.npz", [20], seed=5), "--session", 3)["space"] == "other"


def test_no_result_passes_for_whole_once_the_images_have_changed(cli):
    def add(name, classes, session, seed):
        features, truth = blobs(classes, seed=seed)
        role = {"truth" if session else "labels": truth}
        np.savez(name, features=features, times=["2024-05-01 12:00"] * len(truth), **role)
        cli("import", name, "--session", session)

    commands = [
        line.split() for line in ("export --out a.csv", "export --all --out b.csv", "report", "evaluate", "records")
    ]
    add("0.npz", range(3), 0, 0)
    add("1.npz", [1, 3], 1, 1)
    cli("discover")
    for command in commands:
        assert "left out" not in cli(*command)
    add("2.npz", [4], 2, 2)
    for command in commands:
        assert "session 2 is not sorted" in cli(*command)
    add("more.npz", [3], 1, 3)
    for command in commands:
        assert "session 1 has changed" in cli.refuses(*command)
        assert "out of date" in cli(*command, "--run", "run-1")


def test_status_shows_where_each_batch_is_from_and_what_is_amiss(survey):
    survey("extract", paint_classes("june", ["cyan"]), "--session", 2)
    shutil.move("later/weir/00.jpg", "elsewhere.jpg")
    paint("june/cyan/0.png", "black")
    sessions = fac.status().spaces[0].sessions
    assert [[Path(source).name for source in each.sources] for each in sessions] == [["april"], ["later"], ["june"]]
    assert [(each.first or "")[5:] + (each.last or "")[4:] for each in sessions] == ["04-01-04-02", "04-10-04-15", ""]
    assert [each.is_sorted for each in sessions] == [True, True, False]
    assert [[Path(path).name for path in each.missing] for each in sessions] == [[], ["00.jpg"], ["0.png"]]
    assert sessions[0].bytes == sum(path.stat().st_size for path in Path("april").rglob("*.jpg"))
    said = survey("status")
    assert "cannot find 2 photos" in said
    assert "Session 2 is not sorted yet" in said


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        (["train/red", "train/green", "val/red", "val/green"], {"red", "green"}),
        (["Training/red", "Training/green"], {"red", "green"}),
        (["red/train", "red/val", "green/train", "green/val"], {"red", "green"}),
        (["red/2024", "red/100RECNX", "green/2024", "green/100RECNX"], {"red", "green"}),
        (["train/steam", "car"], {"train", "car"}),
        (["weir/red", "weir/green", "ford/red", "ford/green"], None),
        (["train/red", "val/red", "extra/green"], None),
        (["train", "val"], None),
    ],
)
def test_a_labelled_folder_gives_its_real_classes_or_is_refused(cli, tiny, folders, classes):
    for number, folder in enumerate(folders):
        paint(f"known/{folder}/0.png", "red", number)
    words = "extract", "known", "--session", 0, "--no-adapt", *tiny
    if classes is None:
        assert "--layout label" in cli.refuses(*words)
        words += "--layout", "label"
    cli(*words)
    assert fac.status().spaces[0].sessions[0].classes == len(classes or {name.split("/")[0] for name in folders})
    if classes:
        cli("discover")
        assert {row.name for row in fac.export().rows} == classes
