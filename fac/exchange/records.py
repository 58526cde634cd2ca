"""`fac.records`: from sorted frames to the independent records of each species at each site."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Literal, get_args

from fac.core.decisions import key_of_label
from fac.core.errors import FacError, check_known, unknown
from fac.core.text import as_name, counted
from fac.core.types import Item, Skipped, StrPath
from fac.exchange.destinations import check_outputs
from fac.exchange.detection_history import make_detection_history
from fac.exchange.sightings import (
    Dated,
    Screened,
    Sighting,
    choose_basis,
    list_image_sightings,
    list_package_sightings,
    make_sighting,
    screen_sightings,
    select_animals,
)
from fac.exchange.survey import Survey, read_survey
from fac.exchange.table import list_excluded, list_results
from fac.exchange.table_files import write_table
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History
from fac.runs.finished_run import FinishedRun
from fac.store.root import DEFAULT_STORE

Since = Literal["record", "photo"]
DEFAULT_GAP = 60  # minutes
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
    gap: float = DEFAULT_GAP,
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
    """List the independent records of all sessions. Empty frames, junk and the names to ``exclude`` give none.

    A frame starts a record if it comes at least ``gap`` minutes after the start of that name's last record at its
    site or, with ``since="photo"``, after its last photo there.

    ``out`` takes the records as a table. ``history`` takes a detection history, with a row for each name and site and a
    column for each ``occasion`` of so many days. What each of its cells rests on goes beside it, in ``NAME.basis.csv``.
    ``survey`` is a TOML file that says when each camera was at work.
    """
    if not 0 <= gap <= _LONGEST_GAP:
        raise FacError(f"the gap cannot be {gap}; give 0 to {_LONGEST_GAP:,} minutes")
    if since not in get_args(Since):
        raise unknown("start of the gap", since, get_args(Since))
    if not 1 <= occasion <= 366:
        raise FacError(f"an occasion cannot have {occasion} days; give 1 to 366")
    finished = FinishedRun(store, run)
    basis = None if history is None else Path(history).with_suffix(f".basis{Path(history).suffix}")
    check_outputs([out, history, basis], store, [survey])
    notes = finished.caveats(range(len(finished.steps)))
    past = finished.history()
    tables = [finished.space.session(number) for number in sorted({*range(len(past.steps)), *finished.space.numbers()})]
    unsorted = [table.items() for table in tables[len(past.steps) :]]
    embedded = [past.items(number) for number in range(len(past.steps))] + unsorted
    sessions = [items + table.excluded() for items, table in zip(embedded, tables, strict=True)]
    listed = [item for items in sessions for item in items]
    if not any(item.time for item in listed):
        raise FacError("no image has a time; extract photos with EXIF, or give a manifest with a time column")
    whole_survey, skipped = read_survey(survey, listed), [entry for table in tables for entry in table.skipped()]

    sightings = list_sightings(past, whole_survey, listed, skipped)
    sightings += [make_sighting(item, whole_survey) for items in unsorted for item in items]
    ignored = {as_name(name) for name in ([exclude] if isinstance(exclude, str) else exclude)}
    names = {*past.assignments.names.values(), *(one.name for one in sightings if one.name)}
    check_known("name", ignored, names)

    seen = screen_sightings(select_animals(sightings, ignored), whole_survey)
    found = find_independent_records(seen, timedelta(minutes=gap), since)
    notes += past.notes() + seen.notes
    if history is not None and basis is not None:
        matrix = make_detection_history(seen, sessions, whole_survey, occasion)
        write_table(Path(history), matrix.header, matrix.rows)
        write_table(basis, matrix.header, matrix.bases)
        notes += matrix.notes + _note_unread(skipped, whole_survey)
    if out is not None:
        write_table(Path(out), [field.name for field in fields(Record)], [astuple(record) for record in found])
    notes += [f"{source} is gone, and its deployments with it; run fac relink" for source in whole_survey.sources.lost]
    bases = Counter(record.basis for record in found)
    files = [str(path) for path in (out, history, basis) if path is not None]
    return Records(finished.name, found, bases["unreviewed"], bases["doubtful"], files, notes)


def list_sightings(past: History, survey: Survey, listed: Sequence[Item], skipped: Sequence[Skipped]) -> list[Sighting]:
    """List all that a run and its packages say was seen. ``listed`` and ``skipped`` are the sessions' files."""
    results = list_results(past.items(), past.assignments.select(), past.assignments.names) + list_excluded(listed)
    sightings = [*list_image_sightings(results, survey), *list_package_sightings(survey, listed, skipped)]
    present_name = cache(partial(_present_name, past.assignments))
    return [one if one.name == (name := present_name(one.name)) else replace(one, name=name) for one in sightings]


def _present_name(assignments: Assignments, name: str) -> str:
    """A name that a person gave in a package follows the class of that name, if review has renamed or merged it."""
    if not name or name in assignments.labels.values():
        return name
    category = assignments.class_categories.get(key_of_label(name), assignments.former_names.get(name))
    return name if category is None else assignments.labels[category] or name


def _note_unread(skipped: Sequence[Skipped], survey: Survey) -> list[str]:
    """A package tells when and where its media were taken, even if they cannot be read. Other files do not."""
    names = {Path(medium["filePath"]).name for medium in survey.sources.media.values()}
    unread = [entry.path for entry in skipped if Path(entry.path).name not in names]
    note = f"the history does not know what {counted(len(unread), 'file')} that could not be read may show"
    return [f"{note}; fac status lists them"] if unread else []


def find_independent_records(seen: Screened, gap: timedelta, since: Since) -> list[Record]:
    found = []
    for (site, name), frames in seen.counted.items():
        for part in _split_frames(frames, gap, since):
            sightings = [frame.sighting for frame in part]
            start, end = part[0].time.isoformat(), part[-1].time.isoformat()
            found.append(
                Record(site, name, start, end, len({one.file for one in sightings} - {""}), choose_basis(sightings))
            )
    return found


def _split_frames(frames: list[Dated], gap: timedelta, since: Since) -> Iterator[list[Dated]]:
    """Frames of one moment are one record, even with no gap."""
    part = frames[:1]
    for frame in frames[1:]:
        elapsed = frame.instant - part[0 if since == "record" else -1].instant
        if elapsed and elapsed >= gap:
            yield part
            part = []
        part.append(frame)
    yield part
