"""Writes a table in the format that its file's suffix names. Text stays text in all of them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec

from fac.core.cells import as_unicode
from fac.core.errors import FacError
from fac.core.files import atomic_write, write_csv

Cell = str | int | float | None
Records = Sequence[Sequence[Cell]]

_PATH_COLUMNS = ("path", "file")  # the second is the path as a detector's file spells it
_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS = 1_048_576, 16_384  # Excel's limits


class RelativePaths:
    """Spells the paths of photos in the home folder without naming it, as that would name the user's account.

    They start at the ``folder`` if that is in the home folder too, and otherwise at ``~/``. Other paths stay whole.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - never raises
        self._prefix = cache(self._spell_folder)

    def spell(self, path: str) -> str:
        """With ``./`` before it, a name needs no guard against being run as a formula."""
        if not path.startswith(f"{self._home}{os.sep}"):
            return path
        folder, name = os.path.split(path)
        spelt = self._prefix(folder) + name
        return f"./{spelt}" if spelt[0] in "=+-@'" else spelt

    def enters_home(self, path: Path) -> bool:
        """Whether the way from the folder to the ``path`` would name the home folder."""
        return path.is_relative_to(self._home) and not self._folder.is_relative_to(self._home)

    def _spell_folder(self, text: str) -> str:
        folder = Path(text)
        if self.enters_home(folder):
            folder = "~" / folder.relative_to(self._home)
        else:
            folder = Path(os.path.relpath(folder, self._folder))
        return folder.as_posix().rstrip("/") + "/" if folder.parts else ""


def write_table(path: Path, header: Sequence[str], records: Records, suffix: str | None = None) -> None:
    """A suffix other than .tsv, .xlsx, .parquet and .json gives CSV. No photo's path names the home folder."""
    suffix = suffix or path.suffix.lower()
    rows = [header, *_with_relative_paths(path.parent, header, records)]
    write = {".xlsx": _write_workbook, ".parquet": _write_parquet, ".json": _write_json}.get(suffix)
    if write is None:
        write_csv(path, (map(_as_text, row) for row in rows), "\t" if suffix == ".tsv" else ",")
        return
    with atomic_write(path) as temporary:
        write(temporary, [list(map(_as_value, row)) for row in rows])


def _with_relative_paths(folder: Path, header: Sequence[str], records: Records) -> Iterator[list[Cell]]:
    paths = RelativePaths(folder)
    positions = [position for position, name in enumerate(header) if name in _PATH_COLUMNS]
    for record in map(list, records):
        for position in positions:
            record[position] = paths.spell(str(record[position]))
        yield record


def _as_text(cell: Cell) -> str:
    """R reads ``NA`` as a missing value."""
    return "NA" if cell is None else f"{cell:.4f}" if isinstance(cell, float) else str(cell)


def _as_value(cell: Cell) -> Cell:
    return as_unicode(cell) if isinstance(cell, str) else round(cell, 4) if isinstance(cell, float) else cell


def _write_workbook(path: Path, rows: Records) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(rows) > _MOST_SHEET_ROWS or len(rows[0]) > _MOST_SHEET_COLUMNS:
        raise FacError(f"a workbook cannot hold {len(rows) - 1:,} x {len(rows[0]):,} cells; write .csv or .parquet")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("fac")
    sheet.freeze_panes = "A2"

    def text_cell(text: str) -> object:
        # XML cannot hold control characters, so the format spells them as _xHHHH_.
        spelt = re.sub(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)", lambda m: f"_x{ord(m[0]):04X}_", text)
        cell = WriteOnlyCell(sheet, spelt)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in rows:
        sheet.append([(text_cell(cell) if cell else None) if isinstance(cell, str) else cell for cell in row])
    workbook.save(path)


def _write_parquet(path: Path, rows: Records) -> None:
    import pyarrow
    from pyarrow import parquet

    columns = {name: cells for name, *cells in zip(*rows, strict=True)}
    with path.open("wb") as file:
        parquet.write_table(pyarrow.table(columns), file)


def _write_json(path: Path, rows: Records) -> None:
    header, *records = rows
    path.write_bytes(msgspec.json.encode([dict(zip(header, row, strict=True)) for row in records]) + b"\n")
