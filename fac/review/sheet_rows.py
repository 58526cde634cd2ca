"""Reading a row of a review file as an action, with the checks that its numbers still mean what its writer saw."""

import re
from functools import cache, cached_property, partial
from pathlib import Path

from fac.core.account import USER
from fac.core.cells import with_raw_bytes
from fac.core.errors import FacError
from fac.core.text import fold_name
from fac.exchange.shared_paths import HiddenIds
from fac.exchange.table import NAME_STATUS, SUGGESTED
from fac.review.actions import Action
from fac.review.category_actions import resolve_category
from fac.review.session import ReviewSession
from fac.runs.suggestions import suggested_names

Cells = dict[str, str]  # by column, with every one of COLUMNS

COLUMNS = frozenset({"category", "action", "value", "session", "id", "name", NAME_STATUS})
_AUDIT_ACTIONS = ("", "move", "label", "split", "confirm", "junk")  # those that say what an image is


class RowReader:
    def __init__(self, review: ReviewSession, path: Path) -> None:
        self._review = review
        self._path = path
        self._draws = review.history.store.draws.read()
        self._read_category = cache(self._check_category)  # a long file names each category many times

    def read_action(self, cells: Cells) -> Action:
        """An audit's row needs no action: a name alone moves that image there, and the word junk discards it."""
        action, session = cells["action"].lower(), number_or_name(cells["session"])
        if isinstance(session, str) and session:
            raise FacError(f"the session cannot be {session!r}; write a whole number")
        is_accepted = action == "confirm" and cells[NAME_STATUS] == SUGGESTED
        # Beside an image, the category only shows where that was, unless it is confirmed there.
        is_meant = cells["category"] and (not cells["id"] or (action == "confirm" and not is_accepted))
        category = self._read_category(cells["category"], cells["name"]) if is_meant else None
        value = self._read_category(cells["value"]) if action in ("merge", "distinct", "move") else cells["value"]
        within = None if isinstance(session, str) else session
        images = (self._review.row(within, self._find_id(within, cells["id"]) or cells["id"]),) if cells["id"] else ()
        if is_accepted:  # the person has agreed to the name that they saw
            action, value = "move" if images else "name", cells["name"]
        is_blind = self._may_answer_audit(cells) and self._audited_rows.issuperset(images)
        if not action and not is_blind:
            raise FacError("it has a value but no action; fill it in")
        is_junk = fold_name(cells["value"]) == "junk" and self._review.assignments.find_by_name("junk") is None
        return Action(action or ("junk" if is_junk else "move"), category, value, images, is_blind=is_blind)

    def find_removed(self, rows: dict[int, Cells]) -> list[int]:
        """Return the lines that answer an audit for images which have since been removed.

        If more ids are unknown than any audit has lost images, some are mistakes, and no line is returned.
        """
        lines = []
        for line, cells in rows.items():
            session = number_or_name(cells["session"])
            if self._may_answer_audit(cells) and isinstance(session, int) and not self._find_id(session, cells["id"]):
                lines.append(line)
        own = self._review.history.own
        lost = (draw.size - len(own.hashes_of(own.rows_of(each.hash for each in draw.images))) for draw in self._draws)
        return lines if lines and len(lines) <= max(lost) else []

    @cached_property
    def _audited_rows(self) -> set[int]:
        hashes = (image.hash for draw in self._draws for image in draw.images)
        return set(self._review.history.own.rows_of(hashes).tolist())

    @cached_property
    def _hidden_ids(self) -> HiddenIds:
        return HiddenIds(item.id for item in self._review.items)

    def _may_answer_audit(self, cells: Cells) -> bool:
        """A row that shows the image's category, as one from an export does, was not filled in blind."""
        is_blind = not (cells["category"] or cells["name"])
        return bool(self._draws and cells["id"]) and is_blind and cells["action"].lower() in _AUDIT_ACTIONS

    def _find_id(self, session: int | None, cell: str) -> str:
        """Return the id that a spreadsheet may have saved as this cell, or "" if the run has none."""
        spellings = [cell, with_raw_bytes(cell), str(number_or_name(cell)).replace("\\", "/")]
        find_rows = partial(self._review.rows_with_id, session)
        if USER in cell:
            spellings += [self._hidden_ids.find(spelling, find_rows) for spelling in spellings]
        return next(filter(find_rows, spellings), "")

    def _check_category(self, cell: str, name_beside: str = "") -> int | str:
        """Return an id or a name. ``id:`` or ``name:`` before a number says which it is."""
        prefixed = re.fullmatch(r"(id|name):([0-9]{1,9})", cell)
        if prefixed and prefixed[1] == "name":
            return prefixed[2]
        number = int(prefixed[2]) if prefixed else number_or_name(cell)
        if isinstance(number, str):
            if automatic := re.fullmatch(r"new-([0-9]{1,9})", number):
                self._check_not_renumbered(int(automatic[1]))
            return number
        self._check_not_renumbered(number)
        if name_beside and number in self._review.assignments.first_sessions:
            self._check_name_beside(number, name_beside)
        elif not prefixed and (holder := self._review.assignments.find_by_name(str(number))) not in (None, number):
            raise FacError(
                f"{number} is the name of category {holder}, and could be an id; write name:{number} or id:{number}"
            )
        return number

    def _check_name_beside(self, number: int, name: str) -> None:
        """A sheet that was made from an export has each category's name too, which must agree with the id."""
        assignments = self._review.assignments
        category = resolve_category(assignments, number)
        answers_to = {assignments.find_by_name(name), assignments.successor(assignments.former_names.get(name, -1))}
        is_known = category in answers_to or name in (f"new-{number}", assignments.name(category))
        if not is_known and name != suggested_names(self._review.run.store, assignments).get(category):
            raise FacError(
                f"category {number} is {assignments.name(category)!r} here, not {name!r}; export the table again"
            )

    def _check_not_renumbered(self, number: int) -> None:
        """Refuse an id that was given out after the sheet was saved, if another result had its own ids by then."""
        first_session = self._review.assignments.first_sessions.get(number)
        # The ids of session 0 follow the labels, and those in the table were kept.
        if not first_session or number in self._review.run.record.numbers.table:
            return
        results, steps = self._review.run.store.results, self._review.run.steps
        saved = self._path.stat().st_mtime
        if results.path(steps[first_session]).stat().st_mtime <= saved:
            return
        others = set(results.paths()) - set(map(results.path, steps))
        if any(path.stat().st_mtime < saved for path in others):
            raise FacError(
                f"session {first_session} has been learnt anew since this file was saved, "
                f"so {number} may be another category now; check the file against fac export and save it again"
            )


def number_or_name(cell: str) -> int | str:
    """A spreadsheet may write 7 as 7.0 or 7,00. With a leading zero, as in 007, it is a name."""
    number = re.fullmatch(r"(0|[1-9][0-9]{0,8})(?:[.,]0{1,2})?", cell)
    return int(number[1]) if number else cell
