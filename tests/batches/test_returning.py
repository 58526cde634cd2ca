"""A source that comes back, under any name, brings its labels to the images that the store has."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, paint, paint_classes, snapshot
from field import detection, write_detections, write_package

import fac

COLOURS = ["red", "green"] * 4
VEHICLE = 7, {"observationType": "vehicle"}


def sizes():
    return {each.session: (each.images, each.labelled) for each in fac.status().spaces[0].sessions}


def zipped(name, observations, media=8):
    """``observations`` has the cells of each, with its medium's number, or None for an event."""
    rows = [{"mediaID": f"m{number}", "timestamp": f"2025-04-{number + 1:02}T10:00:00Z"} for number in range(media)]
    observed = [cells | {"mediaID": "" if number is None else f"m{number}"} for number, cells in observations]
    write_package("package", [{"deploymentID": "d"}], rows, observed)
    for number in range(media):
        paint(f"package/media/m{number}.png", COLOURS[number % 2], number)
    return shutil.make_archive(name, "zip", "package")


def identified(count):
    return [(number, {"scientificName": COLOURS[number % 2]}) for number in range(count)]


@pytest.fixture
def april(cli, tiny):
    """Of a package's eight media, four are identified and the last shows a vehicle."""
    cli("add", zipped("april", [*identified(4), VEHICLE]), "--no-adapt", *tiny)
    return cli


@pytest.mark.parametrize("media", [8, 20], ids=["same", "grown"])
def test_a_zipped_package_labels_its_media_where_they_are(april, media):
    observations = [*identified(6), (6, {"scientificName": "fox"}), (6, {"scientificName": "hare"})]
    april("add", zipped("may", [*observations, VEHICLE], media))
    assert sizes() == {0: (7, 6)} | ({1: (12, 0)} if media > 8 else {})
    rows = fac.export("all").rows
    assert len(rows) == media
    assert rows[6].columns["identified"] == "fox | hare"
    assert april.json("add", "april.zip")["intake"]["sessions"] == []


def test_a_package_that_is_extracted_into_its_own_session_lists_each_frame_once(april):
    april("extract", zipped("may", [*identified(6), VEHICLE]), "--session", 0)
    april("discover")
    assert sizes() == {0: (7, 6)}
    assert len(fac.export("all").rows) == 8


@pytest.mark.parametrize(
    "person",
    [(5, {}), (None, {"eventStart": "2025-04-06T09:59:00Z", "eventEnd": "2025-04-06T10:01:00Z"})],
    ids=["medium", "event"],
)
def test_a_person_whom_a_later_package_tells_of_is_withheld(april, person):
    number, cells = person
    april("add", zipped("may", [*identified(6), VEHICLE, (number, cells | {"observationType": "human"})]))
    fac.export(0, folders="shared", copy=True)
    copied = {path.name for path in Path("shared").rglob("*.png")}
    assert "m4.png" in copied
    assert "m5.png" not in copied


