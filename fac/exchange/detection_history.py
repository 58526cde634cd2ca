"""The table that occupancy models start from: whether each species was photographed at each site, in each occasion."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import starmap

from fac.core.errors import FacError
from fac.core.text import abridge, counted
from fac.core.times import LONGEST_PAUSE, nearest_time, without_zone
from fac.core.types import Item
from fac.exchange.shared_paths import Cell
from fac.exchange.sightings import ANY_SPECIES, BASES, Screened, Sighting, choose_basis
from fac.exchange.survey import NOTHING_DEPLOYED, Deployment, Survey

_Period = tuple[date, date]  # with its first and last day
_Frame = tuple[Item, str, datetime]  # with its site and time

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
        """The same table, with 1, 0 or None for each occasion."""
        return [[name, site, *map(_VALUES.__getitem__, cells)] for name, site, *cells in self.bases]


def make_detection_history(
    seen: Screened, sessions: Sequence[Sequence[Item]], survey: Survey, days: int
) -> DetectionHistory:
    """Make a row for each name and site, and a column for each occasion of so many ``days``, headed by the first."""
    effort = _Effort(sessions, survey, days)
    detected: dict[tuple[str, str, int], list[Sighting]] = defaultdict(list)
    for (site, name), frames in seen.counted.items():
        for _, time, sighting in frames:
            if not (sighting.deployment and survey.has_time_issues(sighting.deployment)):
                detected[name, site, effort.occasion_at(site, time)].append(sighting)
    unsure: dict[tuple[str, str], set[range]] = defaultdict(set)
    for sighting in seen.unsure:
        unsure[sighting.name, sighting.site].add(effort.possible_occasions(sighting))
    for name, _, number in [key for key in detected if not key[1]]:  # it may be from any site
        for site in effort.active:
            unsure[name, site].add(range(number, number + 1))
    unmatched, site_notes = _find_sites_without_photos(sessions, survey)
    for site in unmatched:
        unsure[ANY_SPECIES, site].add(effort.occasions)

    names = {name for _, name in seen.counted} | {one.name for one in seen.unsure if one.site in effort.active}
    bases = []
    for name in sorted(names - {ANY_SPECIES}):
        for site, numbers in effort.active.items():
            cells = dict.fromkeys(numbers, _ABSENT)
            for span in unsure[name, site] | unsure[ANY_SPECIES, site]:
                cells |= dict.fromkeys(numbers.intersection(span), _UNKNOWN)
            cells |= {each: choose_basis(found) for each in numbers if (found := detected.get((name, site, each)))}
            bases.append([name, site, *(cells.get(number, _NO_CAMERA) for number in effort.occasions)])
    header = ["name", "site", *(str(effort.first_day(number)) for number in effort.occasions)]
    return DetectionHistory(header, bases, [*_make_notes(effort.undated, bases), *site_notes])


class _Calendar:
    """A package may give some of its times in UTC, where the day changes at another hour than at the camera."""

    def __init__(self, frames: Sequence[_Frame], survey: Survey) -> None:
        self._zone = survey.zone
        taken: dict[str, list[datetime]] = defaultdict(list)
        for _, site, time in frames:
            taken[site] += [time] if time.tzinfo else []
        self._clocks: dict[str, list[datetime]] = {}  # times that show each site's offsets
        for site in {*taken, *survey.by_site}:
            edges = [edge for one in survey.by_site.get(site, []) for edge in (one.start, one.end) if edge]
            if any(time.utcoffset() for time in taken[site]):
                self._clocks[site] = sorted(taken[site], key=without_zone)
            elif edges and all(edge.utcoffset() for edge in edges):
                self._clocks[site] = sorted(edges, key=without_zone)
        # A site that has only times in UTC and no frame is taken to lie in the zone of the others.
        others = sorted((time for times in self._clocks.values() for time in times), key=without_zone)
        self._clocks |= {site: others for site in taken if not (taken[site] or site in self._clocks or self._zone)}

    def day(self, site: str, time: datetime) -> date:
        if not time.tzinfo or time.utcoffset():
            return time.date()
        clocks = self._clocks.get(site)
        return time.astimezone(nearest_time(clocks, time).tzinfo if clocks else self._zone or time.tzinfo).date()


class _Effort:
    """When each site's camera was at work, in occasions that are numbered from 0 and start with the first camera."""

    def __init__(self, sessions: Sequence[Sequence[Item]], survey: Survey, occasion_days: int) -> None:
        batches = list(_list_new_frames(sessions, survey))
        self._calendar = calendar = _Calendar([frame for frames in batches for frame in frames], survey)
        periods: dict[str, list[_Period]] = defaultdict(list)  # by site
        for one in survey.deployments.values():
            if one.start and one.end:
                periods[one.site].append((calendar.day(one.site, one.start), calendar.day(one.site, one.end)))
        self.undated: set[str] = set()  # the sites whose periods come from their frames
        for frames in batches:
            for (site, _), days in _find_undated_days(frames, survey, calendar).items():
                periods[site] += _join_days(sorted(days))
                self.undated.add(site)
        if not periods:
            raise FacError(NOTHING_DEPLOYED)
        edges = [day for spans in periods.values() for span in spans for day in span]
        self._first, self._days = min(edges), occasion_days
        self.occasions = self._between(self._first, max(edges))
        if len(self.occasions) > _MOST_OCCASIONS:
            raise FacError(
                f"{self._first} to {max(edges)} is {len(self.occasions):,} occasions; "
                "check the cameras' clocks, or raise --occasion"
            )
        self.active = {site: set().union(*starmap(self._between, periods[site])) for site in sorted(periods)}

    def first_day(self, occasion: int) -> date:
        return self._first + timedelta(self._days * occasion)

    def occasion_at(self, site: str, time: datetime) -> int:
        return (self._calendar.day(site, time) - self._first).days // self._days

    def possible_occasions(self, sighting: Sighting) -> range:
        site, deployment = sighting.site, sighting.deployment or Deployment(sighting.site)
        start, end = sighting.time or deployment.start, sighting.time or deployment.end
        return (
            range(self.occasion_at(site, start), self.occasion_at(site, end) + 1) if start and end else self.occasions
        )

    def _between(self, start: date, end: date) -> range:
        return range((start - self._first).days // self._days, (end - self._first).days // self._days + 1)


def _list_new_frames(sessions: Sequence[Sequence[Item]], survey: Survey) -> Iterator[list[_Frame]]:
    """Yield each session's frames that have a time. A copy of an earlier photo would stretch the session backwards."""
    earlier: set[tuple[str, str, datetime]] = set()
    with_site = {item.hash for items in sessions for item in items if item.site}
    for items in sessions:
        frames = [(item, survey.find_site(item), time) for item in items if (time := item.time)]
        frames = [(item, site, time) for item, site, time in frames if site or item.hash not in with_site]
        yield [(item, site, time) for item, site, time in frames if (item.hash, site, time) not in earlier]
        earlier |= {(item.hash, site, time) for item, site, time in frames}


def _find_undated_days(
    frames: Sequence[_Frame], survey: Survey, calendar: _Calendar
) -> dict[tuple[str, str], set[date]]:
    """Find the days with frames where the survey has no dates. A camera may have been away between two deployments."""
    days: dict[tuple[str, str], set[date]] = defaultdict(set)
    for item, site, time in frames:
        possible = survey.list_candidates(item)
        holding = survey.active_at(possible, time) if possible else [Deployment(site, id=item.deployment)]
        if holding and not any(one.start and one.end for one in holding):
            moments = (time, holding[0].start, holding[0].end)
            days[site, holding[0].id].update(calendar.day(site, moment) for moment in moments if moment)
    return days


def _join_days(days: list[date]) -> list[_Period]:
    """Join ascending days into periods, but not across a jump of the clock."""
    spans = [(days[0], days[0])]
    for day in days:
        start, end = spans[-1]
        spans[-1:] = [(start, end), (day, day)] if day - end > LONGEST_PAUSE else [(start, day)]
    return spans


def _find_sites_without_photos(sessions: Sequence[Sequence[Item]], survey: Survey) -> tuple[list[str], list[str]]:
    """Find the survey's sites whose photos may be there under another name, and make a note on all that have none."""
    items = [item for items in sessions for item in items]
    sites = [survey.find_site(item) for item in items]
    empty = sorted(survey.by_site.keys() - set(sites) - set(survey.sources.sites.values()))
    if not empty:
        return [], []
    others = {site for item, site in zip(items, sites, strict=True) if site or item.time} - survey.by_site.keys()
    lacking = f"there is no photo from {counted(len(empty), 'site')} of the survey ({abridge(empty)})"
    if not others:
        return [], [f"{lacking}, so nothing counts as seen there; if a card is still to come, add it"]
    unlisted = abridge(sorted(site or "no site" for site in others))
    return empty, [f"{lacking}, but some from sites that it lacks ({unlisted}); spell each site in one way"]


def _make_notes(undated: Collection[str], bases: Sequence[Sequence[str]]) -> Iterator[str]:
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
            f"the history has NA in {counted(tally[_UNKNOWN], 'cell')} where a camera was at work ({abridge(sites)}), "
            "since photos that may be from there and then have no sure time, site or name"
        )
