"""Which species was photographed where and when, by `fac`'s categories and by what people wrote in a package."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Literal

from fac.core.types import Item, Skipped, is_empty_name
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

Basis = Literal["checked", "unreviewed", "doubtful"]
BASES: tuple[Basis, ...] = ("checked", "unreviewed", "doubtful")  # the best first
ANY_SPECIES = ""  # the name for a frame that is not classified, and so may show any species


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


def best_basis(sightings: Iterable[Sighting]) -> Basis:
    return min((sighting.basis for sighting in sightings), key=BASES.index)


def sight_results(results: Sequence[Result], survey: Survey) -> Iterator[Sighting]:
    """A guess is not counted where people have named what is in the frame."""
    for row, result in enumerate(results):
        columns = result.item.columns
        identified = columns.get(IDENTIFIED, "") if "mediaID" in columns else ""
        names: dict[str, Basis] = dict.fromkeys(identified.split(SEPARATOR) if identified else (), "checked")
        if result.status not in ("junk", EXCLUDED):
            if result.is_checked:
                names[result.name] = "checked"
            elif not names:
                names[result.name] = "unreviewed" if result.status == "confident" else "doubtful"
        for name, basis in names.items():
            yield sight_image(result.item, survey, name, basis, row)


def sight_image(
    item: Item, survey: Survey, name: str = ANY_SPECIES, basis: Basis = "doubtful", row: int | None = None
) -> Sighting:
    """The defaults are for an image that has not been sorted yet."""
    site, deployment = survey.find_site(item), survey.find_deployment(item)
    return Sighting(site, name, item.time, basis, item.path or item.id, item.hash, deployment, row)


def sight_packages(survey: Survey, items: Sequence[Item], skipped: Sequence[Skipped]) -> Iterator[Sighting]:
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
                yield _sight_row(survey, medium, "timestamp", name, basis, f"mediaID {key}")
    for event in _find_events_without_media(survey, observations):
        yield _sight_row(survey, event, "eventStart", name_of(event), "checked", "")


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


def _sight_row(survey: Survey, row: Cells, column: str, name: str, basis: Basis, file: str) -> Sighting:
    deployment = survey.deployments[row["deploymentID"]]
    time = datetime.fromisoformat(row[column]) if column in row else None
    return Sighting(deployment.site, name, time, basis, file, deployment=deployment)


def select_animals(sightings: Iterable[Sighting], ignored: Collection[str] = ()) -> list[Sighting]:
    """Drop the sightings of empty frames, and those with an ``ignored`` name."""
    return [one for one in sightings if one.name not in ignored and not is_empty_name(one.name)]