def written_back(folder):
    fac.export("all", format="camtrap-dp", out=folder)
    with Path(folder, "observations.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["classifiedBy"] != "fac"]


@pytest.mark.parametrize("session", [None, 0], ids=["add", "extract"])
def test_the_newest_package_is_written_back_though_an_older_one_comes_again(april, session):
    def take(package):
        april(*(["add", package] if session is None else ["extract", package, "--session", session]))
        april("discover")

    counted = [(number, cells | {"count": "3"}) for number, cells in identified(6)]
    counted[0][1]["scientificName"] = "fox"
    take(zipped("may", [*counted, VEHICLE]))
    take("april.zip")
    Path("april.zip").unlink()
    found = [(row["scientificName"], row["count"]) for row in written_back("out")]
    assert found == [*((name, "3") for name in ["fox", *COLOURS[1:6]]), ("", "")]
    assert (sizes(), fac.export(0).rows[0].name) == ({0: (7, 6)}, "fox")


def test_a_later_package_may_draw_boxes_around_the_animals(april):
    box = {"bboxX": "0.1", "bboxY": "0.1", "bboxWidth": "0.5", "bboxHeight": "0.5"}
    april("add", zipped("may", [*((number, cells | box) for number, cells in identified(6)), VEHICLE]))
    assert sizes() == {0: (7, 6)}


def detections(name, *boxes):
    """Each photo of the card has a list of boxes."""
    images = [{"file": f"card/{n}.png", "detections": list(map(detection, own))} for n, own in enumerate(boxes)]
    return write_detections(name, images)


@pytest.fixture
def known(cli, tiny):
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    for number in range(4):
        paint(f"card/{number}.png", "blue", number)
    return cli


LEFT, NUDGED, RIGHT = [0.1, 0.1, 0.3, 0.5], [0.11, 0.1, 0.3, 0.52], [0.6, 0.1, 0.3, 0.5]


@pytest.mark.parametrize("name", ["first.json", "second.json"])
@pytest.mark.parametrize("command", [["add"], ["extract", "--session", 1]], ids=["add", "extract"])
def test_a_detector_that_is_run_again_adds_only_other_animals(known, name, command):
    known("add", detections("first.json", [LEFT], [LEFT], [], []))
    known.decide(("", "move", "jay", 1, fac.export().rows[0].id))
    known(*command, detections(name, [NUDGED], [RIGHT, NUDGED], [LEFT], []))
    known("discover")
    rows = fac.export("all").rows[8:]
    assert sorted(Path(row.path).stem for row in rows) == ["0", "1", "1", "2", "3"]
    assert (rows[0].name, rows[0].status) == ("jay", "reviewed")

    fac.export("all", format="megadetector", out="named.json")
    found = [each for image in json.loads(Path("named.json").read_text())["images"] for each in image["detections"]]
    assert [each["bbox"] for each in found if "classifications" in each] == [NUDGED, RIGHT, NUDGED, LEFT]


@pytest.mark.parametrize("order", [1, -1], ids=["folder first", "detector first"])
def test_a_frame_and_the_box_of_its_animal_are_one_image(known, order):
    for source in ["card", detections("found.json", [LEFT], [LEFT], [RIGHT], [RIGHT])][::order]:
        known("add", source)
    assert sizes() == {0: (8, 8), 1: (4, 0)}
    known("extract", "found.json", "--session", 1, "--replace")
    known("discover")
    assert all("#" in row.id for row in fac.export().rows)


def test_another_cards_photos_under_the_same_names_have_animals_of_their_own(known):
    known("add", detections("found.json", [LEFT], [LEFT]))
    for number in range(2):  # of the same size, too
        path = Path(f"card/{number}.png")
        path.write_bytes(path.read_bytes()[:-1] + b"\0")
    known("add", detections("found.json", [NUDGED], [NUDGED]))
    assert sizes() == {0: (8, 8), 1: (2, 0), 2: (2, 0)}


def test_a_detectors_file_that_has_grown_by_empty_frames_brings_them(known):
    known("add", detections("found.json", [LEFT], []))
    assert "nothing was added" not in known("add", detections("found.json", [LEFT], [], []))
    assert [row.id for row in fac.export("all").rows if row.status == "apart"] == ["card/1.png", "card/2.png"]


def manifest(name, column, *cells):
    Path(name).write_text(f"path,{column}\n" + "".join(f"card/{n}.png,{cell}\n" for n, cell in enumerate(cells)))
    return name


def labels():
    fac.discover()
    return [row.columns.get("label") or "" for row in fac.export(1).rows]


@pytest.mark.parametrize("command", [["add"], ["extract", "--session", 1]], ids=["add", "extract"])
def test_an_older_manifest_changes_only_the_labels_that_were_edited_in_it(known, command):
    known("add", manifest("april.csv", "label", "jay", "jay", "", ""))
    known(*command, manifest("may.csv", "label", "tit", "", "tit", ""))
    assert labels() == ["tit", "jay", "tit", ""]
    assert "keeps the label" in known(*command, "april.csv")
    assert labels() == ["tit", "jay", "tit", ""]
    known(*command, manifest("april.csv", "label", "jay", "crow", "", "crow"))
    known(*command, "may.csv")
    assert labels() == ["tit", "crow", "tit", "crow"]
    known("extract", "april.csv", "--session", 1, "--replace")
    assert labels() == ["jay", "crow", "", "crow"]


def test_a_manifest_of_sessions_and_a_folder_undo_no_later_label_after_a_move_or_a_new_backbone(known):
    known("add", manifest("all.csv", "session,label", "1,jay", "1,jay", "1,", "1,"))
    Path("checked.csv").write_text("path,label\ncard/0.png,tit\ncard/2.png,tit\nknown/red/0.png,green\n")
    known("add", "checked.csv")
    known("relink", "known", shutil.move("known", "archive"))
    known("reembed", "--image-size", 48)
    known("extract", "all.csv")
    known("add", "archive")
    assert labels() == ["tit", "jay", "tit", ""]
    assert {row.id: row.name for row in fac.export(0).rows}["red/0.png"] == "green"

    known("remove", "card/0.png")
    assert not any(b"card/0.png" in (content or b"") for content in snapshot(Path("features")).values())


@pytest.mark.parametrize("command", [["add"], ["extract", "--session", 1]], ids=["add", "extract"])
def test_a_manifest_brings_times_to_stored_photos_and_leaves_their_other_cells(known, command):
    known("add", manifest("april.csv", "label,site", *["jay,weir"] * 4))
    known(*command, manifest("times.csv", "time", *["2025-04-01T10:00:00"] * 4))
    assert labels() == ["jay"] * 4
    assert {(row.columns["site"], row.columns["time"]) for row in fac.export().rows} == {
        ("weir", "2025-04-01T10:00:00")
    }


def test_a_box_that_is_redrawn_in_its_own_manifest_replaces_the_earlier_one(known):
    known("add", manifest("boxes.csv", "box", "0 0 20 20", ""))
    known("extract", manifest("boxes.csv", "box", "0 0 24 20", "0 0 9 9"), "--session", 1)
    known("discover")
    assert [row.id for row in fac.export().rows] == ["card/0.png#0,0,24,20", "card/1.png#0,0,9,9"]


def test_a_copy_in_another_batch_shares_a_new_label_and_keeps_its_site(known):
    known("add", manifest("april.csv", "site", "weir", "weir"))
    shutil.copy("card/0.png", "copy.png")
    Path("may.csv").write_text("path,site\ncopy.png,ford\ncard/2.png,ford\ncard/3.png,ford\n")
    known("add", "may.csv")
    known("add", manifest("april.csv", "site,label", "weir,jay", "weir,"))
    copy = fac.export(2).rows[0]
    assert (copy.name, copy.columns["site"]) == ("jay", "ford")


@pytest.mark.parametrize("step", [1, -1], ids=["same order", "other order"])
def test_a_copy_of_an_imported_file_adds_nothing_to_another_session(cli, step):
    features, classes = blobs(range(3))
    np.savez("known.npz", features=features, labels=classes)
    np.savez("copy.npz", features=features[::step], labels=classes[::step])
    cli("import", "known.npz", "--session", 0)
    assert "session 0 already" in cli("import", "copy.npz", "--session", 1)
    assert sizes() == {0: (60, 60)}


@pytest.mark.parametrize("change", ["same name", "new name", "shuffled", "grown"])
def test_a_file_of_features_labels_its_rows_where_they_are(cli, change):
    known, classes = blobs(range(3))
    np.savez("known.npz", features=known, labels=classes)
    features, truth = blobs([1, 5], seed=1)
    np.savez("april.npz", features=features)
    cli("add", "known.npz")
    cli("add", "april.npz")

    labels = np.where(truth == 5, "heron", "")
    if change == "shuffled":
        features, labels = features[::-1], labels[::-1]
    elif change == "grown":
        features, labels = np.r_[features, blobs([2], each=60, seed=2)[0]], np.r_[labels, [""] * 60]
    name = "april.npz" if change == "same name" else "may.npz"
    np.savez(name, features=features, labels=labels)
    assert "Updated session 1" in cli("add", name)
    assert sizes() == {0: (60, 60), 1: (40, 20)} | ({2: (60, 0)} if change == "grown" else {})
    assert [row.name for row in fac.export(1).rows] == ["heron" if each == 5 else "1" for each in truth]
