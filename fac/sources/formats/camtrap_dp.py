"""A Camera Trap Data Package: a row for each medium, or each box in it, with people's identifications as labels."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from fac.core.errors import FacError
from fac.core.times import parse_time
from fac.core.types import EMPTY, PERSON, VEHICLE
from fac.sources.formats.json_files import read_json_as
from fac.sources.tables import TableRow, read_table

Cells = dict[str, str]

_MISSING = frozenset({"NA", "NaN", "nan"})  # as the standard lists them
_BOX = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")
_APART = {"human": PERSON, "vehicle": VEHICLE}
_REQUIRED = {
    "deployments": ("deploymentID",),
    "media": ("mediaID", "deploymentID", "filePath"),
    "observations": ("observationID", "deploymentID", "observationType"),
}


class _Resource(msgspec.Struct):
    name: str
    path: Any = None


class _Descriptor(msgspec.Struct):
    resources: list[_Resource]
    contributors: list[dict[str, Any]] = []
    project: dict[str, Any] = {}


class Package:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.descriptor = read_json_as(path, _Descriptor, "a Camtrap DP")

    def table(self, name: str) -> list[Cells]:
        """Its rows, without their empty cells."""
        place = next((resource.path for resource in self.descriptor.resources if resource.name == name), None)
        if not isinstance(place, str) or "://" in place or not (self.path.parent / place).is_file():
            raise FacError(f"{self.path} has no file of {name} beside it; download and unpack the whole package")
        file, required = self.path.parent / place, _REQUIRED[name]
        rows = []
        for row in read_table(file, required=required[0].lower(), known=frozenset(), may_be_blank=True):
            cells = {column: cell for column, cell in row.cells.items() if cell and cell not in _MISSING}
            if lacking := [column for column in required if column not in cells]:
                raise FacError(f"{file}, line {row.line} has no {lacking[0]}, which the standard requires; fill it in")
            rows.append(cells)
        return rows


def site_of(deployment: Cells) -> str:
    return deployment.get("locationName") or deployment.get("locationID") or deployment["deploymentID"]


def read_camtrap_dp(path: Path) -> Iterator[TableRow]:
    """An observation of a medium goes before those of its event. A row's line is its medium's place, from 1."""
    package = Package(path)
    sites = {deployment["deploymentID"]: site_of(deployment) for deployment in package.table("deployments")}
    of_medium: dict[str, list[Cells]] = defaultdict(list)
    events: dict[str, list[Cells]] = defaultdict(list)
    for observation in package.table("observations"):
        if "mediaID" in observation:
            of_medium[observation["mediaID"]].append(observation)
        else:
            events[observation["deploymentID"]].append(observation)

    for number, medium in enumerate(package.table("media"), 1):
        if medium["deploymentID"] not in sites:
            raise FacError(f"{path} has a medium of the deployment {medium['deploymentID']!r}, but no such one; add it")
        cells = {"path": medium["filePath"], "site": sites[medium["deploymentID"]], "mediaID": medium["mediaID"]}
        cells |= {"time": medium.get("timestamp", "")}
        if "://" in medium["filePath"]:
            yield TableRow(number, cells, unread="a remote file, which is not downloaded")
        elif medium.get("fileMediatype", "").startswith("audio/"):
            yield TableRow(number, cells, unread="a sound file")
        else:
            observations = of_medium[medium["mediaID"]] or _during(events[medium["deploymentID"]], cells["time"])
            yield from _rows(number, cells, observations)


def _during(events: list[Cells], timestamp: str) -> list[Cells]:
    def seconds(text: str) -> float:
        time = parse_time(text)
        return time.timestamp() if time else float("nan")

    taken = seconds(timestamp)
    return [row for row in events if seconds(row.get("eventStart", "")) <= taken <= seconds(row.get("eventEnd", ""))]


def _rows(number: int, cells: Cells, observations: list[Cells]) -> Iterator[TableRow]:
    """A row for each box, or else one for the frame, unless a person or vehicle is in it."""
    kinds = {_APART[row["observationType"]] for row in observations if row["observationType"] in _APART}
    if kinds:
        yield TableRow(number, cells, apart=min(kinds))
    by_box: dict[str, list[Cells]] = defaultdict(list)
    for row in observations:
        if row["observationType"] not in _APART and all(side in row for side in _BOX):
            by_box[" ".join(row[side] for side in _BOX)].append(row)
    for box, of_box in by_box.items():
        yield TableRow(number, cells | {"box": box, "label": _label(of_box)})
    if not by_box and not kinds:
        yield TableRow(number, cells | {"label": _label(observations)})


def _label(observations: list[Cells]) -> str:
    """Empty unless all that people have said is one name."""
    said = [row for row in observations if row.get("classificationMethod") != "machine"]
    names = {EMPTY if row["observationType"] == "blank" else row.get("scientificName", "") for row in said}
    return names.pop() if len(names) == 1 else ""
