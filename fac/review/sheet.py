"""Decisions from a spreadsheet."""

import re
from pathlib import Path

from fac.core.decisions import HASH_DIGITS
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.review.actions import Action
from fac.review.recorder import Outcome, Recorder
from fac.review.session import ReviewSession
from fac.review.sheet_ids import check_name_beside, check_not_a_name, check_not_renumbered
from fac.sources.tables import TableRow, read_table
from fac.store.reviews import entries_in_force

_COLUMNS = frozenset({"category", "action", "value", "session", "id", "name"})


def apply_sheet(review: ReviewSession, path: Path) -> Outcome:
    """Rows are applied in order, and those without an action are passed over. One bad row stops them all."""
    table = read_table(path, required="action", known=_COLUMNS, may_be_blank=True)
    rows = [row for row in table if _has_action(path, row)]
    if not rows:
        raise FacError(f"{path} has no row with an action; fill some in")
    with review.recording(path.name.encode(errors="replace").decode()) as recorder:
        already_split = _categories_split_whole(review)
        rows = _not_yet_carried_out(review, rows, recorder)
        actions = []
        try:
            for row in rows:
                actions.append(_read_action(review, path, _cells(row)))
            for position, (row, action) in enumerate(zip(rows, actions, strict=True)):
                if _is_repeated_split(review, action, already_split):
                    recorder.notes.append(f"line {row.line} was passed over: that has been split already")
                    continue
                _check_not_taken(review, action, actions[position + 1 :])
                recorder.act(action)
        except FacError as error:
            raise FacError(f"{path}, line {row.line}: {error}") from error
    return recorder.outcome


def _has_action(path: Path, row: TableRow) -> bool:
    if row.cells.get("value") and not row.cells["action"]:
        raise FacError(f"{path}, line {row.line} has a value but no action; fill it in")
    return bool(row.cells["action"])


def _cells(row: TableRow) -> dict[str, str]:
    return dict.fromkeys(_COLUMNS, "") | row.cells


def _not_yet_carried_out(review: ReviewSession, rows: list[TableRow], recorder: Recorder) -> list[TableRow]:
    """By what the rows say, whatever their file is called: since then their ids and names may have changed hands."""
    entries = {row: entry.number for entry in entries_in_force(review.history.log) for row in entry.sheet_rows}
    digests = [_row_digest(row) for row in rows]
    recorder.sheet_rows = [content for content in dict.fromkeys(digests) if content not in entries]
    if done := [(row.line, entries[content]) for row, content in zip(rows, digests, strict=True) if content in entries]:
        (line, entry), more = done[0], f", and so were {len(done) - 1:,} more" if len(done) > 1 else ""
        recorder.notes.append(
            f"line {line} was passed over{more}: entry {entry} of the log has carried that out; "
            "to mean it anew, undo the entry, or give the category another way, as in id:7"
        )
    return [row for row, content in zip(rows, digests, strict=True) if content not in entries]


def _row_digest(row: TableRow) -> str:
    """The same after a spreadsheet has saved it."""
    cells = _cells(row)
    said = [_number_or_name(cells[column]) for column in ("category", "value", "session", "id")]
    return digest(cells["action"].lower(), said)[:HASH_DIGITS]


def _read_action(review: ReviewSession, path: Path, cells: dict[str, str]) -> Action:
    action = cells["action"].lower()
    session = _number_or_name(cells["session"])
    if isinstance(session, str) and session:
        raise FacError(f"the session cannot be {session!r}; write a whole number")
    category: int | str | None = _number_or_name(cells["category"]) if cells["category"] else None
    if cells["category"] and not cells["id"]:
        category = _read_category(review, path, cells["category"], _unguarded(cells["name"]))
    takes_category = action in ("merge", "distinct", "move")
    value = _read_category(review, path, cells["value"]) if takes_category else _unguarded(cells["value"])
    image = cells["id"] if cells["id"] in review.rows else _unguarded(cells["id"]).replace("\\", "/")
    if not image:
        return Action(action, category, value)
    row = review.row(None if isinstance(session, str) else session, image)
    return Action(action, category, value, (row,))


def _read_category(review: ReviewSession, path: Path, cell: str, name_beside: str = "") -> int | str:
    """An id or a name. ``id:`` or ``name:`` before a number says which."""
    told = re.fullmatch(r"(id|name):([0-9]{1,9})", cell)
    if told and told[1] == "name":
        return told[2]
    number = int(told[2]) if told else _number_or_name(cell)
    if isinstance(number, str):
        if automatic := re.fullmatch(r"new-([0-9]{1,9})", number):
            check_not_renumbered(review, int(automatic[1]), path)
        return number
    check_not_renumbered(review, number, path)
    if name_beside and number in review.assignments.born:
        check_name_beside(review, number, name_beside)
    elif not told:
        check_not_a_name(review, number)
    return number


def _number_or_name(cell: str) -> int | str:
    """A spreadsheet may write 7 as 7.0 or 7,00. With a leading zero, as in 007, it is a name."""
    number = re.fullmatch(r"(0|[1-9][0-9]{0,8})(?:[.,]0{1,2})?", cell)
    return int(number[1]) if number else _unguarded(cell)


def _unguarded(cell: str) -> str:
    """Without the apostrophe by which an export keeps text from being run as a formula."""
    return re.sub(r"^'(?=[=+@-])", "", cell)


def _categories_split_whole(review: ReviewSession) -> set[int]:
    """Those that the log has split without being given an image to start from."""
    decisions = [decision for entry in entries_in_force(review.history.log) for decision in entry.decisions]
    splits = [decision for decision in decisions if decision.action == "split" and not decision.images]
    return {split.category.id for split in splits if split.category}


def _is_repeated_split(review: ReviewSession, action: Action, already_split: set[int]) -> bool:
    """Every other row changes nothing the second time, so a file can be added to and applied again."""
    if action.action != "split":
        return False
    if action.images:
        assignments = review.assignments
        row = action.images[0]
        return bool(assignments.status[row] == "reviewed" and assignments.categories[row] in assignments.parents)
    return action.category is not None and review.actions.category(action.category) in already_split


def _check_not_taken(review: ReviewSession, action: Action, later: list[Action]) -> None:
    """Giving two categories one name merges them, which someone who is swapping their names does not mean."""
    if action.action != "name" or action.category is None:
        return
    assignments = review.assignments
    holder = assignments.named(str(action.value))
    if holder is None or holder == review.actions.category(action.category):
        return
    namings = [other for other in later if other.action == "name"]
    renamed_later = {other.category for other in namings if assignments.named(str(other.value)) != holder}
    if renamed_later & {holder, assignments.labels[holder]}:
        raise FacError(f"{action.value!r} is the name of category {holder} until a later row; rename that one first")
