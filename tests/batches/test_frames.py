"""A frame's rows agree, and count once, whichever of a folder, a detector, a package and a manifest list it."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import paint, paint_classes
from field import detection, shoot, write_detections, write_package
from reuse import built_once

import fac

LEFT, RIGHT = detection([0.1, 0.1, 0.3, 0.5]), detection([0.6, 0.1, 0.3, 0.5])
PERSON = detection([0.4, 0.1, 0.2, 0.8], category="2")
EITHER_COMMAND = pytest.mark.parametrize("command", [["add"], ["extract", "--session", 1]], ids=["add", "extract"])


@pytest.fixture
@built_once
def known(cli, tiny):
    """A card has four photos, a day apart, that the store does not have yet."""
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    for number in range(4):
        shoot(f"card/{number}.jpg", "blue", 1440 * number)
    return cli


def detections(name, *frames, folder="card"):
    return write_detections(name, [{"file": f"{folder}/{n}.jpg", "detections": own} for n, own in enumerate(frames)])


def rows():
    fac.discover()
    return [row for row in fac.export("all").rows if row.columns["session"] != "0"]


def kinds():
    return sorted((Path(row.path).stem, row.name if row.status == "apart" else "animal") for row in rows())


def counted_days(cli):
    cli("discover")
    return sorted(record["start"][:10] for record in cli.rows("records"))


@EITHER_COMMAND
@pytest.mark.parametrize("folder", ["card", "copy"])
def test_a_folder_does_not_add_the_frames_that_its_detector_kept_apart(known, command, folder):
    known("add", detections("found.json", [LEFT], [], [PERSON], [LEFT, PERSON]))
    before = kinds()
    shutil.copytree("card", "copy")
    known(*command, folder)
    assert kinds() == before
    shoot(f"{folder}/4.jpg", "blue", 9000)
    known(*command, folder)
    assert kinds() == [*before, ("4", "animal")]


def test_a_label_brings_back_a_frame_that_a_detector_took_for_empty(known):
    known("add", detections("found.json", [LEFT], []))
    Path("checked.csv").write_text("path,label\ncard/1.jpg,jay\n")
    known("add", "checked.csv")
    assert kinds() == [("0", "animal"), ("1", "animal")]


@EITHER_COMMAND
@pytest.mark.parametrize("first_is_kept", [True, False])
def test_an_animal_that_a_second_run_misses_is_still_exported_once(known, command, first_is_kept):
    known("add", detections("first.json", [LEFT, RIGHT], [LEFT], [LEFT], []))
    known.decide(("", "move", "jay", 1, rows()[2].id))
    for _ in range(2):
        known(*command, detections("second.json", [LEFT], [], [LEFT], []))
    if not first_is_kept:
        Path("first.json").unlink()
    assert kinds() == [("0", "animal"), ("0", "animal"), ("1", "animal"), ("2", "animal"), ("3", "empty")]
    assert (rows()[2].name, rows()[2].status) == ("jay", "reviewed")

    fac.export("all", format="megadetector", out="named.json")
    images = json.loads(Path("named.json").read_text())["images"]
    named = [[each["bbox"] for each in image["detections"] if "classifications" in each] for image in images]
    assert named == [[LEFT["bbox"], RIGHT["bbox"]], [LEFT["bbox"]], [LEFT["bbox"]], []]
    assert [row.columns.get("detector_missed", "") for row in rows()[:4]] == ["", "yes", "yes", ""]

    known(*command, detections("third.json", [LEFT, RIGHT], [LEFT], [LEFT], []))
    assert not any(row.columns.get("detector_missed") for row in rows())


def test_a_missed_animal_is_exported_as_one_whatever_its_file_calls_animals(known):
    mammal, categories = LEFT | {"category": "2"}, {"0": "vehicle", "1": "person", "2": "mammal"}
    for name, second in {"first.json": [mammal], "second.json": []}.items():
        content = json.loads(Path(detections(name, [mammal], second)).read_text())
        Path(name).write_text(json.dumps(content | {"detection_categories": categories}))
        known("add", name)
    fac.export("all", format="megadetector", out="named.json")
    images = json.loads(Path("named.json").read_text())["images"]
    assert [[each["category"] for each in image["detections"]] for image in images] == [["2"], ["2"]]


def test_two_detectors_files_that_overlap_are_exported_with_each_photo_once(known):
    known("add", detections("first.json", [LEFT], [LEFT], []))
    images = [{"file": f"card/{n}.jpg", "detections": own} for n, own in [(1, [LEFT]), (2, []), (3, [LEFT])]]
    known("add", write_detections("second.json", images))
    fac.export("all", format="megadetector", out="named.json")
    files = [image["file"] for image in json.loads(Path("named.json").read_text())["images"]]
    assert sorted(files) == [f"card/{number}.jpg" for number in range(4)]


@EITHER_COMMAND
def test_a_person_whom_a_second_run_misses_is_still_withheld(known, command):
    known("add", detections("first.json", [LEFT], [PERSON], [LEFT, PERSON]))
    before = kinds()
    known(*command, detections("second.json", [LEFT], [], [LEFT]))
    assert kinds() == before
    fac.export(1, folders="shared", copy=True)
    assert len(list(Path("shared").rglob("*.jpg"))) == 1
    known("extract", "second.json", "--session", 1, "--replace")
    assert kinds() == [("0", "animal"), ("1", "empty"), ("2", "animal")]


def test_a_frame_in_which_a_detector_later_finds_only_a_person_gives_no_record(known):
    known("add", "card")
    known("add", detections("found.json", [LEFT], [PERSON], [LEFT, PERSON], [LEFT]))
    assert counted_days(known) == ["2025-04-01", "2025-04-03", "2025-04-04"]


@pytest.mark.parametrize("earlier", [[], [{"mediaID": "m1", "scientificName": "fox"}]], ids=["guessed", "labelled"])
def test_a_frame_in_which_a_later_package_has_only_a_person_gives_no_record(known, earlier):
    media = [{"mediaID": f"m{number}", "timestamp": f"2025-04-0{number + 1}T10:00:00Z"} for number in range(2)]
    hare, person = {"mediaID": "m0", "scientificName": "hare"}, {"mediaID": "m1", "observationType": "human"}
    for folder, observations in {"april": [hare, *earlier], "may": [hare, person]}.items():
        for number in range(2):
            paint(f"{folder}/media/m{number}.png", "blue", number)
        known("add", write_package(folder, [{"deploymentID": "d"}], media, observations))
    assert counted_days(known) == ["2025-04-01"]


@EITHER_COMMAND
def test_a_manifests_cells_reach_every_row_of_a_frame_and_its_label_only_one(known, command):
    known("add", detections("found.json", [LEFT, RIGHT], [], [LEFT, PERSON], [PERSON]))
    before = kinds()
    lines = [f"card/{number}.jpg,weir,{label}" for number, label in enumerate(["jay", "", "", ""])]
    Path("sites.csv").write_text("\n".join(["path,site,label", *lines]))
    known(*command, "sites.csv")
    assert kinds() == before
    assert {row.columns.get("site") for row in rows()} == {"weir"}
    assert [row.columns.get("label") for row in rows()].count("jay") == 1

    known(*command, "found.json")
    assert {row.columns.get("site") for row in rows()} == {"weir"}


def test_an_older_manifest_undoes_no_correction_of_an_empty_frames_site(known):
    known("add", detections("found.json", [LEFT], []))
    for site in ["weir", "ford", "weir"]:
        Path(f"{site}.csv").write_text(f"path,site\ncard/0.jpg,{site}\ncard/1.jpg,{site}\n")
        known("add", f"{site}.csv")
    assert [row.columns.get("site") for row in rows()] == ["ford", "ford"]


@EITHER_COMMAND
def test_a_detectors_file_of_a_card_that_has_moved_lists_each_frame_once(known, command):
    frames = [LEFT], [], [PERSON], [LEFT]
    known("add", detections("found.json", *frames), "--layout", "site")
    before = kinds()
    Path("card").rename("weir")
    known(*command, detections("moved.json", *frames, folder="weir"), "--layout", "site")
    assert kinds() == before
    assert {(row.columns["site"], Path(row.path).exists()) for row in rows()} == {("weir", True)}


def test_photos_that_have_moved_within_their_session_keep_their_rows(known):
    known("add", "card")
    ids = [row.id for row in rows()]
    Path("archive/april").mkdir(parents=True)
    Path("card").rename("archive/april/card")
    known("extract", "archive", "--session", 1)
    assert [(row.id, Path(row.path).exists()) for row in rows()] == [(each, True) for each in ids]


def test_a_renamed_frame_is_known_by_the_box_of_its_animal(known):
    known("add", detections("found.json", [LEFT], [], [PERSON], [LEFT]))
    before = kinds()
    for photo in list(Path("card").iterdir()):
        photo.rename(photo.with_stem(f"weir-{photo.stem}"))
    known("add", "card")
    assert kinds() == before


def test_a_labelled_folder_can_be_corrected_after_a_detector_has_listed_its_photos(known):
    images = [{"file": photo.as_posix(), "detections": [LEFT]} for photo in Path("known").rglob("*.png")]
    known("add", write_detections("found.json", images))
    Path("known/red/0.png").rename("known/green/9.png")
    known("add", "known")
    assert sorted(row.name for row in fac.export("all").rows) == ["green"] * 5 + ["red"] * 3


def test_a_labelled_folder_gives_its_labels_to_the_boxes_of_its_photos(known):
    known("add", detections("found.json", [LEFT], [LEFT]))
    Path("sorted/jay").mkdir(parents=True)
    for number in range(2):
        shutil.copy(f"card/{number}.jpg", "sorted/jay")
    known("add", "sorted", "--labelled")
    assert [row.name for row in rows()] == ["jay", "jay"]
