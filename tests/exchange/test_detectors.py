"""MegaDetector's and SpeciesNet's files mean here what they mean to their makers."""

import json
from pathlib import Path

import numpy as np
import pytest
from field import detection, film, write_detections
from PIL import ExifTags, Image

from fac import FacError
from fac.backbone.images import open_image
from fac.exchange.formats.megadetector import write_megadetector
from fac.exchange.table import Result
from fac.sources.listing import SourceOptions, list_all_photos

BOX = [0.125, 0.25, 0.25, 0.125]
FOX = "ac0e8ba7;mammalia;carnivora;canidae;vulpes;vulpes;red fox"
HUMAN = "990ae9dd;mammalia;primates;hominidae;homo;sapiens;human"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listed(results, **options):
    Path("found.json").write_text(json.dumps(results))
    return list_all_photos(Path("found.json"), SourceOptions(**options))


def written_back(items, *verdicts):
    """The name of each detection, given each item's name, confidence and status."""
    pairs = zip(items, verdicts, strict=True)
    write_megadetector(Path("out.json"), [Result(item, name, 0, *verdict) for item, (name, *verdict) in pairs])
    results = json.loads(Path("out.json").read_text())
    found = [one for image in results["images"] for one in image["detections"] or []]
    return [results["classification_categories"].get(one.get("classifications", [[""]])[0][0]) for one in found]


@pytest.mark.parametrize(
    ("categories", "found", "apart"),
    [
        ({"1": "animal"}, detection([0, 0, 640, 480], category="7"), "empty"),
        ({"1": "animal"}, detection(BOX, category="0"), "empty"),
        ({"0": "empty", "1": "animal"}, detection(BOX, category="0"), "empty"),
        ({"0": "animal", "1": "person"}, detection(BOX, category=0), ""),
        ({"1": "People"}, detection(BOX), "person"),
        ({"1": "animal"}, detection(BOX, classifications=[["0", 0.8], ["1", 0.2]]), "person"),
        ({"1": "animal"}, detection(BOX, classifications=[["1", 0.8], ["0", 0.2]]), ""),
    ],
)
def test_a_category_means_what_the_file_says(categories, found, apart):
    names = {"detection_categories": categories, "classification_categories": {"0": "human", "1": "fox"}}
    (item,), _ = listed(names | {"images": [{"file": "a.jpg", "detections": [found]}]})
    assert (item.excluded_as, bool(item.box)) == (apart, not apart)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_box_lands_on_what_the_detector_saw(orientation, mode):
    seen = Image.new(mode, (128, 64))
    seen.paste("white", (16, 16, 48, 24))
    degrees = {3: 180, 6: 270, 8: 90}.get(orientation, 0) if mode == "RGB" else 0  # as MegaDetector turns it
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    seen.rotate(-degrees, expand=True).save("a.jpg", exif=exif, quality=100)
    write_detections("found.json", [{"file": "a.jpg", "detections": [detection(BOX, frame_number=30)]}])
    items, _ = list_all_photos(Path("found.json"))
    assert np.min(open_image(items[0], 64)) > 200
    assert written_back(items, ("fox", 0.9, "confident")) == ["fox"]


def test_a_clips_boxes_without_frames_are_sorted_apart_and_written_back():
    film("a.mp4", ["red"])
    write_detections("found.json", [{"file": "a.mp4", "detections": [detection(BOX), detection([0.5, 0, 0.5, 1])]}])
    items, _ = list_all_photos(Path("found.json"))
    assert [item.frame for item in items] == ["0", "2", "5", "7"] * 2
    assert [item.group == items[0].group for item in items] == [True] * 4 + [False] * 4
    guesses = [("cat", 0.4, "doubtful"), ("fox", 0.9, "confident"), ("dog", 1, "junk")]
    assert written_back(items, *guesses, guesses[0], *guesses, ("hare", 0.8, "reviewed")) == ["fox", "hare"]


def test_speciesnets_predictions_are_a_detectors_file():
    animal, person = detection(BOX, label="animal"), detection([0.5, 0, 0.5, 1], category="2", label="human")
    predictions = [
        {"filepath": "fox.jpg", "detections": [animal], "prediction": FOX, "prediction_score": 0.97, "latitude": 51},
        {"filepath": "faint.jpg", "detections": [animal | {"conf": 0.1}], "failures": ["CLASSIFIER"]},
        {"filepath": "dog.jpg", "detections": [person, animal], "prediction": HUMAN},
        {"filepath": "crouching.jpg", "detections": [animal], "prediction": HUMAN},
        {"filepath": "car.jpg", "detections": [detection(BOX, category="3")]},
        {"filepath": "bad.jpg", "failures": ["CLASSIFIER", "DETECTOR"]},
        {"filepath": "gs://survey/far.jpg", "detections": [animal]},
    ]
    items, skipped = listed({"predictions": predictions})
    assert [(item.id, item.excluded_as, item.label) for item in items] == [
        ("fox.jpg#0.125,0.25,0.25,0.125", "", ""),
        ("faint.jpg", "empty", ""),
        ("dog.jpg#0.125,0.25,0.25,0.125", "", ""),
        ("dog.jpg", "person", ""),
        ("crouching.jpg", "person", ""),
        ("car.jpg", "vehicle", ""),
    ]
    assert [entry.path for entry in skipped] == ["bad.jpg", "gs://survey/far.jpg"]
    verdict = {"speciesnet_name": "red fox", "speciesnet_score": "0.97"}
    assert items[0].columns == {"file": "fox.jpg", "detector_confidence": "0.9"} | verdict
    names = written_back([items[0], items[2]], ("fox", 0.9, "confident"), ("dog", 0.9, "confident"))
    assert names == ["fox", None, None, "dog", None, None, None]
    assert listed({"predictions": predictions}, threshold=0.05)[0][1].box
    with pytest.raises(FacError, match="without --classifier_only"):
        listed({"predictions": [{"filepath": "fox.jpg", "classifications": {"classes": [FOX], "scores": [1]}}]})
