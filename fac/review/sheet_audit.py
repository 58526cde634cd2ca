"""Which rows of a review file are a person's answers to an audit."""

from collections.abc import Mapping
from functools import cached_property

from fac.runs.history import History

_ANSWERS = ("", "move", "label", "split", "confirm", "junk")  # the actions that say what an image is


class AuditRows:
    def __init__(self, history: History) -> None:
        self._placed = history.placed
        self._draws = history.store.draws.read()

    @cached_property
    def _drawn(self) -> set[int]:
        return set(self._placed.rows_of(image.hash for draw in self._draws for image in draw.images).tolist())

    def is_answer(self, cells: Mapping[str, str], row: int) -> bool:
        return self.could_answer(cells) and row in self._drawn

    def could_answer(self, cells: Mapping[str, str]) -> bool:
        """A row that shows the image's category, as one from an export does, was not filled in blind."""
        is_blind = not (cells["category"] or cells["name"])
        return bool(self._draws and cells["id"]) and is_blind and cells["action"].lower() in _ANSWERS

    def removed(self) -> int:
        """The most images that any one draw has lost."""
        lost = (
            draw.size - len(self._placed.hashes_of(self._placed.rows_of(image.hash for image in draw.images)))
            for draw in self._draws
        )
        return max(lost, default=0)
