"""Images with their categories, as the exporters take them and as `export` and `predict` return them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from fac.core.frames import ROWS_SHOWN, data_frame, html_table
from fac.core.subjects import SUBJECT_COLUMN, shown_box
from fac.core.text import counted
from fac.core.types import Assignment, Item, Skipped, StrPath
from fac.exchange.shared_paths import Cell
from fac.exchange.table_files import write_table

EXCLUDED = "apart"  # the status of a frame that was not embedded
NAME_STATUS, SUGGESTED = "name_status", "suggested"  # a column, and its cell where nobody has accepted the name


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    category: int
    name: str
    confidence: float
    status: str
    path: str
    columns: Mapping[str, str]  # label, truth, group, box, frame, time and the manifest's own, where there are any


@dataclass(frozen=True, slots=True)
class Result:
    """An image and its assignment. The defaults are those of an excluded frame, which is in no category.

    To add a column to every table, add a field here. `list_results` fills it from the `Assignment` array of that name.
    """

    item: Item
    name: str
    category: int = -1
    confidence: float = 1.0
    status: str = EXCLUDED
    session: int | None = None  # only in an export of every session
    name_status: str = ""

    @property
    def has_name(self) -> bool:
        """Whether a person has named its category, which is otherwise called by its number."""
        return not re.fullmatch(r"new-[0-9]+( \(unnamed\))*", self.name)

    @property
    def is_checked(self) -> bool:
        """Whether a person has labelled or judged the image."""
        return self.status in ("labelled", "reviewed", "junk")

    def to_row(self) -> Row:
        item = self.item
        columns = {name: str(value) for name in _OPTIONAL_COLUMNS if (value := getattr(self, name)) not in (None, "")}
        columns |= _image_columns(item)
        return Row(item.id, self.category, self.name, self.confidence, self.status, item.path, columns)


_FIXED_COLUMNS = [each.name for each in fields(Row) if each.name != "columns"]
_OPTIONAL_COLUMNS = [each.name for each in fields(Result) if each.name not in ("item", *_FIXED_COLUMNS)]


@dataclass(frozen=True)
class Table:
    run: str
    rows: list[Row]
    skipped: list[Skipped]
    notes: list[str] = field(default_factory=list)
    written: dict[str, int] = field(default_factory=dict)  # how many images went into each file or folder

    def write_csv(self, path: StrPath) -> None:
        """Write UTF-8 with a byte-order mark. Text that a spreadsheet would run as a formula gets a leading ``'``."""
        write_table(Path(path), *tabulate(self.rows), suffix=".csv")

    def to_frame(self) -> Any:
        """Return a pandas data frame with the columns of the CSV, but with full paths and with text as it is."""
        return data_frame(*tabulate(self.rows))

    def _repr_html_(self) -> str:
        cut = f", of which these are the first {ROWS_SHOWN}" if len(self.rows) > ROWS_SHOWN else ""
        caption = f"Run {self.run}: {counted(len(self.rows), 'image')}{cut}"
        return html_table(caption, *tabulate(self.rows[:ROWS_SHOWN]), self.notes)


@dataclass(frozen=True)
class Written:
    """What went into one output. Folders and other tools' formats may have no place for some images."""

    results: Sequence[Result]
    notes: list[str]
    skipped: list[Skipped] = field(default_factory=list)


def list_results(
    items: Sequence[Item], assignment: Assignment, names: Mapping[int, str], session: int | None = None
) -> list[Result]:
    """Join each image to its row of the ``assignment``."""
    columns = {name: array.tolist() for name, array in vars(assignment).items()}
    categories = columns.pop("categories")
    return [
        Result(item, names[category], category, session=session, **dict(zip(columns, values, strict=True)))
        for item, category, *values in zip(items, categories, *columns.values(), strict=True)
    ]


def list_excluded(items: Sequence[Item], session: int | None = None) -> list[Result]:
    """Name each excluded frame as its source did: empty, a person or a vehicle."""
    return [Result(item, item.excluded_as, session=session) for item in items if item.excluded_as]


def is_suggested(row: Row) -> bool:
    return row.columns.get(NAME_STATUS) == SUGGESTED


def tabulate(rows: Sequence[Row]) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and each row's cells."""
    extras = list(dict.fromkeys(name for row in rows for name in row.columns))
    header = list(_FIXED_COLUMNS)
    for name in extras:
        while name.lower() in _FIXED_COLUMNS or name in header:
            name = f"manifest_{name}"
        header.append(name)
    fixed_cells = attrgetter(*_FIXED_COLUMNS)
    return header, [[*fixed_cells(row), *(row.columns.get(name, "") for name in extras)] for row in rows]


def _image_columns(item: Item) -> dict[str, str]:
    """An export may come back as a manifest, whose old results must not pass for new ones."""
    own = {"label": item.label, "truth": item.truth, "group": item.group, "box": item.box, "frame": item.frame}
    columns = {name: value for name, value in own.items() if value}
    for name, cell in item.columns.items():
        columns[f"manifest_{name}" if name in _OPTIONAL_COLUMNS else name] = cell
    if box := shown_box(item):
        columns[SUBJECT_COLUMN] = box
    time_columns = [name for name in columns if name.lower() == "time"] or ["time"]
    if not any(map(columns.get, time_columns)) and (time := item.time):
        columns[time_columns[0]] = time.isoformat()
    return columns
