"""Images with their categories, as `export` and `predict` give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fac.core.files import write_csv
from fac.core.types import Assignment, Item, Skipped, StrPath

_OWN_COLUMNS = ("id", "category", "name", "confidence", "status", "path")


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    category: int
    name: str
    confidence: float
    status: str
    path: str
    columns: Mapping[str, str]  # label, truth, group, box and the manifest's own, where there are any


@dataclass(frozen=True)
class Table:
    run: str
    rows: list[Row]
    skipped: list[Skipped]
    notes: list[str] = field(default_factory=list)

    def write_csv(self, path: StrPath) -> None:
        """UTF-8 with a byte-order mark. Text that a spreadsheet would run as a formula gets a leading ``'``."""
        extras = list(dict.fromkeys(name for row in self.rows for name in row.columns))
        header = list(_OWN_COLUMNS)
        for name in extras:
            while name.lower() in _OWN_COLUMNS or name in header:
                name = f"manifest_{name}"
            header.append(name)
        records = [header]
        for row in self.rows:
            cells = [row.id, str(row.category), row.name, f"{row.confidence:.4f}", row.status, row.path]
            records.append(cells + [row.columns.get(name, "") for name in extras])
        write_csv(Path(path), ([escape_formula(cell) for cell in record] for record in records))


def make_rows(items: Sequence[Item], assignment: Assignment, names: Mapping[int, str]) -> list[Row]:
    verdicts = zip(*(array.tolist() for array in vars(assignment).values()), strict=True)
    rows = []
    for item, (category, confidence, status) in zip(items, verdicts, strict=True):
        fields = {"label": item.label, "truth": item.truth, "group": item.group, "box": item.box}
        given = {name: value for name, value in fields.items() if value}
        rows.append(Row(item.id, category, names[category], confidence, status, item.path, {**given, **item.columns}))
    return rows


def escape_formula(cell: str) -> str:
    """With a leading ``'`` where a spreadsheet would run it as a formula. A signed number stays as it is."""
    is_formula = cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-][0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?", cell) else cell
