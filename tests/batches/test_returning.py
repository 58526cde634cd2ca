"""A source that comes back, under any name, brings its labels to the images that the store has."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, paint
from field import write_package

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
