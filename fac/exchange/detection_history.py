"""The table that occupancy models start from: whether each species was photographed at each site, in each occasion."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Item
from fac.exchange.effort import Effort
from fac.exchange.screening import Screened
from fac.exchange.sightings import ANYTHING, BASES, Sighting, best_basis
from fac.exchange.survey import Survey
from fac.exchange.table_files import Cell

_MOST_OCCASIONS = 5000  # a round number
_ABSENT, _UNKNOWN, _NO_CAMERA = "absent", "unknown", "no camera"
_VALUES: dict[str, Cell] = {_ABSENT: 0, _UNKNOWN: None, _NO_CAMERA: None, **dict.fromkeys(BASES, 1)}


@dataclass(frozen=True)
class DetectionHistory:
    header: list[str]
    bases: list[list[str]]  # a name, a site, and what each occasion's cell rests on
    notes: list[str]

    @property
    def rows(self) -> list[list[Cell]]:
        """With 1, 0 or None for each occasion."""
        return [[name, site, *map(_VALUES.__getitem__, cells)] for name, site, *cells in self.bases]


class _Occasions:
    """They are numbered from 0, and the first starts with the first camera."""

    def __init__(self, effort: Effort, days: int) -> None:
        self._calendar, self._days = effort.calendar, days
        self._first = min(start for periods in effort.periods.values() for start, _ in periods)
        last = max(end for periods in effort.periods.values() for _, end in periods)
        self.numbers = self.between(self._first, last)
        if len(self.numbers) > _MOST_OCCASIONS:
            raise FacError(
                f"{self._first} to {last} is {len(self.numbers):,} occasions; "
                "check the cameras' clocks, or raise --occasion"
            )

    def first_day(self, number: int) -> date:
        return self._first + timedelta(self._days * number)

    def between(self, start: date, end: date) -> range:
        return range((start - self._first).days // self._days, (end - self._first).days // self._days + 1)

    def at(self, site: str, time: datetime) -> int:
        return (self._calendar.day(site, time) - self._first).days // self._days

    def possible(self, sighting: Sighting) -> range:
        """Those that it may have been in."""
        deployment = sighting.deployment
        start, end = (deployment.start, deployment.end) if deployment else (None, None)
        start, end = sighting.time or start, sighting.time or end
        return range(self.at(sighting.site, start), self.at(sighting.site, end) + 1) if start and end else self.numbers


def detection_history(
    seen: Screened, sessions: Sequence[Sequence[Item]], survey: Survey, days: int
) -> DetectionHistory:
    """A row for each name and site, and a column for each occasion of so many ``days``, named by the first of them."""
    effort = Effort.of(sessions, survey)
    occasions = _Occasions(effort, days)
    detected: dict[tuple[str, str, int], list[Sighting]] = defaultdict(list)
    for (site, name), frames in seen.counted.items():
        for _, time, sighting in frames:
            if not (sighting.deployment and survey.has_time_issues(sighting.deployment)):
                detected[name, site, occasions.at(site, time)].append(sighting)
    unsure: dict[tuple[str, str], set[range]] = defaultdict(set)
    for sighting in seen.unsure:
        unsure[sighting.name, sighting.site].add(occasions.possible(sighting))
    for name, _, number in [key for key in detected if not key[1]]:  # it may be from any site
        for site in effort.periods:
            unsure[name, site].add(range(number, number + 1))
    unmatched, site_notes = _sites_without_photos(sessions, survey)
    for site in unmatched:
        unsure[ANYTHING, site].add(occasions.numbers)

    names = {name for _, name in seen.counted} | {one.name for one in seen.unsure if one.site in effort.periods}
    active = {
        site: {number for period in periods for number in occasions.between(*period)}
        for site, periods in sorted(effort.periods.items())
    }
    bases = []
    for name in sorted(names - {ANYTHING}):
        for site, numbers in active.items():
            cells = dict.fromkeys(numbers, _ABSENT)
            for span in unsure[name, site] | unsure[ANYTHING, site]:
                cells |= dict.fromkeys(numbers.intersection(span), _UNKNOWN)
            cells |= {each: best_basis(found) for each in numbers if (found := detected.get((name, site, each)))}
            bases.append([name, site, *(cells.get(number, _NO_CAMERA) for number in occasions.numbers)])
    header = ["name", "site", *(str(occasions.first_day(number)) for number in occasions.numbers)]
    return DetectionHistory(header, bases, [*_notes(effort.undated, bases), *site_notes])


def _sites_without_photos(sessions: Sequence[Sequence[Item]], survey: Survey) -> tuple[list[str], list[str]]:
    """Those of the survey file whose photos may be there under another name, and a note on all that have none."""
    items = [item for items in sessions for item in items]
    sites = [survey.site_of(item) for item in items]
    empty = sorted(survey.by_site.keys() - set(sites) - set(survey.sources.sites.values()))
    if not empty:
        return [], []
    others = {site for item, site in zip(items, sites, strict=True) if site or item.time} - survey.by_site.keys()
    lacking = f"there is no photo from {counted(len(empty), 'site')} of the survey ({_some(empty)})"
    if not others:
        return [], [f"{lacking}, so nothing counts as seen there; if a card is still to come, add it"]
    unlisted = _some(sorted(site or "no site" for site in others))
    return empty, [f"{lacking}, but some from sites that it lacks ({unlisted}); spell each site in one way"]


def _some(sites: Sequence[str]) -> str:
    return ", ".join(sites[:3]) + ", …" * (len(sites) > 3)


def _notes(undated: Collection[str], bases: Sequence[Sequence[str]]) -> Iterator[str]:
    if undated:
        yield (
            f"{counted(len(undated), 'site')} had no dates, so a camera was taken to work from its first frame of a "
            "session to its last; give the true dates with --survey"
        )
    tally = Counter(cell for _, _, *cells in bases for cell in cells)
    if tally["doubtful"]:
        yield (
            f"the history has {counted(tally['doubtful'], 'detection')} for which there are only doubtful images that "
            "nobody has checked; the table of its basis shows which"
        )
    if tally[_UNKNOWN]:
        sites = sorted({site or "no site" for _, site, *cells in bases if _UNKNOWN in cells})
        yield (
            f"the history has NA in {counted(tally[_UNKNOWN], 'cell')} where a camera was at work ({_some(sites)}), "
            "since photos that may be from there and then have no sure time, site or name"
        )
