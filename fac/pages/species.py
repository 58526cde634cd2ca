"""The species tab: independent records by site, date and hour, and each new category's first sighting."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from fac.core.errors import FacError
from fac.core.times import without_zone
from fac.exchange.records import DEFAULT_GAP, find_independent_records, list_sightings
from fac.exchange.sightings import Screened, screen_sightings, select_animals
from fac.exchange.survey import read_survey
from fac.pages.overview import Json
from fac.review.session import ReviewSession

# These bound what the page is sent.
_MOST_NAMES, _MOST_SITES, _MOST_PERIODS, _MOST_FIRSTS = 60, 40, 14, 120


def species_panel(review: ReviewSession) -> Json:
    """Where no image has a time, images are counted, and by site alone."""
    tables = [review.run.space.session(number) for number in range(len(review.history.steps))]
    listed = review.items + [item for table in tables for item in table.excluded()]
    skipped = [file for table in tables for file in table.skipped()]
    try:
        survey = read_survey(None, listed)
    except FacError as error:  # a faulty package must not cost the rest of a report
        return {"reason": str(error)}
    sightings = select_animals(list_sightings(review.history, survey, listed, skipped))
    seen = screen_sightings(sightings, survey)
    found = find_independent_records(seen, timedelta(minutes=DEFAULT_GAP), "record")
    at_sites = [(record.name, record.site) for record in found] or [
        (one.name, one.site) for one in sightings if one.name
    ]
    names = [name for name, _ in Counter(name for name, _ in at_sites).most_common(_MOST_NAMES)]
    sites = sorted(site for site, _ in Counter(site for _, site in at_sites).most_common(_MOST_SITES))
    panel: Json = {"names": names, "sites": _tally(names, sites, at_sites)}
    panel["isCut"] = sum(map(sum, panel["sites"]["counts"])) < len(at_sites)
    if not found:
        return panel

    starts = [(record.name, without_zone(datetime.fromisoformat(record.start))) for record in found]
    days, period_of = _periods({start.date() for _, start in starts})
    on_dates = [(name, period_of[start.date()]) for name, start in starts]
    hours = [str(hour) for hour in range(24)]
    return panel | {
        "gap": DEFAULT_GAP,
        "days": days,
        "bases": Counter(record.basis for record in found),
        "notes": seen.notes,
        "dates": _tally(names, sorted(set(period_of.values())), on_dates),
        "hours": _tally(names, hours, ((name, hours[start.hour]) for name, start in starts)),
        "firsts": _first_sightings(review, seen),
    }


def _periods(dates: set[date]) -> tuple[int, dict[date, str]]:
    """Return the length of a period in days, and each date's period. Only periods with records count."""
    first, days = min(dates), 1
    while len({(day - first).days // days for day in dates}) > _MOST_PERIODS:
        days = max(7, 2 * days)
    return days, {day: str(day - timedelta((day - first).days % days)) for day in dates}


def _tally(names: Sequence[str], columns: Sequence[str], pairs: Iterable[tuple[str, str]]) -> Json:
    counts = Counter(pairs)
    return {"columns": columns, "counts": [[counts[name, column] for column in columns] for name in names]}


def _first_sightings(review: ReviewSession, seen: Screened) -> list[Json]:
    """Return the first sightings of the categories that came after session 0, the earliest first."""
    assignments = review.assignments
    new = {name for category, name in assignments.names.items() if assignments.first_sessions[category]}
    rows = set(range(len(review.items)))  # what only a package tells of has no picture here
    pictured = ([frame for frame in frames if frame.sighting.row in rows] for frames in seen.counted.values())
    earliest = sorted((frames[0] for frames in pictured if frames), key=lambda frame: without_zone(frame.time))
    firsts: dict[str, Json] = {}
    for _, time, one in earliest:
        if one.name in new:
            first = {"name": one.name, "site": one.site, "time": f"{time:%Y-%m-%d %H:%M}", "image": one.row}
            firsts.setdefault(one.name, first)
    return list(firsts.values())[:_MOST_FIRSTS]
