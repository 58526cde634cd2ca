"""Decisions from a spreadsheet."""

import re
from pathlib import Path

from fac.core.errors import FacError
from fac.review.actions import Action
from fac.review.session import Outcome, ReviewSession
from fac.sources.tables import TableRow, read_table
from fac.store.reviews import standing

_COLUMNS = frozenset({"category", "action", "value", "session", "id"})


def apply_sheet(review: ReviewSession, path: Path) -> Outcome:
    """Rows are carried out in order, and those without an action are passed over. One bad row stops them all."""
    rows = [
        row for row in read_table(path, required="action", known=_COLUMNS, may_be_blank=True) if _is_meant(path, row)
    ]
    if not rows:
        raise FacError(f"{path} has no row with an action; fill some in")
    with review.recording(path.name.encode(errors="replace").decode()) as recorder:
        earlier = [decision for entry in standing(review.history.log) for decision in entry.decisions]
        halved = {own.category.id for own in earlier if own.action == "split" and own.category and not own.images}
        orders = []
        try:
            for row in rows:
                orders.append(_order(review, dict.fromkeys(_COLUMNS, "") | row.cells))
            for position, (row, order) in enumerate(zip(rows, orders, strict=True)):
                if _is_repeated_split(review, order, halved):
                    recorder.notes.append(f"line {row.line} was passed over: that has been split already")
                    continue
                _check_not_taken(review, order, orders[position + 1 :])
                recorder.order(order)
        except FacError as error:
            raise FacError(f"{path}, line {row.line}: {error}") from error
    return recorder.outcome


def _is_meant(path: Path, row: TableRow) -> bool:
    if row.cells.get("value") and not row.cells["action"]:
        raise FacError(f"{path}, line {row.line} has a value but no action; fill it in")
    return bool(row.cells["action"])


def _order(review: ReviewSession, cells: dict[str, str]) -> Action:
    action, session = cells["action"].lower(), _number_or_name(cells["session"])
    if isinstance(session, str) and session:
        raise FacError(f"the session cannot be {session!r}; write a whole number")
    image = cells["id"] if cells["id"] in review.rows else _unguarded(cells["id"]).replace("\\", "/")
    return Action(
        action,
        _number_or_name(cells["category"]) if cells["category"] else None,
        _number_or_name(cells["value"]) if action in ("merge", "distinct", "move") else _unguarded(cells["value"]),
        (review.row(None if isinstance(session, str) else session, image),) if image else (),
    )


def _number_or_name(cell: str) -> int | str:
    number = re.fullmatch(r"(0|[1-9][0-9]{0,8})(?:[.,]0{1,2})?", cell)
    return int(number[1]) if number else _unguarded(cell)


def _unguarded(cell: str) -> str:
    """Without the mark by which an export keeps text from being run as a formula."""
    return re.sub(r"^'(?=[=+@-])", "", cell)


def _is_repeated_split(review: ReviewSession, order: Action, halved: set[int]) -> bool:
    """Every other row changes nothing the second time, so a file can be added to and applied again."""
    if order.action != "split":
        return False
    if order.images:
        assignments, row = review.assignments, order.images[0]
        return bool(assignments.status[row] == "reviewed" and assignments.categories[row] in assignments.parents)
    return order.category is not None and review.actions.category(order.category) in halved


def _check_not_taken(review: ReviewSession, order: Action, later: list[Action]) -> None:
    """Giving two categories one name merges them, which someone who is swapping their names does not mean."""
    if (
        order.action != "name"
        or order.category is None
        or (holder := review.assignments.named(str(order.value))) is None
    ):
        return
    renamed = {
        own.category for own in later if own.action == "name" and review.assignments.named(str(own.value)) != holder
    }
    if holder != review.actions.category(order.category) and renamed & {holder, review.assignments.labels[holder]}:
        raise FacError(f"{order.value!r} is the name of category {holder} until a later row; rename that one first")
