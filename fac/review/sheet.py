"""Decisions from a spreadsheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from fac.core.cells import with_raw_bytes
from fac.core.decisions import Decision
from fac.core.errors import FacError
from fac.core.text import MISSING, folded
from fac.exchange.table import NAME_STATUS, SUGGESTED
from fac.review.actions import Action
from fac.review.recorder import Outcome, Recorder
from fac.review.session import ReviewSession
from fac.review.sheet_audit import AuditRows
from fac.review.sheet_ids import check_name_beside, check_not_a_name, check_not_renumbered
from fac.review.sheet_repeats import carried_out_by, row_marks
from fac.sources.tables import TableRow, read_table

_COLUMNS = frozenset({"category", "action", "value", "session", "id", "name", NAME_STATUS})
_SAID = ("category", "value", "session", "id")


class _Line(NamedTuple):
    number: int
    action: Action


def apply_sheet(review: ReviewSession, path: Path) -> Outcome:
    """Rows are applied in order, and those without an action are passed over. One bad row stops them all.

    An audit's row needs no action: a name alone moves that image there, and the word junk discards it.
    """
    table = read_table(path, required="action", known=_COLUMNS, may_be_blank=True)
    rows = [row for row in table if row.cells["action"] or row.cells.get("value", "") not in ("", *MISSING)]
    if not rows:
        raise FacError(f"{path} has no row with an action; fill some in")
    with review.recording(path.name.encode(errors="replace").decode()) as recorder:
        audit = AuditRows(review.history)
        rows = _not_yet_carried_out(review, path, _without_removed(review, audit, rows, recorder), recorder)
        lines = []
        for row in rows:
            with _at(path, row.line):
                lines.append(_Line(row.line, _read_action(review, path, _cells(row), audit)))
        already_split = _categories_split_whole(review) if any(line.action.action == "split" for line in lines) else ()
        for is_about_images, stretch in groupby(enumerate(lines), lambda each: _is_about_one_image(each[1].action)):
            if is_about_images:
                _act_together(review, recorder, path, [line for _, line in stretch])
                continue
            for position, (number, action) in stretch:
                with _at(path, number):
                    if _is_repeated_split(review, action, already_split):
                        recorder.notes.append(f"line {number} was passed over: that has been split already")
                        continue
                    _check_not_taken(review, action, (line.action for line in islice(lines, position + 1, None)))
                    recorder.act(action)
    return recorder.outcome


@contextmanager
def _at(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except FacError as error:
        raise FacError(f"{path}, line {line}: {error}") from error


def _is_about_one_image(action: Action) -> bool:
    return bool(action.images) and action.action in ("move", "label", "confirm", "junk", "restore")


def _act_together(review: ReviewSession, recorder: Recorder, path: Path, lines: list[_Line]) -> None:
    """Rows that say the same of different images become one action, or a long file would take its length squared.

    An image's second row waits for a second round. Within a round, ids and names mean what they did at its start.
    """
    rounds: dict[int, dict[Action, list[_Line]]] = defaultdict(lambda: defaultdict(list))
    mentions: Counter[bytes] = Counter()
    for line in lines:
        content = review.history.placed.hashes[line.action.images[0]]
        category = line.action.category if line.action.action == "confirm" else None  # no other action reads it
        rounds[mentions[content]][replace(line.action, category=category, images=())].append(line)
        mentions[content] += 1

    for groups in rounds.values():
        decisions: list[Decision] = []
        answers = []
        for action, (first, *others) in groups.items():
            images = tuple(line.action.images[0] for line in others)
            if action.action == "label":  # the first may name its whole category
                answers += [first, _Line(first.number, replace(action, images=images))][: 1 + bool(others)]
                continue
            with _at(path, first.number):
                decisions += recorder.decisions_for(replace(action, images=first.action.images + images))
        recorder.apply(decisions)
        for number, action in answers:
            with _at(path, number):
                recorder.act(action)


def _without_removed(
    review: ReviewSession, audit: AuditRows, rows: list[TableRow], recorder: Recorder
) -> list[TableRow]:
    """An audit's file outlasts a removal. Where more ids are unknown than it has lost images, some are mistakes."""

    def is_gone(cells: dict[str, str]) -> bool:
        session = _number_or_name(cells["session"])
        return audit.could_answer(cells) and isinstance(session, int) and not _id_in_run(review, session, cells["id"])

    gone = {row.line for row in rows if is_gone(_cells(row))}
    if not gone or len(gone) > audit.removed():
        return rows
    more = f", and so were {len(gone) - 1:,} more" if len(gone) > 1 else ""
    recorder.notes.append(f"line {min(gone)} was passed over{more}: its image is no longer in the store")
    return [row for row in rows if row.line not in gone]


