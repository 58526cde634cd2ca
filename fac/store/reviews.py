from pathlib import Path

from fac.core.decisions import Entry
from fac.core.errors import FacError
from fac.store.codecs import read_json, write_json


class Reviews:
    """The log of review decisions: a file an entry. Nothing in it is ever changed, not even by undoing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self) -> list[Entry]:
        numbers = (path.stem for path in self._folder.glob("*.json"))
        last = max((int(number) for number in numbers if number.isdecimal()), default=0)
        if lost := next((number for number in range(1, last) if number not in self), None):
            raise FacError(f"{self._path(lost)} is missing from the review log; restore it from a backup")
        return [read_json(self._path(number), Entry) for number in range(1, last + 1)]

    def __contains__(self, number: int) -> bool:
        return self._path(number).exists()

    def append(self, entry: Entry) -> None:
        assert entry.number not in self
        write_json(self._path(entry.number), entry)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06}.json"


def standing(log: list[Entry]) -> list[Entry]:
    """The entries that hold decisions, and have not been undone."""
    undone = {entry.undoes for entry in log}
    return [entry for entry in log if entry.decisions and entry.number not in undone]
