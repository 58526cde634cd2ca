"""A table as the file that its suffix names. Text stays text in all of them."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from fac.core.cells import as_unicode
from fac.core.errors import FacError
from fac.core.extras import require
from fac.core.files import replacing, write_csv

Cell = str | int | float | None
Records = Sequence[Sequence[Cell]]

_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS = 1_048_576, 16_384  # Excel's limits


def write_table(path: Path, header: Sequence[str], records: Records) -> None:
    """A suffix other than .tsv, .xlsx, .parquet and .json gives CSV."""
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        write_text_table(path, header, records, "\t" if suffix == ".tsv" else ",")
        return
    check_writable(path)
    with replacing(path) as temporary:
        _WRITERS[suffix](temporary, list(map(as_unicode, header)), [list(map(_valid, row)) for row in records])


def check_writable(path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        require("pyarrow", "parquet", f"writing {path}")


def write_text_table(path: Path, header: Sequence[str], records: Records, delimiter: str = ",") -> None:
    write_csv(path, (map(_text, row) for row in [header, *records]), delimiter)


def _text(cell: Cell) -> str:
    """R reads ``NA`` as a missing value."""
    return "NA" if cell is None else f"{cell:.4f}" if isinstance(cell, float) else str(cell)


def _valid(cell: Cell) -> Cell:
    return as_unicode(cell) if isinstance(cell, str) else round(cell, 4) if isinstance(cell, float) else cell


def _write_workbook(path: Path, header: Sequence[str], records: Records) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(records) >= _MOST_SHEET_ROWS or len(header) > _MOST_SHEET_COLUMNS:
        raise FacError(f"a workbook cannot hold {len(records):,} x {len(header):,} cells; write .csv or .parquet")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("fac")
    sheet.freeze_panes = "A2"

    def as_text(text: str) -> object:
        # XML cannot hold control characters, so the format spells them as _xHHHH_.
        spelt = re.sub(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)", lambda m: f"_x{ord(m[0]):04X}_", text)
        cell = WriteOnlyCell(sheet, spelt)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in [header, *records]:
        sheet.append([(as_text(cell) if cell else None) if isinstance(cell, str) else cell for cell in row])
    workbook.save(path)


def _write_parquet(path: Path, header: Sequence[str], records: Records) -> None:
    import pyarrow
    from pyarrow import parquet

    columns = {name: [row[position] for row in records] for position, name in enumerate(header)}
    with path.open("wb") as file:
        parquet.write_table(pyarrow.table(columns), file)


def _write_json(path: Path, header: Sequence[str], records: Records) -> None:
    path.write_bytes(msgspec.json.encode([dict(zip(header, row, strict=True)) for row in records]) + b"\n")


_WRITERS: dict[str, Callable[[Path, Sequence[str], Records], None]] = {
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".json": _write_json,
}
