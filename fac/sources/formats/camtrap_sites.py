"""Which of a Camtrap DP's deployments stood at one place, and what that site is called."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from fac.core.text import as_name
from fac.sources.formats.camtrap_tables import Cells

_SAME_PLACE = 0.01  # degrees, or about a kilometre: more than a GPS is ever out by. A round number.


def name_sites(packages: Sequence[Sequence[Cells]]) -> list[list[str]]:
    """Return the site of each package's deployments. Places that share a name are told apart by an id after it.

    Within a package, a ``locationID`` is one place. Otherwise an id or a name holds only near its coordinates.
    """
    places: list[list[Cells]] = []
    namesakes: dict[str, list[int]] = defaultdict(list)
    numbers: list[list[int]] = []
    for deployments in packages:
        by_id: dict[str, int] = {}
        numbers.append([])
        for row in deployments:
            number = by_id.get(row.get("locationID", ""))
            if number is None:
                alike = [*namesakes[_identify_place(row)], *namesakes[_name_place(row)]]
                number = next((each for each in alike if _may_be_at(row, places[each])), len(places))
            if number == len(places):
                places.append([])
            places[number].append(row)
            for key in {_identify_place(row), _name_place(row)}:
                namesakes[key] += [] if number in namesakes[key] else [number]
            if "locationID" in row:
                by_id[row["locationID"]] = number
            numbers[-1].append(number)
    names = _name_distinctly(places)
    return [[names[number] for number in of_package] for of_package in numbers]


def _identify_place(row: Cells) -> str:
    return as_name(row.get("locationID") or _name_place(row))


def _name_place(row: Cells) -> str:
    return as_name(row.get("locationName") or row.get("locationID") or row["deploymentID"])


def _may_be_at(row: Cells, place: Sequence[Cells]) -> bool:
    ids = {each["locationID"] for each in place if "locationID" in each}
    if "locationID" in row and ids:
        is_namesake = row["locationID"] in ids
    else:
        is_namesake = any(_name_place(each) == _name_place(row) for each in place)
    return is_namesake and not _degrees_between(row, place[0]) > _SAME_PLACE


def _degrees_between(one: Cells, other: Cells) -> float:
    """Return the distance in degrees of latitude, which is NaN where either has no coordinates."""
    (north, east), (other_north, other_east) = (
        [float(row.get(name, "nan")) for name in ("latitude", "longitude")] for row in (one, other)
    )
    return math.hypot(north - other_north, (east - other_east) * math.cos(math.radians(north % 360)))


def _name_distinctly(places: Sequence[Sequence[Cells]]) -> list[str]:
    names = [_name_place(next((row for row in place if "locationName" in row), place[0])) for place in places]
    counts, taken = Counter(names), Counter[str]()
    distinct = []
    for name, (first, *_) in zip(names, places, strict=True):
        if counts[name] > 1:
            name = f"{name} ({first.get('locationID', first['deploymentID'])})"
        taken[name] += 1
        distinct.append(name if taken[name] == 1 else f"{name} {taken[name]}")
    return distinct