def _cells(row: TableRow) -> dict[str, str]:
    return dict.fromkeys(_COLUMNS, "") | row.cells


def _not_yet_carried_out(review: ReviewSession, path: Path, rows: list[TableRow], recorder: Recorder) -> list[TableRow]:
    said = [
        (cells["action"].lower(), [_number_or_name(cells[column]) for column in _SAID]) for cells in map(_cells, rows)
    ]
    marks = row_marks(said)
    entries = carried_out_by(marks, review.history, path)
    recorder.sheet_rows = dict(mark for mark, entry in zip(marks, entries, strict=True) if entry is None)
    if done := [(row.line, entry) for row, entry in zip(rows, entries, strict=True) if entry]:
        (line, entry), more = done[0], f", and so were {len(done) - 1:,} more" if len(done) > 1 else ""
        recorder.notes.append(
            f"line {line} was passed over{more}: entry {entry} of the log has carried that out; "
            "to mean it anew, write the row a second time"
        )
    return [row for row, entry in zip(rows, entries, strict=True) if entry is None]


def _read_action(review: ReviewSession, path: Path, cells: dict[str, str], audit: AuditRows) -> Action:
    action = cells["action"].lower()
    session = _number_or_name(cells["session"])
    if isinstance(session, str) and session:
        raise FacError(f"the session cannot be {session!r}; write a whole number")
    category: int | str | None = _number_or_name(cells["category"]) if cells["category"] else None
    if cells["category"] and not cells["id"]:
        category = _read_category(review, path, cells["category"], cells["name"])
    takes_category = action in ("merge", "distinct", "move")
    value = _read_category(review, path, cells["value"]) if takes_category else cells["value"]
    within = None if isinstance(session, str) else session
    images = (review.row(within, _id_in_run(review, within, cells["id"]) or cells["id"]),) if cells["id"] else ()
    if action == "confirm" and cells[NAME_STATUS] == SUGGESTED:  # the person has agreed to the name that they saw
        action, value = "move" if images else "name", cells["name"]
    is_blind = any(audit.is_answer(cells, row) for row in images)
    if not action and not is_blind:
        raise FacError("it has a value but no action; fill it in")
    implied = "junk" if folded(cells["value"]) == "junk" and review.assignments.named("junk") is None else "move"
    return Action(action or implied, category, value, images, is_blind=is_blind)


def _id_in_run(review: ReviewSession, session: int | None, cell: str) -> str:
    """The id that a spreadsheet may have saved so, or empty if the run has none."""
    spellings = cell, with_raw_bytes(cell), str(_number_or_name(cell)).replace("\\", "/")
    return next((spelling for spelling in spellings if review.rows_with_id(session, spelling)), "")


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
    return int(number[1]) if number else cell


def _categories_split_whole(review: ReviewSession) -> set[int]:
    """Those that the log has split without being given an image to start from."""
    log = review.history.log
    decisions = (decision for entry in log.in_force() for decision in log.entry(entry.number).decisions)
    splits = [each for each in decisions if each.action == "split" and each.target and each.target.members]
    return {split.category.id for split in splits if split.category}


def _is_repeated_split(review: ReviewSession, action: Action, already_split: Collection[int]) -> bool:
    """Every other row changes nothing the second time, so a file can be added to and applied again."""
    if action.action != "split":
        return False
    if action.images:
        assignments = review.assignments
        row = action.images[0]
        return bool(assignments.status[row] == "reviewed" and assignments.categories[row] in assignments.split_off)
    return action.category is not None and review.actions.category(action.category) in already_split


def _check_not_taken(review: ReviewSession, action: Action, later: Iterable[Action]) -> None:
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
