"""Which species was photographed where and when, and which of those sightings can be counted.

They come from `fac`'s categories, and from what people wrote in a package.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import PurePath
from typing import Literal, NamedTuple

from fac.core.text import counted
from fac.core.times import EARLIEST_YEAR, as_instants, without_zone
from fac.core.types import PERSON, VEHICLE, Item, Skipped, is_empty_name
from fac.exchange.survey import Deployment, Survey
from fac.exchange.table import EXCLUDED, Result
from fac.sources.formats.camtrap_dp import IDENTIFIED, SEPARATOR, is_sound
from fac.sources.formats.camtrap_observations import (
    excluded_kind,
    human_labels,
    is_by_a_person,
    name_of,
    observations_by_medium,
)
from fac.sources.formats.camtrap_package import is_remote
from fac.sources.formats.camtrap_tables import Cells
from fac.sources.formats.megadetector import DETECTOR_BOX

Basis = Literal["checked", "unreviewed", "doubtful"]
BASES: tuple[Basis, ...] = ("checked", "unreviewed", "doubtful")  # the best first
ANY_SPECIES = ""  # the name for a frame that is not classified, and so may show any species

# Round numbers. A frame within the first of its deployment was taken while the camera was handled.
_SET_UP, _SEASON = timedelta(days=1), timedelta(days=60)

_NOTES = {
    "timeless": "without a time gave no record",
    "outside": "taken outside the deployments gave no record",
    "siteless": "without a site counted as from one; extract with --layout site, or a site column",
    "copy": "gave no record, being a copy of one at another site or time",
    "issues": "came from deployments with timestampIssues, and may have the wrong time",
}


@dataclass(frozen=True, slots=True)
class Sighting:
    site: str
    name: str
    time: datetime | None
    basis: Basis
    file: str  # the same for the boxes of a frame and the frames of a clip; empty for an event without media
    content: str = ""  # the same for copies
    deployment: Deployment | None = None  # if it is known by id
    row: int | None = None  # its place among the results


def choose_basis(sightings: Iterable[Sighting]) -> Basis:
    return min((sighting.basis for sighting in sightings), key=BASES.index)


def list_image_sightings(results: Sequence[Result], survey: Survey) -> Iterator[Sighting]:
    """A guess is not counted where people have named what is in the frame.

    Nor is a guess at a whole frame in which a detector or a package has since found only a person or a vehicle.
    """
    excluded = [result.item for result in results if result.item.excluded_as in (PERSON, VEHICLE)]
    without_animal = {mark for item in excluded for mark in (item.hash, (item.path, item.stamp))}
    for row, result in enumerate(results):
        item, columns = result.item, result.item.columns
        has_box = item.box or DETECTOR_BOX in columns
        is_ruled_out = not (has_box or without_animal.isdisjoint([item.hash, (item.path, item.stamp)]))
        identified = columns.get(IDENTIFIED, "") if "mediaID" in columns else ""
        names: dict[str, Basis] = dict.fromkeys(identified.split(SEPARATOR) if identified else (), "checked")
        if result.status not in ("junk", EXCLUDED):
            if result.is_checked:
                names[result.name] = "checked"
            elif not (names or is_ruled_out):
                names[result.name] = "unreviewed" if result.status == "confident" else "doubtful"
        for name, basis in names.items():
            if name not in (PERSON, VEHICLE) or name != identified:  # which is what a later package saw in the frame
                yield make_sighting(item, survey, name, basis, row)


def make_sighting(
    item: Item, survey: Survey, name: str = ANY_SPECIES, basis: Basis = "doubtful", row: int | None = None
) -> Sighting:
    """The defaults are for an image that has not been sorted yet."""
    site, deployment = survey.find_site(item), survey.find_deployment(item)
    return Sighting(site, name, item.time, basis, item.path or item.id, item.hash, deployment, row)


def list_package_sightings(survey: Survey, items: Sequence[Item], skipped: Sequence[Skipped]) -> Iterator[Sighting]:
    """Yield what the packages say of media that the store could not read, and of events that no medium stands for."""
    sources = survey.sources
    held = {medium["mediaID"] for medium in map(sources.find_medium, items) if medium}
    observations = observations_by_medium(list(sources.media.values()), list(sources.observations.values()))
    skipped_paths: dict[str, list[str]] = defaultdict(list)  # by the file's name
    for entry in skipped:
        skipped_paths[PurePath(entry.path).name].append(PurePath(entry.path).as_posix())
    for key, medium in sources.media.items():
        if key in held:
            continue
        path = PurePath(medium["filePath"])
        is_skipped = any(each.endswith(path.as_posix()) for each in skipped_paths[path.name])
        if is_remote(medium["filePath"]) or is_sound(medium) or is_skipped:  # any other has been erased from the store
            for name, basis in _list_names(observations[key], is_sound=is_sound(medium)):
                yield _read_sighting(survey, medium, "timestamp", name, basis, f"mediaID {key}")
    for event in _find_events_without_media(survey, observations):
        yield _read_sighting(survey, event, "eventStart", name_of(event), "checked", "")


def _list_names(observations: Sequence[Cells], *, is_sound: bool) -> list[tuple[str, Basis]]:
    if any(map(is_by_a_person, observations)):
        return [(name, "checked") for name in sorted(human_labels(observations))]
    names = {name_of(row) for row in observations if not excluded_kind(row)} if observations else {ANY_SPECIES}
    return [(name, "doubtful") for name in sorted(names) if name != ANY_SPECIES or not is_sound]


def _find_events_without_media(survey: Survey, observations: dict[str, list[Cells]]) -> Iterator[Cells]:
    """Yield the events in which a person saw an animal that none of its media is said to show."""
    events = [row for row in survey.sources.observations.values() if "mediaID" not in row and human_labels([row])]
    shown = {
        event["observationID"]
        for medium, during in observations_by_medium(list(survey.sources.media.values()), events).items()
        for event in during
        if name_of(event) in human_labels(observations[medium])
    }
    return (row for row in events if row["observationID"] not in shown and row["deploymentID"] in survey.sources.sites)


def _read_sighting(survey: Survey, row: Cells, column: str, name: str, basis: Basis, file: str) -> Sighting:
    deployment = survey.deployments[row["deploymentID"]]
    time = datetime.fromisoformat(row[column]) if column in row else None
    return Sighting(deployment.site, name, time, basis, file, deployment=deployment)


def select_animals(sightings: Iterable[Sighting], ignored: Collection[str] = ()) -> list[Sighting]:
    """Drop the sightings of empty frames, and those with an ``ignored`` name."""
    return [one for one in sightings if one.name not in ignored and not is_empty_name(one.name)]


class Dated(NamedTuple):
    instant: datetime  # by which those of one site are ordered
    time: datetime
    sighting: Sighting


@dataclass(frozen=True)
class Screened:
    counted: dict[tuple[str, str], list[Dated]]  # by site and name, in the order of their times
    unsure: list[Sighting]  # too unsure to count, but no absence either. A time that cannot be trusted is None.
    notes: list[str]


def screen_sightings(sightings: Sequence[Sighting], survey: Survey) -> Screened:
    """Count those with a time within a deployment, and of a photo's copies only one."""
    originals, copies = _drop_copies(sightings)
    unsure, tally = list(copies), Counter(["copy"] * len(copies))
    within: dict[str, list[tuple[datetime, Sighting]]] = defaultdict(list)
    outside: dict[str, list[tuple[datetime, Sighting]]] = defaultdict(list)
    for one in originals:
        deployments = survey.by_site.get(one.site, [])
        has_issues = one.deployment is not None and survey.has_time_issues(one.deployment)
        if has_issues or not one.time or one.name == ANY_SPECIES:
            unsure.append(replace(one, time=None) if has_issues else one)
        if one.name == ANY_SPECIES:
            continue
        if not one.time:
            tally["timeless"] += 1
        elif deployments and not survey.active_at(deployments, one.time):
            tally["outside"] += 1
            outside[one.site].append((one.time, one))
        else:
            tally["siteless"] += not one.site
            tally["issues"] += has_issues
            within[one.site].append((one.time, one))
    unsure += (replace(one, time=None) for frames in outside.values() for one in _find_clock_errors(frames, survey))

    found: dict[tuple[str, str], list[Dated]] = defaultdict(list)
    for frames in within.values():
        for instant, (time, one) in zip(
            as_instants([survey.with_zone(time) for time, _ in frames]), frames, strict=True
        ):
            found[one.site, one.name].append(Dated(instant, time, one))
    ordered = {key: sorted(found[key], key=lambda dated: dated.instant) for key in sorted(found)}
    notes = [f"{counted(tally[kind], 'image')} {words}" for kind, words in _NOTES.items() if tally[kind]]
    return Screened(ordered, unsure, notes)


