"""Images with their categories, as `export` and `predict` give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fac.core.frames import ROWS_SHOWN, data_frame, html_table
from fac.core.subjects import SUBJECT_COLUMN, shown_box
from fac.core.text import counted
from fac.core.types import Assignment, Item, Skipped, StrPath
from fac.exchange.table_files import Cell, write_text_table

_OWN_COLUMNS = ("id", "category", "name", "confidence", "status", "path")
APART = "apart"  # the status of a frame that was not embedded
NAME_STATUS, SUGGESTED = "name_status", "suggested"  # a column, and its cell where nobody has accepted the name
BY_A_PERSON = ("labelled", "reviewed", "junk")  # statuses


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    category: int
    name: str
    confidence: float
    status: str
    path: str
    columns: Mapping[str, str]  # label, truth, group, box, frame, time and the manifest's own, where there are any


@dataclass(frozen=True)
class Table:
    run: str
    rows: list[Row]
    skipped: list[Skipped]
    notes: list[str] = field(default_factory=list)

    def write_csv(self, path: StrPath) -> None:
        """UTF-8 with a byte-order mark. Text that a spreadsheet would run as a formula gets a leading ``'``."""
        write_text_table(Path(path), *laid_out(self.rows))

    def to_frame(self) -> Any:
        """A pandas data frame with the columns of the CSV, and text as it is."""
        return data_frame(*laid_out(self.rows))

    def _repr_html_(self) -> str:
        cut = f", of which these are the first {ROWS_SHOWN}" if len(self.rows) > ROWS_SHOWN else ""
        caption = f"Run {self.run}: {counted(len(self.rows), 'image')}{cut}"
        return html_table(caption, *laid_out(self.rows[:ROWS_SHOWN]), self.notes)


def has_name(row: Row) -> bool:
    """Whether a person has named its category, which is otherwise called by its number."""
    return not re.fullmatch(r"new-[0-9]+( \(unnamed\))*", row.name)


def with_suggestions(rows: Sequence[Row], suggested: Mapping[int, str]) -> list[Row]:
    """The rows of these categories bear the suggested name, and say that it is one."""
    return [
        replace(row, name=suggested[row.category], columns={**row.columns, NAME_STATUS: SUGGESTED})
        if row.category in suggested
        else row
        for row in rows
    ]


def is_suggested(row: Row) -> bool:
    return row.columns.get(NAME_STATUS) == SUGGESTED


def laid_out(rows: Sequence[Row]) -> tuple[list[str], list[list[Cell]]]:
    """The header, and the cells of each row."""
    extras = list(dict.fromkeys(name for row in rows for name in row.columns))
    header = list(_OWN_COLUMNS)
    for name in extras:
        while name.lower() in _OWN_COLUMNS or name in header:
            name = f"manifest_{name}"
        header.append(name)
    records: list[list[Cell]] = []
    for row in rows:
        own: list[Cell] = [row.id, row.category, row.name, float(row.confidence), row.status, row.path]
        records.append([*own, *(row.columns.get(name, "") for name in extras)])
    return header, records


def make_rows(items: Sequence[Item], assignment: Assignment, names: Mapping[int, str]) -> list[Row]:
    verdicts = zip(*(array.tolist() for array in vars(assignment).values()), strict=True)
    return [
        Row(item.id, category, names[category], confidence, status, item.path, _columns(item))
        for item, (category, confidence, status) in zip(items, verdicts, strict=True)
    ]


def apart_rows(items: Sequence[Item]) -> list[Row]:
    """They are in no category, and are taken at their source's word."""
    return [Row(item.id, -1, item.apart, 1.0, APART, item.path, _columns(item)) for item in items]


def _columns(item: Item) -> dict[str, str]:
    fields = {"label": item.label, "truth": item.truth, "group": item.group, "box": item.box, "frame": item.frame}
    columns = {name: value for name, value in fields.items() if value} | dict(item.columns)
    if box := shown_box(item):
        columns[SUBJECT_COLUMN] = box
    if (time := item.time) and not any(cell for name, cell in columns.items() if name.lower() == "time"):
        columns[next((name for name in columns if name.lower() == "time"), "time")] = time.isoformat()
    return columns
