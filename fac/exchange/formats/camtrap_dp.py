"""A Camera Trap Data Package, version 1.0.2. One that the images came from is written back whole."""

import csv
import shutil
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from fac.core.cells import as_cell
from fac.core.clips import is_clip
from fac.core.errors import FacError
from fac.core.files import staged_folder
from fac.core.fingerprints import is_unchanged
from fac.core.images import IMAGE_SUFFIXES
from fac.core.text import counted
from fac.core.types import PERSON, Item
from fac.exchange.formats.camtrap_descriptor import (
    Json,
    completed,
    described,
    lacking_fields,
    scientific_names,
    table_resource,
)
from fac.exchange.formats.camtrap_media import Medium, list_deployments, list_media
from fac.exchange.formats.camtrap_observations import ObservationTable
from fac.exchange.privacy.gate import Gate, withheld_notes
from fac.exchange.privacy.media_cells import publishable_cells
from fac.exchange.survey import Survey
from fac.exchange.table import Row
from fac.sources.formats.camtrap_dp import is_sound
from fac.sources.formats.camtrap_observations import by_medium, kind_apart
from fac.sources.formats.camtrap_package import DESCRIPTOR, files_of, is_remote, is_within
from fac.sources.formats.camtrap_tables import COLUMNS, TIMES, Cells, id_column

Tables = Mapping[str, Sequence[Cells]]


def write_camtrap_dp(
    folder: Path,
    items: Sequence[Item],
    rows: Sequence[Row],
    survey: Survey,
    gate: Gate,
    stored: Iterable[Item],
    *,
    copy: bool,
) -> list[str]:
    """The media are linked into it or, with ``copy``, copied. Those that the ``gate`` holds back are only listed.

    ``stored`` are all the images of the store that the ``items`` are from.
    """
    descriptor, differing = described(survey)
    _check_complete(descriptor, survey, items)
    media, notes = list_media(list(zip(items, rows, strict=True)), survey)
    for medium in media:
        medium.cells = publishable_cells(medium.cells, with_gps=gate.with_gps)
    deployments, remarks = list_deployments(media, survey, stored)
    used = (row.get("scientificName", "") for row in survey.sources.observations.values())
    translations = scientific_names(descriptor, used) | survey.given.scientific_names
    tables = {"deployments": deployments, "media": [medium.cells for medium in media]}
    tables["observations"] = _observations(media, survey, translations)
    _add_offsets(tables, survey)
    with staged_folder(folder) as staged:
        for name, table in tables.items():
            _write(staged / f"{name}.csv", COLUMNS[name].split(), table)
        gate = gate.for_translations(items, rows, translations)
        notes += remarks + _place_media(media, tables, gate, staged, folder, copy=copy)
        others = _copy_resources(survey, staged, notes)
        others += _write_own_columns(tables, staged, notes)
        content = msgspec.json.encode(completed(descriptor, tables, others, survey))
        (staged / DESCRIPTOR).write_bytes(msgspec.json.format(content))
    if differing:
        notes.append(f"the packages differ in their {', '.join(differing)}; this one has those of the last")
    if renamed := survey.sources.renamed:
        notes.append(
            f"{counted(renamed, 'row')} of the packages had the id of another, and got ~2 or the like after it"
        )
    return notes


def _check_complete(descriptor: Json, survey: Survey, items: Sequence[Item]) -> None:
    if lost := survey.sources.lost:
        raise FacError(f"{lost[0]} is gone, and what it says would be lost; put it back, or run fac relink OLD NEW")
    if not any(survey.site_of(item) and item.time for item in items):
        raise FacError("a Camtrap DP needs each image's site and time; extract with --layout site, or a manifest")
    lacking = lacking_fields(descriptor)
    times = [item.time for item in items] + [
        edge for one in survey.deployments.values() for edge in (one.start, one.end)
    ]
    if survey.zone is None and any(time and not time.tzinfo for time in times):
        lacking.append("utc_offset")
    placed = {site for site, ones in survey.by_site.items() if all(None not in (o.latitude, o.longitude) for o in ones)}
    needed = {*map(survey.site_of, items), *(survey.deployments[key].site for key in survey.sources.deployments)}
    if sites := sorted(needed - placed - {""}):
        lacking.append(f"deployments with the latitude and longitude of {', '.join(sites[:5])}{'…' * (len(sites) > 5)}")
    if lacking:
        raise _needs(lacking)


def _needs(lacking: Sequence[str]) -> FacError:
    return FacError(f"a Camtrap DP needs {'; '.join(lacking)}. Give them in a TOML file, with --survey")


