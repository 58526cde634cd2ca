"""The days on which each site's camera was at work, by the calendar of that place."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from fac.core.errors import FacError
from fac.core.times import LONGEST_PAUSE, nearest, on_the_clock
from fac.core.types import Item
from fac.exchange.survey import Survey
from fac.exchange.survey_file import Deployment

Period = tuple[date, date]  # with its first and last day
_Frame = tuple[Item, str, datetime]  # with its site and time


class Calendar:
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
                self._clocks[site] = sorted(taken[site], key=on_the_clock)
            elif edges and all(edge.utcoffset() for edge in edges):
                self._clocks[site] = sorted(edges, key=on_the_clock)
        # A site that has only times in UTC and no frame is taken to lie in the zone of the others.
        others = sorted((time for times in self._clocks.values() for time in times), key=on_the_clock)
        self._clocks |= {site: others for site in taken if not (taken[site] or site in self._clocks or self._zone)}

    def day(self, site: str, time: datetime) -> date:
        if not time.tzinfo or time.utcoffset():
            return time.date()
        clocks = self._clocks.get(site)
        return time.astimezone(nearest(clocks, time).tzinfo if clocks else self._zone or time.tzinfo).date()


@dataclass(frozen=True)
class Effort:
    periods: dict[str, list[Period]]  # by site
    undated: set[str]  # the sites for which those come from their frames
    calendar: Calendar

    @classmethod
    def of(cls, sessions: Sequence[Sequence[Item]], survey: Survey) -> "Effort":
        batches = list(_new_frames(sessions, survey))
        calendar = Calendar([frame for frames in batches for frame in frames], survey)
        periods: dict[str, list[Period]] = defaultdict(list)
        for one in survey.deployments.values():
            if one.start and one.end:
                periods[one.site].append((calendar.day(one.site, one.start), calendar.day(one.site, one.end)))
        undated: set[str] = set()
        for frames in batches:
            for (site, _), days in _undated_days(frames, survey, calendar).items():
                periods[site] += _spans(sorted(days))
                undated.add(site)
        if not periods:
            raise FacError(
                "no image was taken within a deployment of its site; check the dates, and the cameras' clocks"
            )
        return cls(dict(periods), undated, calendar)


def _new_frames(sessions: Sequence[Sequence[Item]], survey: Survey) -> Iterator[list[_Frame]]:
    """Each session's that have a time. A stray copy of an earlier photo would stretch its session back to then."""
    earlier: set[tuple[str, str, datetime]] = set()
    placed = {item.hash for items in sessions for item in items if item.site}
    for items in sessions:
        frames = [(item, survey.site_of(item), time) for item in items if (time := item.time)]
        frames = [(item, site, time) for item, site, time in frames if site or item.hash not in placed]
        yield [(item, site, time) for item, site, time in frames if (item.hash, site, time) not in earlier]
        earlier |= {(item.hash, site, time) for item, site, time in frames}


def _undated_days(frames: Sequence[_Frame], survey: Survey, calendar: Calendar) -> dict[tuple[str, str], set[date]]:
    """By site and deployment, since a camera may have been away between two of those."""
    days: dict[tuple[str, str], set[date]] = defaultdict(set)
    for item, site, time in frames:
        possible = survey.possible_deployments(item)
        holding = survey.holding(possible, time) if possible else [Deployment(site, id=item.deployment)]
        if holding and not any(one.start and one.end for one in holding):
            moments = (time, holding[0].start, holding[0].end)
            days[site, holding[0].id].update(calendar.day(site, moment) for moment in moments if moment)
    return days


def _spans(days: list[date]) -> list[Period]:
    """From the first day to the last, but not across a jump of the clock."""
    spans = [(days[0], days[0])]
    for day in days:
        start, end = spans[-1]
        spans[-1:] = [(start, end), (day, day)] if day - end > LONGEST_PAUSE else [(start, day)]
    return spans
