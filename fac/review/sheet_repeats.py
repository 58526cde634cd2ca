"""Which rows of a review file the log has carried out already, so that a file can be added to and applied again."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fac.core.decisions import HASH_DIGITS
from fac.core.digests import digest
from fac.runs.history import History


class RowMark(NamedTuple):
    said: str  # a digest of the row, and of how often the file has had the same before it
    subject: str  # a digest of the image or category that it is about


def row_marks(rows: Sequence[tuple[str, list[int | str]]]) -> list[RowMark]:
    """From each row's action, and its category, value, session and id as a spreadsheet cannot change them."""
    repeats: Counter[str] = Counter()
    marks = []
    for action, (category, value, session, image) in rows:
        said = digest(action, [category, value, session, image])
        numbered = digest(said, repeats[said]) if repeats[said] else said
        repeats[said] += 1
        marks.append(RowMark(numbered[:HASH_DIGITS], digest([session, image] if image != "" else category)[:8]))
    return marks


def carried_out_by(marks: Sequence[RowMark], history: History, file: Path) -> list[int | None]:
    """For each row, the entry that has carried it out, if any has.

    That goes by what the rows say, whatever their file is called, for their ids and names may since have changed
    hands. But a row is meant anew if another file's row has replaced it, and this file was saved after that.
    """
    entries: dict[str, int] = {}
    newest: dict[str, tuple[str, int]] = {}  # by subject
    for entry in history.log.in_force():
        entries |= dict.fromkeys(entry.sheet_rows, entry.number)
        rows = zip(entry.sheet_rows, entry.sheet_subjects, strict=False)
        newest |= {subject: (said, entry.number) for said, subject in rows}
    in_file, saved = {mark.said for mark in marks}, file.stat().st_mtime_ns

    def is_meant_anew(mark: RowMark) -> bool:
        said, number = newest.get(mark.subject, (mark.said, 0))
        return said not in in_file and saved >= history.store.reviews.path(number).stat().st_mtime_ns

    return [entries[mark.said] if mark.said in entries and not is_meant_anew(mark) else None for mark in marks]
