"""A Camera Trap Data Package, version 1.0.2: an observation for each row, of the medium that it is of."""

import csv
import mimetypes
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from fac.core.errors import FacError
from fac.core.files import staged_folder
from fac.core.fingerprints import is_unchanged
from fac.core.people import is_person_name
from fac.core.text import counted
from fac.core.types import VEHICLE, Item, is_empty_name
from fac.exchange.folders import free_name
from fac.exchange.privacy.gate import Gate, withheld_notes
from fac.exchange.survey import Deployment, Survey
from fac.exchange.table import APART, BY_A_PERSON, Row
from fac.exchange.table_files import as_unicode

Cells = dict[str, object]

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
# The standard wants every column, in this order.
_COLUMNS = {
    "deployments": "deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart "
    "deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt cameraHeading "
    "detectionDistance timestampIssues baitUse featureType habitat deploymentGroups deploymentTags deploymentComments",
    "media": "mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype exifData "
    "favorite mediaComments",
    "observations": "observationID deploymentID mediaID eventID eventStart eventEnd observationLevel observationType "
    "cameraSetupType scientificName count lifeStage sex behavior individualID individualPositionRadius "
    "individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight classificationMethod classifiedBy "
    "classificationTimestamp classificationProbability observationTags observationComments",
}
_MEDIA_TYPES = {".webp": "image/webp", ".heic": "image/heic", ".heif": "image/heif", ".mts": "video/mp2t"}


@dataclass
class _Medium:
    item: Item
    time: datetime  # with its offset
    deployment: Deployment
    rows: list[tuple[Item, Row]]


def write_camtrap_dp(
    folder: Path, items: Sequence[Item], rows: Sequence[Row], survey: Survey, gate: Gate, *, copy: bool
) -> list[str]:
    """The media are linked into it or, with ``copy``, copied. Those that the ``gate`` holds back are only listed."""
    _check_complete(survey, items)
    media, notes = _media(survey, items, rows)
    deployments = _deployments(survey, media)
    tables: dict[str, list[Cells]] = {"deployments": list(deployments.values()), "media": [], "observations": []}
    names: set[str] = set()
    gate, withheld = gate.for_translations(items, rows, survey.scientific_names), []
    with staged_folder(folder) as staged:
        (staged / "media").mkdir()
        for number, medium in enumerate(media, 1):
            source = Path(medium.item.path)
            name = free_name(re.sub(r"\.+(?=\.|$)", "", source.stem), source.suffix, names)
            observations = list(_observations(medium, survey))
            parts, place = [item for item, _ in medium.rows], Path("media", name)
            if is_unchanged(medium.item) and not gate.add_to_package(parts, staged / place, folder / place, copy=copy):
                withheld.append(medium.item.path)
            keys = {"mediaID": f"m{number}", "deploymentID": deployments[id(medium.deployment)]["deploymentID"]}
            tables["media"].append(keys | _file(medium, name))
            for count, observation in enumerate(observations, 1):
                tables["observations"].append(keys | observation | {"observationID": f"m{number}-{count}"})
        for name, table in tables.items():
            _write(staged / f"{name}.csv", _COLUMNS[name].split(), table)
        descriptor = msgspec.json.encode(_descriptor(survey, tables))
        (staged / "datapackage.json").write_bytes(msgspec.json.format(descriptor))
    return notes + withheld_notes(withheld)


def _check_complete(survey: Survey, items: Sequence[Item]) -> None:
    if not any(item.site and item.time for item in items):
        raise FacError("a Camtrap DP needs each image's site and time; extract with --layout site, or a manifest")
    required = ("title", "contributors", "sampling_design", "capture_method", "individual_animals")
    lacking = [name for name in required if getattr(survey, name) in (None, "", [])]
    times = [item.time for item in items] + [edge for one in survey.deployments for edge in (one.start, one.end)]
    if survey.utc_offset is None and any(time and not time.tzinfo for time in times):
        lacking.append("utc_offset")
    placed = {site for site, ones in survey.by_site.items() if all(None not in (o.latitude, o.longitude) for o in ones)}
    if sites := sorted({item.site for item in items if item.site} - placed):
        lacking.append(f"deployments with the latitude and longitude of {', '.join(sites[:5])}{'…' * (len(sites) > 5)}")
    if lacking:
        raise FacError(f"a Camtrap DP needs {'; '.join(lacking)}. Give them in a TOML file, with --survey")


def _zoned(time: datetime, survey: Survey) -> datetime:
    return time if time.tzinfo else datetime.fromisoformat(f"{time.isoformat()}{survey.utc_offset}")


def _media(survey: Survey, items: Sequence[Item], rows: Sequence[Row]) -> tuple[list[_Medium], list[str]]:
    media: dict[tuple[str, datetime], _Medium] = {}
    left_out = 0
    for item, row in zip(items, rows, strict=True):
        if (time := item.time) and item.path and (deployment := survey.deployment_of(item.site, time)):
            medium = media.setdefault((item.path, time), _Medium(item, _zoned(time, survey), deployment, []))
            medium.rows.append((item, row))
        else:
            left_out += 1
    if not media:
        raise FacError("no image was taken within a deployment of its site; check the dates, and the cameras' clocks")
    why = "without a site or time, or taken outside the deployments"
    return list(media.values()), [f"left out: {counted(left_out, 'image')} {why}"] if left_out else []