def _observations(media: Sequence[Medium], survey: Survey, translations: Mapping[str, str]) -> list[Cells]:
    observations = ObservationTable(
        [each.cells for each in media], [*survey.sources.observations.values()], translations
    )
    for medium in media:
        observations.take(medium.cells, medium.parts)
    rows, times = observations.finished(), {each.cells["mediaID"]: each.cells["timestamp"] for each in media}
    for row in rows:
        place = f"the Camtrap DP's observation {row['observationID']!r}"
        for column, known in [("deploymentID", survey.deployments.keys()), ("mediaID", times.keys())]:
            if column in row and row[column] not in known:
                raise FacError(f"{place} has the {column} {row[column]!r}, which it does not list; add or correct it")
        row.setdefault("observationLevel", "media" if "mediaID" in row else "event")
        for column in ("eventStart", "eventEnd"):
            if not row.setdefault(column, times.get(row.get("mediaID", ""), "")):
                raise FacError(f"{place} has no {column}, which the standard requires; fill it in")
    return rows


def _add_offsets(tables: Tables, survey: Survey) -> None:
    for row in (row for table in tables.values() for row in table):
        for column in row.keys() & TIMES:
            if not (time := datetime.fromisoformat(row[column])).tzinfo:
                if survey.zone is None:
                    raise _needs(["utc_offset"])
                row[column] = survey.zoned(time).isoformat()


def _write(path: Path, header: Sequence[str], rows: Iterable[Cells]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = ([as_cell(row.get(name, "")) for name in header] for row in rows)
        csv.writer(file).writerows([list(map(as_cell, header)), *lines])


def _place_media(
    media: Sequence[Medium], tables: Tables, gate: Gate, staged: Path, folder: Path, *, copy: bool
) -> list[str]:
    """A picture that the store does not have is only listed, since nothing is known of what it shows."""
    said = by_medium(tables["media"], tables["observations"])
    withheld, missing = [], 0
    for medium in (medium for medium in media if not is_remote(medium.cells["filePath"])):
        parts = [item for item, _ in medium.parts if is_unchanged(item)]
        if is_sound(medium.cells) and medium.file and medium.file.is_file():
            parts = [Item(medium.file.name, str(medium.file))]
        if not parts:
            missing += 1
            continue
        place = medium.cells["filePath"]
        (staged / place).parent.mkdir(parents=True, exist_ok=True)
        is_held = not gate.with_people and PERSON in map(kind_apart, said[medium.cells["mediaID"]])
        if is_held or not gate.add_to_package(parts, staged / place, folder / place, copy=copy):
            withheld.append(parts[0].path)
    note = (
        f"the package lists {counted(missing, 'file')} that it does not hold, being moved, changed or not in the store"
    )
    return withheld_notes(withheld) + [note] * bool(missing)


def _copy_resources(survey: Survey, staged: Path, notes: list[str]) -> list[Json]:
    """The source packages' further tables, with their files. Of several under one name, the last counts."""
    copied: dict[str, Json] = {}
    for package in reversed(survey.sources.packages):
        for resource in (each for each in package.descriptor["resources"] if each["name"] not in COLUMNS):
            places = [*files_of(resource), *(resource.get(part) for part in ("schema", "dialect"))]
            files = {each: package.folder / each for each in places if isinstance(each, str) and not is_remote(each)}
            if copied.get(resource["name"]) == resource and not files:
                continue
            if resource["name"] in copied or not all(_may_copy(each, package.folder, staged) for each in files):
                notes.append(f"left out: the resource {resource['name']!r} of {package.source}; add it by hand")
                continue
            for place, file in files.items():
                (staged / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, staged / place)
            copied[resource["name"]] = resource
    return list(copied.values())


def _may_copy(place: str, folder: Path, staged: Path) -> bool:
    """Only from within the package, and no picture, which would not have passed the gate."""
    file = (folder / place).resolve()
    is_picture = file.suffix.lower() in IMAGE_SUFFIXES or is_clip(file.name)
    is_inside = is_within(place) and file.is_relative_to(folder.resolve())
    return is_inside and file.is_file() and not is_picture and not (staged / place).exists()


def _write_own_columns(tables: Tables, staged: Path, notes: list[str]) -> list[Json]:
    """The standard allows no further columns, so they go into a table of their own, by the rows' ids."""
    resources = []
    for table, rows in tables.items():
        standard = set(COLUMNS[table].split())
        if columns := list(dict.fromkeys(name for row in rows for name in row if name not in standard)):
            name, header = f"{table}-extra", [id_column(table), *columns]
            while (staged / f"{name}.csv").exists():
                name += "-extra"
            _write(staged / f"{name}.csv", header, rows)
            fields = [{"name": as_cell(column), "type": "string"} for column in header]
            resources.append(table_resource(name) | {"schema": {"fields": fields}})
            notes.append(f"the standard has no place for {', '.join(columns)}, so see {name}.csv")
    return resources
