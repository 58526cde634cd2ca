"""A later download of a package is the one that is written back."""

import csv
from pathlib import Path

from conftest import paint
from field import write_package

import fac

BOX = {"bboxX": "0.1", "bboxY": "0.1", "bboxWidth": "0.5", "bboxHeight": "0.5"}


def download(folder, media, created, **cells):
    rows = [{"mediaID": f"m{number}", "timestamp": f"2025-04-0{number + 1}T10:00:00Z"} for number in range(media)]
    colours = (["red", "green"] * media)[:media]
    for number, colour in enumerate(colours):
        paint(f"{folder}/media/m{number}.png", colour, number)
    observations = [{"mediaID": f"m{n}", "scientificName": colour, **cells} for n, colour in enumerate(colours)]
    return write_package(folder, [{"deploymentID": "d"}], rows, observations, created=created)


def test_its_boxes_and_counts_hold_though_the_earlier_one_has_more_media(cli, tiny):
    cli("add", download("april", 5, "2025-04-30T12:00:00Z"), "--no-adapt", *tiny)
    cli("add", download("may", 4, "2025-05-31T12:00:00Z", count="3", **BOX))
    fac.export("all", format="camtrap-dp", out="out")
    with Path("out/observations.csv").open(encoding="utf-8", newline="") as file:
        found = [(row["mediaID"], row["count"], row["bboxX"]) for row in csv.DictReader(file)]
    assert found == [*((f"m{number}", "3", "0.1") for number in range(4)), ("m4", "", "")]