def _deployments(survey: Survey, media: Sequence[_Medium]) -> dict[int, Cells]:
    """By the identity of each `Deployment` that has media."""
    times: dict[int, list[datetime]] = {}
    for medium in media:
        times.setdefault(id(medium.deployment), []).append(medium.time)
    cells: dict[int, Cells] = {}
    for number, deployment in enumerate(survey.deployments, 1):
        if taken := times.get(id(deployment)):
            is_dated = deployment.start and deployment.end
            cells[id(deployment)] = {
                "deploymentID": deployment.id or f"d{number}",
                "locationName": deployment.site,
                "latitude": deployment.latitude,
                "longitude": deployment.longitude,
                "deploymentStart": _zoned(deployment.start or min(taken), survey).isoformat(timespec="seconds"),
                "deploymentEnd": _zoned(deployment.end or max(taken), survey).isoformat(timespec="seconds"),
                "deploymentComments": "" if is_dated else "Its start or end is the time of its first or last medium.",
            }
    if len({row["deploymentID"] for row in cells.values()}) < len(cells):
        raise FacError("two deployments of the survey have the same id; change one")
    return cells


def _file(medium: _Medium, name: str) -> Cells:
    suffix = Path(name).suffix.lower()
    return {
        "timestamp": medium.time.isoformat(),
        "filePath": f"media/{name}",
        "filePublic": "false",
        "fileName": Path(medium.item.path).name,
        "fileMediatype": _MEDIA_TYPES.get(suffix) or mimetypes.guess_type(name)[0] or f"image/{suffix[1:]}",
    }


def _observations(medium: _Medium, survey: Survey) -> Iterator[Cells]:
    """A clip has one for each name among its frames, from the frame that is surest of it."""
    by_confidence = sorted(medium.rows, key=lambda pair: pair[1].confidence)
    for item, row in {(row.name, "" if item.frame else item.box): (item, row) for item, row in by_confidence}.values():
        time = medium.time.isoformat()
        cells: Cells = {"eventStart": time, "eventEnd": time, "observationLevel": "media"}
        box = item.box.split(",") if item.box and not item.frame else []
        if box and all(0 <= float(side) <= 1 for side in box):
            cells |= dict(zip(("bboxX", "bboxY", "bboxWidth", "bboxHeight"), box, strict=True))
        yield cells | _subject(row, survey) | _classification(item, row)


def _subject(row: Row, survey: Survey) -> Cells:
    if row.status == "junk":
        return {"observationType": "unknown", "observationTags": "junk"}
    if re.fullmatch(r"new-\d+", row.name):
        return {"observationType": "unknown", "observationTags": f"category:{row.name}"}
    if is_person_name(row.name) or is_person_name(survey.scientific_names.get(row.name, "")):
        return {"observationType": "human"}
    if is_empty_name(row.name) or row.name.lower() == VEHICLE:
        return {"observationType": "blank" if is_empty_name(row.name) else "vehicle"}
    return {"observationType": "animal", "scientificName": survey.scientific_names.get(row.name, row.name)}


def _classification(item: Item, row: Row) -> Cells:
    if row.status == APART:  # a detector's word, or else that of an earlier package, by whatever method
        return {} if "mediaID" in item.columns else {"classificationMethod": "machine"}
    if row.status in BY_A_PERSON:
        return {"classificationMethod": "human"}
    by = {"classificationMethod": "machine", "classifiedBy": "fac"}
    return {**by, "classificationProbability": round(row.confidence, 4)}


def _write(path: Path, header: list[str], rows: list[Cells]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, header)
        writer.writeheader()
        writer.writerows({name: as_unicode(str(cell)) for name, cell in row.items()} for row in rows)


def _descriptor(survey: Survey, tables: dict[str, list[Cells]]) -> dict[str, Any]:
    deployments = tables["deployments"]
    names = sorted({str(row["scientificName"]) for row in tables["observations"] if "scientificName" in row})
    table_form = {"profile": "tabular-data-resource", "format": "csv", "mediatype": "text/csv", "encoding": "utf-8"}
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "contributors": survey.contributors,
        "sources": [{"title": "fac"}],
        "project": {
            "title": survey.title,
            "samplingDesign": survey.sampling_design,
            "captureMethod": list(dict.fromkeys(survey.capture_method)),
            "individualAnimals": survey.individual_animals,
            "observationLevel": ["media"],
        },
        "spatial": {"type": "MultiPoint", "coordinates": [[row["longitude"], row["latitude"]] for row in deployments]},
        "temporal": {
            "start": min(str(row["deploymentStart"])[:10] for row in deployments),
            "end": max(str(row["deploymentEnd"])[:10] for row in deployments),
        },
        "taxonomic": [{"scientificName": as_unicode(name)} for name in names],
        "resources": [
            {"name": name, "path": f"{name}.csv", **table_form, "schema": f"{_STANDARD}/{name}-table-schema.json"}
            for name in tables
        ],
    }
