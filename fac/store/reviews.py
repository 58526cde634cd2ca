"""The review log on disk."""

import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fac.core.decisions import Entry, Heading
from fac.core.errors import FacError
from fac.store.codecs import read_json, write_sealed_json

FIX = "restore it from a backup, or do without its decisions by fac verify --give-up"


class Reviews:
    """The log of review decisions, with a file for each entry. Undoing one adds another, and changes none."""

    def __init__(self, folder: Path, recorded: Callable[[], int]) -> None:
        """``recorded`` gives the newest entry that the store is known to have had."""
        self.folder = folder
        self._recorded = recorded

    def read(self) -> list[Entry]:
        return [self.entry(number) for number in range(1, self.last() + 1)]

    def last(self) -> int:
        """Find the newest entry's number. Any entries that the store has not recorded follow those that it has."""
        number = self._recorded()
        if not number:
            return max((int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdecimal()), default=0)
        while number + 1 in self:
            number += 1
        return number

    def entry(self, number: int) -> Entry:
        if number not in self:
            raise FacError(f"{self.path(number)} is missing from the review log; {FIX}")
        return read_json(self.path(number), Entry, FIX)

    def __contains__(self, number: int) -> bool:
        return self.path(number).exists()

    def write(self, entry: Entry) -> None:
        write_sealed_json(self.path(entry.number), entry)

    def give_up(self, number: int) -> None:
        """Put an entry without decisions in the place of a lost one. What is left of it is kept beside it."""
        if number in self:
            self.path(number).replace(self.path(number).with_suffix(".damaged"))
        self.write(new_entry(number, "lost", ()))

    def path(self, number: int) -> Path:
        return self.folder / f"{number:06}.json"


def new_entry(number: int, source: str, sessions: tuple[int, ...], **fields: Any) -> Entry:
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return Entry(number, time, source, sessions, uid=secrets.token_hex(8), **fields)


def find_undone(log: Sequence[Heading]) -> dict[int, int]:
    """Map the number of each entry that stands undone to that of the entry which undid it."""
    undone: dict[int, int] = {}
    for entry in reversed(log):
        if entry.undoes is not None and entry.number not in undone:
            undone[entry.undoes] = entry.number
    return undone
