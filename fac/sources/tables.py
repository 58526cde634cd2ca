"""Tables as people and spreadsheets save them."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

from fac.core.cells import from_cell
from fac.core.errors import FacError
from fac.core.limits import check_file_size
from fac.core.text import MISSING
from fac.sources.text_files import CODE_PAGE, read_text
from fac.sources.workbooks import read_parquet, read_sheets

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # rows; a round number that leaves room for a title and notes above it
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)
_FIGURE = re.compile(r"[-+0-9.,%'\s]+")

# Each record with the number of its first line.
Records = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class TableRow:
    line: int
    cells: dict[str, str]
    # Only the readers of other tools' files give these:
    frame: str = ""  # as in `Item`
    excluded: str = ""  # as `Item.excluded_as`
    unread: str = ""  # why its file is to be skipped
    is_from_megadetector: bool = False  # whose boxes are not always in the upright frame

    def get(self, column: str) -> str:
        """Return the cell of a column that may be absent, and in which R's ``NA`` and its like can only mean empty."""
        cell = self.cells.get(column, "")
        return "" if cell in MISSING else cell


class NoHeaderError(FacError):
    """The table lacks the column that is required of it."""


def has_column(path: Path, name: str) -> bool:
    try:
        next(_read_records(path, name, "latin-1"))  # the name is in ASCII, and any bytes are Latin-1
    except NoHeaderError:
        return False
    return True


def read_table(
    path: Path, *, required: str, known: frozenset[str], may_be_blank: bool = False, code_page: str = CODE_PAGE
) -> Iterator[TableRow]:
    """Yield the rows below the header, which is the first row to name the ``required`` column, except for totals.

    Headers in ``known`` are matched in any case and come back in lower case; others stay as typed.
    Cells are text, without the spaces around them and the apostrophe by which an export guards a formula.
    """
    records = _read_records(path, required, code_page)
    typed = [from_cell(cell.strip()) for cell in next(records)[1]]
    header = [name.lower() if name.lower() in known else name for name in typed]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise FacError(f"{path} has two columns named {repeated[0]!r}; rename or remove one")
    lowered = [name.lower() for name in header]
    required = header[lowered.index(required)]
    for line, record in records:
        cells = [from_cell(cell.strip()) for cell in record]
        if any(cells) and not _is_total(cells) and [cell.lower() for cell in cells] != lowered:
            if any(cells[len(header) :]):
                raise FacError(
                    f"{path}, line {line} has more cells than the header; "
                    "put quotation marks around text with a separator"
                )
            # A column without a name is the row number that pandas and R write.
            named = {name: cell for name, cell in zip_longest(header, cells, fillvalue="") if name}
            if not (named[required] or may_be_blank):
                raise FacError(f"{path}, line {line} has no {required}; fill it in or delete the row")
            yield TableRow(line, named)


def _read_records(path: Path, required: str, code_page: str) -> Records:
    """Return the records from the header on. A workbook must have the header on just one sheet."""
    check_file_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    found: dict[str, Records] = {}
    if suffix == ".parquet":
        rows = read_parquet(path)
        header = next(rows)
        if _find_header([header], required) is not None:
            found[""] = enumerate(chain([header], rows), 1)
    elif suffix == ".xlsx" and not _starts_as_text(path):
        for name, sheet in read_sheets(path).items():
            if (position := _find_header(sheet, required)) is not None:
                found[name] = islice(enumerate(sheet, 1), position, None)
    else:
        text = read_text(path, code_page)
        opening = text[: csv.field_size_limit()]  # so that a wrong delimiter cannot make a field too long
        positions = {}
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(opening, newline=""), delimiter=delimiter, skipinitialspace=True)
            if (position := _find_header(reader, required)) is not None:
                positions[delimiter] = position
        if positions:
            delimiter = min(positions, key=positions.__getitem__)
            found[""] = _parse_csv(path, text, delimiter, positions[delimiter])
    if len(found) > 1:
        raise FacError(f"{path} has a {required!r} column in the sheets {', '.join(map(repr, found))}; keep one")
    if not found:
        raise NoHeaderError(f"{path} has no {required!r} column; add a header row that names one")
    return found.popitem()[1]


def _starts_as_text(path: Path) -> bool:
    """An export of format 1 is CSV whatever its suffix."""
    with path.open("rb") as file:
        return file.read(len(BOM_UTF8)) == BOM_UTF8


def _find_header(records: Iterable[list[str]], required: str) -> int | None:
    """Return how many rows stand above the header, or None if there is no header."""
    for position, record in enumerate(islice(records, _HEADER_WITHIN)):
        if required in [cell.strip().lower() for cell in record]:
            return position
    return None


def _parse_csv(path: Path, text: str, delimiter: str, titles: int) -> Records:
    # An empty last line is no record, unless a quotation mark that was never closed has swallowed it.
    reader = csv.reader(chain(io.StringIO(text, newline=""), [""]), delimiter=delimiter, skipinitialspace=True)
    try:
        numbered = ((reader.line_num, record) for record in islice(reader, titles, None))
        line = 1
        last_line, record = next(numbered)
        for next_last_line, following in numbered:
            yield line, record
            line, last_line, record = last_line + 1, next_last_line, following
        if record:
            raise FacError(f"{path}, line {line} opens a quotation mark that is never closed; close or remove it")
    except csv.Error as error:
        raise FacError(f"{path}, line {reader.line_num}: {error}; check its quotation marks") from error


def _is_total(cells: list[str]) -> bool:
    """Whether the row has a word such as "Total", and then nothing but numbers."""
    filled = filter(None, cells)
    return bool(_TOTAL.fullmatch(next(filled))) and all(map(_FIGURE.fullmatch, filled))
