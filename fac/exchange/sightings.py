"""Which species was photographed where and when, by `fac`'s categories and by what people wrote in a package."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePath
from typing import Literal

from fac.core.types import Item, Skipped, is_empty_name
from fac.exchange.survey import Survey
from fac.exchange.survey_file import Deployment
from fac.exchange.table import APART, BY_A_PERSON, Row
from fac.sources.formats.camtrap_dp import IDENTIFIED, SEPARATOR, is_sound
from fac.sources.formats.camtrap_observations import by_medium, is_by_a_person, kind_apart, name_of, peoples_names
from fac.sources.formats.camtrap_package import is_remote
from fac.sources.formats.camtrap_tables import Cells

Basis = Literal["checked", "unreviewed", "doubtful"]
BASES: tuple[Basis, ...] = ("checked", "unreviewed", "doubtful")  # the best first
ANYTHING = ""  # the name for a frame that nobody and nothing has looked at


@dataclass(frozen=True, slots=True)
class Sighting:
    site: str
    name: str
    time: datetime | None
    basis: Basis
    file: str  # the same for the boxes of a frame and the frames of a clip; empty for an event without media
    content: str = ""  # the same for copies
    deployment: Deployment | None = None  # if it is known by id
    row: int | None = None


def best_basis(sightings: Iterable[Sighting]) -> Basis:
    return min((sighting.basis for sighting in sightings), key=BASES.index)


def of_rows(items: Sequence[Item], rows: Sequence[Row], survey: Survey) -> Iterator[Sighting]:
    """A guess is not counted where people have named what is in the frame."""
    for number, (item, row) in enumerate(zip(items, rows, strict=True)):
        identified = item.columns.get(IDENTIFIED, "") if "mediaID" in item.columns else ""
        names: dict[str, Basis] = dict.fromkeys(identified.split(SEPARATOR) if identified else (), "checked")
        if row.status not in ("junk", APART):
            if row.status in BY_A_PERSON:
                names[row.name] = "checked"
            elif not names:
                names[row.name] = "unreviewed" if row.status == "confident" else "doubtful"
        for name, basis in names.items():
            yield replace(of_unsorted(item, survey), name=name, basis=basis, row=number)


def of_unsorted(item: Item, survey: Survey) -> Sighting:
    deployment = survey.own_deployment(item)
    site = deployment.site if deployment else survey.site_named(item.site)
    return Sighting(site, ANYTHING, item.time, "doubtful", item.path or item.id, item.hash, deployment)


def of_packages(survey: Survey, items: Sequence[Item], skipped: Sequence[Skipped]) -> Iterator[Sighting]:
    """What the packages say of media that the store could not read, and of events that no medium stands for."""
    sources = survey.sources
    held = {medium["mediaID"] for medium in map(sources.medium_of, items) if medium}
    observations = by_medium(list(sources.media.values()), list(sources.observations.values()))
    is_skipped = _among(skipped)
    for key, medium in sources.media.items():
        # Any other that the store lacks has been erased from it.
        if key not in held and (is_remote(medium["filePath"]) or is_sound(medium) or is_skipped(medium["filePath"])):
            for name, basis in _names(observations[key], is_sound=is_sound(medium)):
                yield _of_package(survey, medium, "timestamp", name, basis, f"mediaID {key}")
    for event in _events_without_media(survey, observations):
        yield _of_package(survey, event, "eventStart", name_of(event), "checked", "")


def _among(skipped: Sequence[Skipped]) -> Callable[[str], bool]:
    """Whether a package's path is that of one of these files, wherever its paths start."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for entry in skipped:
        by_name[PurePath(entry.path).name].append(PurePath(entry.path).as_posix())
    return lambda path: any(each.endswith(PurePath(path).as_posix()) for each in by_name[PurePath(path).name])


def _names(observations: Sequence[Cells], *, is_sound: bool) -> list[tuple[str, Basis]]:
    if any(map(is_by_a_person, observations)):
        return [(name, "checked") for name in sorted(peoples_names(observations))]
    names = {name_of(row) for row in observations if not kind_apart(row)} if observations else {ANYTHING}
    return [(name, "doubtful") for name in sorted(names) if name != ANYTHING or not is_sound]


def _events_without_media(survey: Survey, observations: dict[str, list[Cells]]) -> Iterator[Cells]:
    """Those in which a person saw an animal that none of its media is said to show."""
    events = [row for row in survey.sources.observations.values() if "mediaID" not in row and peoples_names([row])]
    shown = {
        event["observationID"]
        for medium, during in by_medium(list(survey.sources.media.values()), events).items()
        for event in during
        if name_of(event) in peoples_names(observations[medium])
    }
    return (row for row in events if row["observationID"] not in shown and row["deploymentID"] in survey.sources.sites)


def _of_package(survey: Survey, row: Cells, column: str, name: str, basis: Basis, file: str) -> Sighting:
    deployment = survey.deployments[row["deploymentID"]]
    time = datetime.fromisoformat(row[column]) if column in row else None
    return Sighting(deployment.site, name, time, basis, file, deployment=deployment)


def of_animals(sightings: Iterable[Sighting], excluded: Collection[str] = ()) -> list[Sighting]:
    return [one for one in sightings if one.name not in excluded and not is_empty_name(one.name)]