def _drop_copies(sightings: Iterable[Sighting]) -> tuple[list[Sighting], list[Sighting]]:
    """The copy that was listed last, of those with a site and a time, stands for all.

    Also return the copies that claim another site or time.
    """
    alike: dict[object, list[Sighting]] = defaultdict(list)
    for number, one in enumerate(sightings):
        alike[(one.content, one.name) if one.content else number].append(one)
    originals, elsewhere = [], []
    for copies in alike.values():
        kept = min(reversed(copies), key=lambda one: (not one.time, not one.site))
        originals.append(replace(kept, basis=choose_basis(copies)) if len(copies) > 1 else kept)
        elsewhere += [one for one in copies if one.site not in ("", kept.site) or _is_at_another_time(one, kept)]
    return originals, elsewhere


def _is_at_another_time(copy: Sighting, original: Sighting) -> bool:
    if not (copy.site and copy.time and original.time):
        return False
    return len(set(as_instants([copy.time, original.time]))) > 1


def _find_clock_errors(frames: Sequence[tuple[datetime, Sighting]], survey: Survey) -> list[Sighting]:
    """Among one site's frames outside its deployments, find those that were probably taken within them."""
    clocks = sorted(without_zone(time) for time, _ in frames)
    # A clock that is reset starts on 1 January. An earlier season's frames may start then too, but seldom do.
    starts = [clocks[0], *(now for before, now in pairwise(clocks) if now - before > _SEASON)]
    reset_years = {start.year for start in starts if start.year <= EARLIEST_YEAR or start.month == 1}

    def is_wrong(time: datetime, own: Deployment | None) -> bool:
        if own and survey.is_as_packaged(own):
            return survey.time_outside(own, time) > _SET_UP
        away = min(survey.time_outside(each, time) for each in survey.by_site[frames[0][1].site])
        return away > _SEASON and (time.year in reset_years or without_zone(time) > datetime.now())

    return [one for time, one in frames if is_wrong(time, one.deployment)]
