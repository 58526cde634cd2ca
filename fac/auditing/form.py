"""The review file on which a person labels an audit's sample. It shows nothing of what fac took an image for."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from fac.core.errors import FacError
from fac.exchange.table_files import Cell, write_table
from fac.runs.history import History
from fac.sources.tables import read_table


def write_form(path: Path, rows: Sequence[int], history: History) -> list[str]:
    """A file there that somebody has filled in is kept under another name. Returns notes."""
    sessions, items = history.assignments.sessions.tolist(), history.items()
    parts = [part for part in ("box", "frame") if any(getattr(items[row], part) for row in rows)]
    records: list[list[Cell]] = [
        [sessions[row], items[row].id, items[row].path, "", "", *(getattr(items[row], part) for part in parts)]
        for row in rows
    ]
    notes = []
    if _is_filled_in(path):
        kept = next(other for number in count(1) if not (other := path.with_stem(f"{path.stem}-{number}")).exists())
        path.rename(kept)
        notes.append(f"{path} had been filled in, so that file is now {kept}")
    write_table(path, ["session", "id", "path", "action", "value", *parts], records)
    return notes


def _is_filled_in(path: Path) -> bool:
    """One that cannot be read as a review file may hold anything."""
    with suppress(FacError):
        known = frozenset({"action", "value"})
        rows = read_table(path, required="action", known=known, may_be_blank=True) if path.is_file() else ()
        return any(row.cells["action"] or row.cells.get("value") for row in rows)
    return bool(path.stat().st_size)
