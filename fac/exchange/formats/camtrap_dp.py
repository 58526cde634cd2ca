"""A Camera Trap Data Package, version 1.0.2. One that the images came from is written back whole."""

import csv
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from fac.core.account import Account
from fac.core.cells import as_cell
from fac.core.clips import is_clip
from fac.core.errors import FacError
from fac.core.files import IMAGE_SUFFIXES, staged_folder
from fac.core.fingerprints import is_unchanged
from fac.core.text import abridge, counted
from fac.core.types import PERSON, Item, StrPath
from fac.exchange.folders import link
from fac.exchange.formats.camtrap_descriptor import (
    Json,
    complete_descriptor,
    describe_table,
    list_missing_fields,
    list_translations,
    merge_descriptors,
)
from fac.exchange.formats.camtrap_media import Medium, list_deployments, list_media
from fac.exchange.formats.camtrap_observations import list_observations
from fac.exchange.privacy.gate import Gate, note_withheld
from fac.exchange.privacy.media_cells import redact_cells
from fac.exchange.shared_paths import hide_account
from fac.exchange.survey import Survey, read_survey
from fac.exchange.table import Result, Written
from fac.sources.formats.camtrap_dp import is_sound
from fac.sources.formats.camtrap_observations import excluded_kind, observations_by_medium
from fac.sources.formats.camtrap_package import DESCRIPTOR, files_of, is_remote, is_within
from fac.sources.formats.camtrap_tables import COLUMNS, TIMES, Cells, id_column

Tables = Mapping[str, Sequence[Cells]]


def write_camtrap_dp(
    folder: Path, results: Sequence[Result], survey_file: StrPath | None, gate: Gate, stored: Iterable[Item], copy: bool
) -> Written:
    """The media are linked into it or, with ``copy``, copied. Those that the ``gate`` holds back are only listed.

    ``stored`` are all the images of the store that the ``results`` are from.
    """
    items = [result.item for result in results]
    survey = read_survey(survey_file, items)
    descriptor, differing = merge_descriptors(survey)
    _check_complete(descriptor, survey, items)
    media, written = list_media(results, survey)
    notes = [*written.notes]
    for medium in media:
        medium.cells = redact_cells(medium.cells, with_gps=gate.with_gps)
    deployments, remarks = list_deployments(media, survey, stored)
    used = (row.get("scientificName", "") for row in survey.sources.observations.values())
    translations = list_translations(descriptor, used) | survey.file.scientific_names
    tables = {"deployments": deployments, "media": [medium.cells for medium in media]}
    tables["observations"] = list_observations(media, survey, translations)
    _add_offsets(tables, survey)
    gate = gate.for_translations(results, translations)
    with staged_folder(folder) as staged:
        for name, table in tables.items():
            _write(staged / f"{name}.csv", COLUMNS[name].split(), table)
        notes += remarks + _place_media(media, tables, gate, staged, folder, copy=copy)
        others = _copy_resources(survey, staged, notes)
        others += _write_own_columns(tables, staged, notes)
        content = msgspec.json.encode(complete_descriptor(descriptor, tables, others, survey))
        (staged / DESCRIPTOR).write_bytes(msgspec.json.format(content))
    if differing:
        notes.append(f"the packages differ in their {', '.join(differing)}; this one has those of the last")
    if renamed := survey.sources.renamed:
        notes.append(f"{counted(renamed, 'row')} of the packages had the id of another, and got a suffix such as ~2")
    return Written(written.results, notes)


def _check_complete(descriptor: Json, survey: Survey, items: Sequence[Item]) -> None:
    if lost := survey.sources.lost:
        raise FacError(f"{lost[0]} is gone, and what it says would be lost; put it back, or run fac relink OLD NEW")
    if not any(survey.find_site(item) and item.time for item in items):
        raise FacError("a Camtrap DP needs each image's site and time; extract with --layout site, or a manifest")
    lacking = list_missing_fields(descriptor)
    times = [item.time for item in items]
    times += [edge for one in survey.deployments.values() for edge in (one.start, one.end)]
    if survey.zone is None and any(time and not time.tzinfo for time in times):
        lacking.append("utc_offset")
    unlocated = {one.site for one in survey.deployments.values() if None in (one.latitude, one.longitude)}
    needed = {*map(survey.find_site, items), *(survey.deployments[key].site for key in survey.sources.deployments)}
    if sites := sorted(site for site in needed if site and (site in unlocated or site not in survey.by_site)):
        lacking.append(f"deployments with the latitude and longitude of {abridge(sites, 5)}")
    if lacking:
        raise _missing_error(lacking)


def _missing_error(lacking: Sequence[str]) -> FacError:
    return FacError(f"a Camtrap DP needs {'; '.join(lacking)}. Give them in a TOML file, with --survey")


def _add_offsets(tables: Tables, survey: Survey) -> None:
    for row in (row for table in tables.values() for row in table):
        for column in row.keys() & TIMES:
            if not (time := datetime.fromisoformat(row[column])).tzinfo:
                if survey.zone is None:
                    raise _missing_error(["utc_offset"])
                row[column] = survey.with_zone(time).isoformat()


def _write(path: Path, header: Sequence[str], rows: Iterable[Cells]) -> None:
    account = Account()
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = ([as_cell(hide_account(row.get(name, ""), account)) for name in header] for row in rows)
        csv.writer(file).writerows([list(map(as_cell, header)), *lines])


def _place_media(
    media: Sequence[Medium], tables: Tables, gate: Gate, staged: Path, folder: Path, *, copy: bool
) -> list[str]:
    """A picture that the store does not have is only listed, since nothing is known of what it shows."""
    observations, account = observations_by_medium(tables["media"], tables["observations"]), Account()
    withheld, missing = [], 0
    for medium in (medium for medium in media if not is_remote(medium.cells["filePath"])):
        parts = [result.item for result in medium.results if is_unchanged(result.item)]
        if is_sound(medium.cells) and medium.file and medium.file.is_file():
            parts = [Item(medium.file.name, str(medium.file))]
        if not parts:
            missing += 1
            continue
        photo, place = Path(parts[0].path), medium.cells["filePath"]
        (staged / place).parent.mkdir(parents=True, exist_ok=True)
        is_person = not gate.with_people and PERSON in map(excluded_kind, observations[medium.cells["mediaID"]])
        if is_person or not gate.may_publish(*parts):
            withheld.append(parts[0].path)
        elif (
            not copy and (target := _find_link_target(photo, folder / place, account)) and not gate.find_patches(photo)
        ):
            link(target, staged / place)
        else:  # Zipping a package either keeps a link's path, or follows it to the original with its GPS tags.
            gate.copy(photo, staged / place)
    note = f"the package lists {counted(missing, 'file')} that it does not hold"
    return note_withheld(withheld) + [f"{note}, being moved, changed or not in the store"] * bool(missing)


def _find_link_target(photo: Path, place: Path, account: Account) -> Path | None:
    """There is none if the way to the photo would name the account, or lead to another drive."""
    try:
        target = Path(os.path.relpath(photo, place.parent.resolve()))
    except ValueError:
        return None
    return None if account.is_named_in(str(target.parent)) else target


def _copy_resources(survey: Survey, staged: Path, notes: list[str]) -> list[Json]:
    """Copy the source packages' further tables, with their files. Of several under one name, the last counts."""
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
    """A file must lie within the package, and must not be a picture, which would not have passed the gate."""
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
            resources.append(describe_table(name) | {"schema": {"fields": fields}})
            notes.append(f"the standard has no place for {', '.join(columns)}, so see {name}.csv")
    return resources
