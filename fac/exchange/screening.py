"""Decides which sightings can be counted: those with a time within a deployment, and of a photo's copies only one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from fac.core.text import counted
from fac.core.times import EARLIEST_YEAR, as_instants, without_zone
from fac.exchange.sightings import ANY_SPECIES, Sighting, best_basis
from fac.exchange.survey import Deployment, Survey

# Round numbers. A frame within the first of its deployment was taken while the camera was handled.
_SET_UP, _SEASON = timedelta(days=1), timedelta(days=60)

_NOTES = {
    "timeless": "without a time gave no record",
    "outside": "taken outside the deployments gave no record",
    "siteless": "without a site counted as from one; extract with --layout site, or a site column",
    "copy": "gave no record, being a copy of one at another site or time",
    "issues": "came from deployments with timestampIssues, and may have the wrong time",
}


class Dated(NamedTuple):
    instant: datetime  # by which those of one site are ordered
    time: datetime
    sighting: Sighting


@dataclass(frozen=True)
class Screened:
    counted: dict[tuple[str, str], list[Dated]]  # by site and name, in the order of their times
    unsure: list[Sighting]  # too unsure to count, but no absence either. A time that cannot be trusted is None.
    notes: list[str]


def screen_sightings(sightings: Sequence[Sighting], survey: Survey) -> Screened:
    originals, copies = _drop_copies(sightings)
    unsure, tally = list(copies), Counter(["copy"] * len(copies))
    within: dict[str, list[tuple[datetime, Sighting]]] = defaultdict(list)
    outside: dict[str, list[tuple[datetime, Sighting]]] = defaultdict(list)
    for one in originals:
        deployments = survey.by_site.get(one.site, [])
        has_issues = one.deployment is not None and survey.has_time_issues(one.deployment)
        if has_issues or not one.time or one.name == ANY_SPECIES:
            unsure.append(replace(one, time=None) if has_issues else one)
        if one.name == ANY_SPECIES:
            continue
        if not one.time:
            tally["timeless"] += 1
        elif deployments and not survey.active_at(deployments, one.time):
            tally["outside"] += 1
            outside[one.site].append((one.time, one))
        else:
            tally["siteless"] += not one.site
            tally["issues"] += has_issues
            within[one.site].append((one.time, one))
    unsure += (replace(one, time=None) for frames in outside.values() for one in _find_clock_errors(frames, survey))

    found: dict[tuple[str, str], list[Dated]] = defaultdict(list)
    for frames in within.values():
        for instant, (time, one) in zip(
            as_instants([survey.with_zone(time) for time, _ in frames]), frames, strict=True
        ):
            found[one.site, one.name].append(Dated(instant, time, one))
    ordered = {key: sorted(found[key], key=lambda dated: dated.instant) for key in sorted(found)}
    notes = [f"{counted(tally[kind], 'image')} {words}" for kind, words in _NOTES.items() if tally[kind]]
    return Screened(ordered, unsure, notes)


def _drop_copies(sightings: Iterable[Sighting]) -> tuple[list[Sighting], list[Sighting]]:
    """The copy that was listed last, of those with a site and a time, stands for all.

    Also return the copies that claim another site or time.
    """
    alike: dict[object, list[Sighting]] = defaultdict(list)
    for number, one in enumerate(sightings):
        alike[(one.content, one.name) if one.content else number].append(one)
    originals, elsewhere = [], []
    for copies in alike.values():
        kept = min(reversed(copies), key=lambda one: (not one.time, not one.site))
        originals.append(replace(kept, basis=best_basis(copies)) if len(copies) > 1 else kept)
        elsewhere += [one for one in copies if one.site not in ("", kept.site) or _is_at_another_time(one, kept)]
    return originals, elsewhere


def _is_at_another_time(copy: Sighting, original: Sighting) -> bool:
    if not (copy.site and copy.time and original.time):
        return False
    return len(set(as_instants([copy.time, original.time]))) > 1


def _find_clock_errors(frames: Sequence[tuple[datetime, Sighting]], survey: Survey) -> list[Sighting]:
    """Among one site's frames outside its deployments, find those that were probably taken within them."""
    clocks = sorted(without_zone(time) for time, _ in frames)
    # A clock that is reset starts on 1 January. An earlier season's frames may start then too, but seldom do.
    starts = [clocks[0], *(now for before, now in pairwise(clocks) if now - before > _SEASON)]
    reset_years = {start.year for start in starts if start.year <= EARLIEST_YEAR or start.month == 1}

    def is_wrong(time: datetime, own: Deployment | None) -> bool:
        if own and survey.is_as_packaged(own):
            return survey.time_outside(own, time) > _SET_UP
        away = min(survey.time_outside(each, time) for each in survey.by_site[frames[0][1].site])
        return away > _SEASON and (time.year in reset_years or without_zone(time) > datetime.now())

    return [one for time, one in frames if is_wrong(time, one.deployment)]
