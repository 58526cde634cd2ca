"""`fac.records`: from sorted frames to the independent records of each species at each site."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal, get_args

from fac.core.errors import FacError, unknown
from fac.core.text import as_name, counted
from fac.core.times import on_the_clock
from fac.core.types import Item, StrPath, is_empty_name
from fac.exchange.destinations import check_outputs
from fac.exchange.detection_history import detection_history
from fac.exchange.survey import Survey, read_survey
from fac.exchange.table import BY_A_PERSON, Row, make_rows
from fac.exchange.table_files import write_table
from fac.runs.finished_run import FinishedRun
from fac.store.root import DEFAULT_STORE

Since = Literal["record", "photo"]
_LONGEST_GAP = 1_000_000  # minutes; a round number


@dataclass(frozen=True)
class Record:
    site: str
    name: str
    start: str  # ISO 8601
    end: str
    images: int
    basis: str  # its best frame: "checked" by a person, "unreviewed" but confident, or "doubtful"


@dataclass(frozen=True)
class Records:
    run: str
    records: list[Record]
    unreviewed: int  # records with a confident frame, but none that a person has labelled or judged
    doubtful: int  # records with neither
    files: list[str]
    notes: list[str]


def records(
    gap: float = 60,
    *,
    out: StrPath | None = None,
    since: Since = "record",
    exclude: Collection[str] = (),
    history: StrPath | None = None,
    occasion: int = 7,
    survey: StrPath | None = None,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
) -> Records:
    """The independent records in all of a run's sessions. Empty frames, junk and the names to ``exclude`` give none.

    A frame starts a record if it comes at least ``gap`` minutes after the start of that name's last record at its
    site or, with ``since="photo"``, after its last photo there.

    ``out`` takes the records as a table. ``history`` takes a detection history, with a row for each name and site and a
    column for each ``occasion`` of so many days. ``survey`` is a TOML file that says when each camera was at work.
    """
    if not 0 <= gap <= _LONGEST_GAP:
        raise FacError(f"the gap cannot be {gap}; give 0 to {_LONGEST_GAP:,} minutes")
    if since not in get_args(Since):
        raise unknown("start of the gap", since, get_args(Since))
    if not 1 <= occasion <= 366:
        raise FacError(f"an occasion cannot have {occasion} days; give 1 to 366")
    finished = FinishedRun(store, run)
    check_outputs([out, history], store, [survey])
    caveats = finished.caveats(range(len(finished.steps)))
    past = finished.history()
    items = past.items()
    rows = make_rows(items, past.assignments.select(), past.assignments.names)
    excluded = {as_name(name) for name in ([exclude] if isinstance(exclude, str) else exclude)}
    if strays := excluded - set(past.assignments.names.values()):
        raise unknown("name", min(strays), past.assignments.names.values())
    if not any(item.time for item in items):
        raise FacError("no image has a time; extract photos with EXIF, or give a manifest with a time column")
    described = read_survey(survey, items)

    frames, notes = sightings(items, rows, described, excluded)
    found = independent_records(frames, timedelta(minutes=gap), since)
    tables = [(out, [field.name for field in fields(Record)], [list(astuple(record)) for record in found])]
    if history is not None:
        sessions = [past.items(number) + finished.space.session(number).apart() for number in range(len(past.steps))]
        header, cells, remarks = detection_history(found, sessions, described, occasion)
        tables.append((history, header, cells))
        notes += remarks
    for path, header, cells in tables:
        if path is not None:
            write_table(Path(path), header, cells)
    bases = Counter(record.basis for record in found)
    files = [str(path) for path in (out, history) if path is not None]
    return Records(finished.name, found, bases["unreviewed"], bases["doubtful"], files, caveats + past.notes() + notes)


@dataclass(frozen=True)
class Sighting:
    time: datetime
    file: str  # the same for the boxes of a frame and the frames of a clip
    status: str
    row: int


Sightings = dict[tuple[str, str], list[Sighting]]  # by site and name, in the order of their times


def sightings(
    items: Sequence[Item], rows: Sequence[Row], survey: Survey, excluded: Collection[str] = ()
) -> tuple[Sightings, list[str]]:
    """Of the rows that show something. A copy counts once at its site."""
    found: Sightings = defaultdict(list)
    files: dict[str, str] = {}
    timeless = outside = siteless = 0
    for number, (item, row) in enumerate(zip(items, rows, strict=True)):
        if row.name in excluded or row.status == "junk" or is_empty_name(row.name):
            continue
        if not (time := item.time):
            timeless += 1
        elif as_name(item.site) in survey.by_site and not survey.deployment_of(item.site, time):
            outside += 1
        else:
            siteless += not item.site
            file = files.setdefault(item.hash, item.path or item.id)
            found[as_name(item.site), row.name].append(Sighting(time, file, row.status, number))
    remarks = [
        (timeless, "without a time gave no record"),
        (outside, "taken outside the deployments gave no record"),
        (siteless, "without a site counted as from one; extract with --layout site, or a site column"),
    ]
    ordered = {key: sorted(found[key], key=lambda sighting: on_the_clock(sighting.time)) for key in sorted(found)}
    return ordered, [f"{counted(number, 'image')} {words}" for number, words in remarks if number]


def independent_records(frames: Sightings, gap: timedelta, since: Since) -> list[Record]:
    found = []
    for (site, name), seen in frames.items():
        for part in _divided(seen, gap, since):
            start, end = part[0].time.isoformat(), part[-1].time.isoformat()
            found.append(Record(site, name, start, end, len({sighting.file for sighting in part}), _basis(part)))
    return found


def _divided(seen: list[Sighting], gap: timedelta, since: Since) -> Iterator[list[Sighting]]:
    """Frames of one moment are one record, even with no gap."""
    part = seen[:1]
    for sighting in seen[1:]:
        elapsed = on_the_clock(sighting.time) - on_the_clock(part[0 if since == "record" else -1].time)
        if elapsed and elapsed >= gap:
            yield part
            part = []
        part.append(sighting)
    yield part


def _basis(part: list[Sighting]) -> str:
    statuses = {sighting.status for sighting in part}
    return "checked" if statuses & set(BY_A_PERSON) else "unreviewed" if "confident" in statuses else "doubtful"
