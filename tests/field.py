"""A small camera survey of painted photos, and the files that the field's tools would write of it."""

import csv
import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from conftest import COLOURS, paint
from PIL import ExifTags, Image

CAMTRAP_DP = Path(__file__).parents[2] / "shared/data/formats/camtrap-dp"
START = datetime(2025, 4, 1, 6)
SURVEY = """
title = "Weir and ford"
contributors = [{ title = "The survey team", role = "contact" }]
sampling_design = "targeted"
capture_method = ["activityDetection"]
individual_animals = false
utc_offset = "+02:00"
scientific_names = { red = "Vulpes vulpes" }
deployments = [
    { site = "weir", latitude = 51.1, longitude = 4.7, start = 2025-04-01, end = 2025-04-28 },
    { site = "ford", latitude = 51.2, longitude = 4.8 },
]
"""


def shoot(path, colour, minutes, seed=None, offset=None):
    """A JPEG that was taken so many minutes after `START`."""
    paint(path, colour, int(abs(minutes) * 60) if seed is None else seed)
    stamp(path, Image.open(path).copy(), START + timedelta(minutes=minutes), offset)


def stamp(path, image, time, offset=None):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
    if offset:
        tags[ExifTags.Base.OffsetTimeOriginal] = offset
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, exif=exif, quality=95)


def film(path, colours, time=None):
    """A clip with ten frames of each colour in turn."""
    import av

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as clip:
        if time:
            clip.metadata["creation_time"] = time
        stream = clip.add_stream("mpeg4", 10)
        stream.width, stream.height = 48, 32
        for colour in np.repeat(colours, 10):
            pixels = np.full((32, 48, 3), COLOURS[colour], np.uint8)
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        clip.mux(stream.encode())


def detection(box, conf=0.9, category="1", **more):
    return {"category": category, "conf": conf, "bbox": box, **more}


def write_detections(path, images, **info):
    categories = {"1": "animal", "2": "person", "3": "vehicle"}
    results = {"info": {"format_version": "1.4", **info}, "detection_categories": categories, "images": images}
    Path(path).write_text(json.dumps(results))
    return path


def write_objects(folder):
    """An EcoTaxa table of 16 objects, each with a mask and an image. Ten are validated."""
    header = "object_id img_file_name img_rank object_date object_time sample_id object_annotation_status"
    lines = [[*header.split(), "object_annotation_category", "object_annotation_category_id"], ["[t]"] * 9]
    for number in range(16):
        colour, taxon = [("red", ["egg<other", "11"]), ("green", ["detritus", "12"])][number % 2]
        paint(f"{folder}/{number}.png", colour, number)
        annotation = ["validated", *taxon] if number < 10 else ["predicted", "wrong", "13"]
        lines += [
            [f"o{number}", image, rank, "20140420", "420", "net-1", *annotation]
            for image, rank in [(f"{number}-mask.png", "1"), (f"{number}.png", "0")]
        ]
    Path(folder, "ecotaxa_sample.tsv").write_text("\n".join(map("\t".join, lines)))


def write_package(folder, deployments, media, observations, **descriptor):
    """A Camtrap DP from rows that give only the cells that matter. Its media's files are not made."""
    usual = {
        "deployments": {
            "latitude": "51.1",
            "longitude": "4.7",
            "deploymentStart": "2025-04-01T00:00:00+02:00",
            "deploymentEnd": "2025-04-28T12:00:00+02:00",
        },
        "media": {"deploymentID": "d"},
        "observations": {"deploymentID": "d", "observationType": "animal", "classificationMethod": "human"},
    }
    media = [{"filePath": f"media/{row['mediaID']}.png"} | row for row in media]
    observations = [{"observationID": f"o{number}"} | row for number, row in enumerate(observations)]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, rows in {"deployments": deployments, "media": media, "observations": observations}.items():
        rows = [usual[name] | row for row in rows]
        with Path(folder, f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, [*dict.fromkeys(key for row in rows for key in row)] or ["observationID"])
            writer.writeheader()
            writer.writerows(rows)
    project = {
        "title": "Weir",
        "samplingDesign": "targeted",
        "captureMethod": ["timeLapse"],
        "individualAnimals": False,
    }
    resources = [{"name": name, "path": f"{name}.csv"} for name in usual] + descriptor.pop("resources", [])
    content = {"resources": resources, "project": project, "contributors": [{"title": "The team"}]} | descriptor
    Path(folder, "datapackage.json").write_text(json.dumps(content))
    return Path(folder, "datapackage.json")


def assert_valid_package(folder):
    frictionless, jsonschema = map(pytest.importorskip, ["frictionless", "jsonschema"])
    descriptor = json.loads(Path(folder, "datapackage.json").read_text())
    profile = json.loads((CAMTRAP_DP / "camtrap-dp-profile.json").read_text())
    # These two refer to schemas on other hosts. frictionless knows the first.
    del profile["allOf"][0], profile["allOf"][0]["properties"]["spatial"]["$ref"]
    jsonschema.validate(descriptor, profile)
    del descriptor["profile"]
    for resource in descriptor["resources"][:3]:
        resource["schema"] = json.loads((CAMTRAP_DP / f"{resource['name']}-table-schema.json").read_text())
    report = frictionless.Package(descriptor, basepath=str(folder)).validate()
    assert report.valid, report.flatten(["type", "message"])
