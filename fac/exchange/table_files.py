"""Writes a table in the format that its file's suffix names. Text stays text in all of them."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from fac.core.cells import as_unicode
from fac.core.errors import FacError
from fac.core.files import atomic_write, write_csv
from fac.exchange.shared_paths import Cell, spell_records

Records = Sequence[Sequence[Cell]]

_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS = 1_048_576, 16_384  # Excel's limits


def write_table(path: Path, header: Sequence[str], records: Records, suffix: str | None = None) -> None:
    """A suffix other than .tsv, .xlsx, .parquet and .json gives CSV. No path in it names the user's account."""
    suffix = suffix or path.suffix.lower()
    rows = [header, *spell_records(path.parent, header, records)]
    write = {".xlsx": _write_workbook, ".parquet": _write_parquet, ".json": _write_json}.get(suffix)
    if write is None:
        write_csv(path, (map(_as_text, row) for row in rows), "\t" if suffix == ".tsv" else ",")
        return
    with atomic_write(path) as temporary:
        write(temporary, [list(map(_as_value, row)) for row in rows])


def _as_text(cell: Cell) -> str:
    """R reads ``NA`` as a missing value."""
    if isinstance(cell, str):
        return cell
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
