"""Which images may show a person. Any one sign is enough, since a picture that was passed on cannot be recalled."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache

from fac.core.people import is_person_name, is_plain_person_name
from fac.core.times import clock_seconds, is_midnight
from fac.core.types import PERSON, Item
from fac.runs.concluded.assignments import Assignments
from fac.sources.bursts import BURST_GAP, LONGEST_BURST

# The columns in which other tools' tables say what an image shows. Camtrap DP's classificationMethod is not among
# them: there, "human" says who looked.
_CLASS_COLUMN = re.compile(
    r"(manifest|event|objectannotation)?(observationtype|species|genus|taxon|class|category|label|name|prediction|tags?"
    r"|(scientific|common|vernacular|species|taxon|class|category)name)"
)


def find_person_categories(assignments: Assignments) -> set[int]:
    """Find those that have a name for people, or had one until they were renamed or merged."""
    names = [*assignments.former_names.items(), *((name, category) for category, name in assignments.labels.items())]
    return {category for name, category in names if is_person_name(name)}


def is_listed_as_person(item: Item) -> bool:
    """Whether its source calls it a person, whatever category it is in now."""
    if item.excluded_as == PERSON or is_person_name(item.label) or is_person_name(item.truth):
        return True
    if any(is_person_name(cell) for name, cell in item.columns.items() if _is_class_column(name)):
        return True
    return _is_in_folder_of_people(item.id.rpartition("/")[0])


@cache
def _is_class_column(name: str) -> bool:
    return bool(_CLASS_COLUMN.fullmatch(re.sub(r"[\W_]", "", name.lower())))


@cache
def _is_in_folder_of_people(folder: str) -> bool:
    """After session 0, a folder's name is not kept as a label."""
    return is_plain_person_name(folder.rpartition("/")[2])


def find_files_with_people(people: Sequence[Item], items: Sequence[Item]) -> frozenset[str]:
    """Find the paths of the ``people``, of their copies, and of the rest of their bursts among the ``items``."""
    if not people:
        return frozenset()
    people = _with_copies(people, items)
    groups = {_group_key(item) for item in people if item.group}
    grouped = [item for item in items if item.group and _group_key(item) in groups]
    found = _with_copies([*people, *grouped, *_find_burst_frames(people, items)], items)
    return frozenset(item.path for item in found if item.path)


def _with_copies(some: Sequence[Item], items: Iterable[Item]) -> list[Item]:
    """Add the other boxes and frames of their files, and the copies of all those."""
    paths = {item.path for item in some} - {""}
    hashes = {item.hash for item in some} | {item.hash for item in items if item.path in paths}
    return [item for item in items if item.path in paths or item.hash in hashes]


def _group_key(item: Item) -> Hashable:
    return item.source, item.site, item.group


def _camera_key(item: Item) -> str:
    return item.site or item.path.replace("\\", "/").rpartition("/")[0]


def _find_burst_frames(people: Iterable[Item], items: Iterable[Item]) -> Iterator[Item]:
    """Go by the clock, as frames that were excluded or have several boxes are in no group. A bare date is no time."""
    moments = {
        (_camera_key(item), clock_seconds(time)) for item in people if (time := item.time) and not is_midnight(time)
    }
    cameras = {camera for camera, _ in moments}
    frames: dict[str, dict[float, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        if (camera := _camera_key(item)) in cameras and (time := item.time):
            frames[camera][clock_seconds(time)].append(item)
    times = {camera: sorted(by_time) for camera, by_time in frames.items()}
    near = {(camera, other) for camera, moment in moments for other in _find_burst_times(times[camera], moment)}
    for camera, moment in near:
        yield from frames[camera][moment]


def _find_burst_times(times: Sequence[float], moment: float) -> Iterator[float]:
    """Yield those of the ascending ``times`` that lead up to the ``moment``, or follow it, without a pause."""
    for step in (-1, 1):
        place, last = bisect_left(times, moment), moment
        while 0 <= place < len(times):
            time = times[place]
            if abs(time - last) > BURST_GAP.total_seconds() or abs(time - moment) > LONGEST_BURST.total_seconds():
                break
            yield time
            place, last = place + step, time
