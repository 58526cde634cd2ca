"""What a Camtrap DP's observations say, and which media each is of."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from fac.core.people import is_person_name
from fac.core.text import as_name
from fac.core.times import as_instants
from fac.core.types import EMPTY, PERSON, VEHICLE
from fac.sources.boxes import format_box
from fac.sources.formats.camtrap_tables import BOX, Cells

_EXCLUDED_KINDS = {"human": PERSON, "vehicle": VEHICLE}


def is_by_a_person(observation: Cells) -> bool:
    """Whether a person has made the observation. An unclassified one only holds a place."""
    return observation.get("classificationMethod") != "machine" and observation["observationType"] != "unclassified"


def excluded_kind(observation: Cells) -> str:
    """Return `PERSON` or `VEHICLE` for an observation of one, and otherwise the empty string."""
    is_human = is_person_name(observation.get("scientificName", ""))
    return PERSON if is_human else _EXCLUDED_KINDS.get(observation["observationType"], "")


def name_of(observation: Cells) -> str:
    """Return the animal's name, or `EMPTY` for a blank. Other observations have no name."""
    if excluded_kind(observation):
        return ""
    return EMPTY if observation["observationType"] == "blank" else as_name(observation.get("scientificName", ""))


def human_labels(observations: Iterable[Cells]) -> set[str]:
    return {name_of(row) for row in observations if is_by_a_person(row)} - {""}


def box_of(observation: Cells) -> str:
    """Return the observation's box as an `Item` has it."""
    has_box = all(side in observation for side in BOX)
    return format_box(float(observation[side]) for side in BOX) if has_box else ""


def observations_by_medium(media: Sequence[Cells], observations: Sequence[Cells]) -> dict[str, list[Cells]]:
    """Return the observations that hold for each medium, by its id.

    Its own go before those of its event, but a person's word on the event is not undone by a machine's on the medium.
    """
    found: dict[str, list[Cells]] = {medium["mediaID"]: [] for medium in media}
    for row in observations:
        found.get(row.get("mediaID", ""), []).append(row)
    for medium, events in _match_events(media, observations).items():
        if not found[medium]:
            found[medium] = events
        elif not any(map(is_by_a_person, found[medium])):
            found[medium] += filter(is_by_a_person, events)
    return found


def in_events_of_people(media: Sequence[Cells], observations: Sequence[Cells]) -> set[str]:
    """Return the ids of the media in events with a person, even those whose own observation is only of the dog."""
    return set(_match_events(media, [row for row in observations if excluded_kind(row) == PERSON]))


def _match_events(media: Sequence[Cells], observations: Sequence[Cells]) -> dict[str, list[Cells]]:
    """Return the event-level observations that span each medium, by its id."""
    timed: dict[str, tuple[list[Cells], list[Cells]]] = defaultdict(lambda: ([], []))
    for medium in media:
        if "timestamp" in medium:
            timed[medium["deploymentID"]][0].append(medium)
    for row in observations:
        if "mediaID" not in row and "eventStart" in row and "eventEnd" in row:
            timed[row["deploymentID"]][1].append(row)
    found: dict[str, list[Cells]] = defaultdict(list)
    for its_media, events in timed.values():
        texts = [row["timestamp"] for row in its_media]
        texts += [row[edge] for row in events for edge in ("eventStart", "eventEnd")]
        times = as_instants(list(map(datetime.fromisoformat, texts)))
        order = sorted(range(len(its_media)), key=times.__getitem__)
        edges = times[len(its_media) :]
        for event, start, end in zip(events, edges[::2], edges[1::2], strict=True):
            first = bisect_left(order, start, key=times.__getitem__)
            last = bisect_right(order, end, key=times.__getitem__)
            for position in order[first:last]:
                found[its_media[position]["mediaID"]].append(event)
    return found
