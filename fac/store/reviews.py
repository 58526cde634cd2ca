"""The review log on disk."""

from pathlib import Path

from fac.core.decisions import Entry
from fac.core.errors import FacError
from fac.store.codecs import read_json, write_json


class Reviews:
    """The log of review decisions: a file an entry. Nothing in it is ever changed, not even by undoing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self) -> list[Entry]:
        return [self.entry(number) for number in range(1, self.last() + 1)]

    def last(self) -> int:
        return max((int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdecimal()), default=0)

    def entry(self, number: int) -> Entry:
        if number not in self:
            raise FacError(f"{self.path(number)} is missing from the review log; restore it from a backup")
        return read_json(self.path(number), Entry)

    def __contains__(self, number: int) -> bool:
        return self.path(number).exists()

    def append(self, entry: Entry) -> None:
        assert entry.number not in self
        write_json(self.path(entry.number), entry)

    def path(self, number: int) -> Path:
        return self.folder / f"{number:06}.json"


def entries_in_force(log: list[Entry]) -> list[Entry]:
    """The entries that hold decisions, and have not been undone."""
    undone = {entry.undoes for entry in log}
    return [entry for entry in log if entry.decisions and entry.number not in undone]
