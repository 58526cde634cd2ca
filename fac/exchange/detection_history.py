"""The table that occupancy models start from: whether each species was recorded at each site, in each occasion."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

from fac.core.errors import FacError
from fac.core.text import as_name, counted
from fac.core.times import LONGEST_PAUSE
from fac.core.types import Item
from fac.exchange.survey import Survey
from fac.exchange.table_files import Cell

if TYPE_CHECKING:
    from fac.exchange.records import Record

_MOST_OCCASIONS = 5000  # a round number

Period = tuple[date, date]  # with its first and last day


def detection_history(
    records: Sequence["Record"], sessions: Sequence[Sequence[Item]], survey: Survey, days: int
) -> tuple[list[str], list[list[Cell]], list[str]]:
    """The header, the rows and notes. A cell is 1, 0, or None where the camera was at work on no day of the occasion.

    An occasion is named by its first day, and the first starts with the first camera.
    """
    periods, undated = _periods(sessions, survey)
    first = min(start for of_site in periods.values() for start, _ in of_site)
    last = max(end for of_site in periods.values() for _, end in of_site)

    def occasion_of(day: date) -> int:
        return (day - first).days // days

    total = occasion_of(last) + 1
    if total > _MOST_OCCASIONS:
        raise FacError(f"{first} to {last} is {total:,} occasions; check the cameras' clocks, or raise --occasion")
    detected = {(one.name, one.site, occasion_of(date.fromisoformat(one.start[:10]))) for one in records}
    active = {
        site: {number for start, end in of_site for number in range(occasion_of(start), occasion_of(end) + 1)}
        for site, of_site in sorted(periods.items())
    }
    rows: list[list[Cell]] = []
    for name in sorted({record.name for record in records}):
        for site, numbers in active.items():
            cells = [int((name, site, number) in detected) if number in numbers else None for number in range(total)]
            rows.append([name, site, *cells])
    header = ["name", "site", *(str(first + timedelta(days * number)) for number in range(total))]
    note = (
        f"{counted(len(undated), 'site')} had no dates, so a camera was taken to work from its first frame of a "
        "session to its last; give the true dates with --survey"
    )
    return header, rows, [note] if undated else []


def _periods(sessions: Sequence[Sequence[Item]], survey: Survey) -> tuple[dict[str, list[Period]], set[str]]:
    """When each site's camera was at work, and the sites for which that comes from their frames."""
    periods: dict[str, list[Period]] = defaultdict(list)
    for site, deployments in survey.by_site.items():
        if dated := [(one.start.date(), one.end.date()) for one in deployments if one.start and one.end]:
            periods[site] = dated
    undated: set[str] = set()
    for items in sessions:
        days: dict[str, list[date]] = defaultdict(list)
        for item in items:
            if time := item.time:
                site = as_name(item.site)
                deployment = survey.deployment_of(site, time)
                if site not in survey.by_site or (deployment and not (deployment.start and deployment.end)):
                    edges = (deployment.start, deployment.end) if deployment else ()
                    days[site] += [moment.date() for moment in (time, *edges) if moment]
        for site, of_site in days.items():
            periods[site] += _spans(sorted(of_site))
        undated |= days.keys()
    if not periods:
        raise FacError("no image was taken within a deployment of its site; check the dates, and the cameras' clocks")
    return periods, undated


def _spans(days: list[date]) -> list[Period]:
    """From the first day to the last, but not across a jump of the clock."""
    spans = [(days[0], days[0])]
    for day in days:
        start, end = spans[-1]
        spans[-1:] = [(start, end), (day, day)] if day - end > LONGEST_PAUSE else [(start, day)]
    return spans
