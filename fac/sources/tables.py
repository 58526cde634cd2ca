"""Tables as people and spreadsheets save them."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

from fac.core.cells import unguarded
from fac.core.errors import FacError
from fac.core.limits import check_file_size
from fac.sources.text_files import CODE_PAGE, read_text
from fac.sources.workbooks import parquet_records, sheets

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
    apart: str = ""  # as in `Item`
    unread: str = ""  # why its file is to be skipped
    is_from_megadetector: bool = False  # whose boxes are not always in the upright frame


class NoHeaderError(FacError):
    """The table lacks the column that is required of it."""


def read_table(
    path: Path, *, required: str, known: frozenset[str], may_be_blank: bool = False, code_page: str = CODE_PAGE
) -> Iterator[TableRow]:
    """The rows below the header, which is the first row to name the ``required`` column. A row of totals is none.

    Headers in ``known`` are matched in any case and come back in lower case; others stay as typed.
    Cells are text, without the spaces around them and the apostrophe by which an export guards a formula.
    """
    check_file_size(path, path.stat().st_size)
    reader = {".xlsx": _workbook_records, ".parquet": _parquet_records}.get(path.suffix.lower())
    records = reader(path, required) if reader else _text_records(path, read_text(path, code_page), required)
    header = _names(path, next(records)[1], known)
    lowered = [name.lower() for name in header]
    required = header[lowered.index(required)]
    for line, record in records:
        cells = [unguarded(cell.strip()) for cell in record]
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


def _text_records(path: Path, text: str, required: str) -> Records:
    """From the header on."""
    delimiter, titles = _find_header(path, text, required)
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


def _workbook_records(path: Path, required: str) -> Records:
    """Of the one sheet that has the header."""
    with path.open("rb") as file:
        if file.read(len(BOM_UTF8)) == BOM_UTF8:  # an export of format 1, which is CSV whatever its suffix
            return _text_records(path, read_text(path), required)
    found = {}
    for name, rows in sheets(path).items():
        if (position := _header_position(rows, required)) is not None:
            found[name] = islice(enumerate(rows, 1), position, None)
    if len(found) > 1:
        raise FacError(f"{path} has a {required!r} column in the sheets {', '.join(map(repr, found))}; keep one")
    if not found:
        raise _no_header(path, required)
    return found.popitem()[1]


def _parquet_records(path: Path, required: str) -> Records:
    records = parquet_records(path)
    header = next(records)
    if _header_position([header], required) is None:
        raise _no_header(path, required)
    return enumerate(chain([header], records), 1)


def _is_total(cells: list[str]) -> bool:
    """A word such as "Total", and then nothing but numbers."""
    filled = filter(None, cells)
    return bool(_TOTAL.fullmatch(next(filled))) and all(map(_FIGURE.fullmatch, filled))


def _find_header(path: Path, text: str, required: str) -> tuple[str, int]:
    """The delimiter, and how many rows stand above the header."""
    found = []
    opening = text[: csv.field_size_limit()]  # so that a wrong delimiter cannot make a field too long
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(opening, newline=""), delimiter=delimiter, skipinitialspace=True)
        if (position := _header_position(reader, required)) is not None:
            found.append((position, delimiter))
    if not found:
        raise _no_header(path, required)
    position, delimiter = min(found, key=lambda place: place[0])
    return delimiter, position


def _header_position(records: Iterable[list[str]], required: str) -> int | None:
    for position, record in enumerate(islice(records, _HEADER_WITHIN)):
        if required in [cell.strip().lower() for cell in record]:
            return position
    return None


def _no_header(path: Path, required: str) -> FacError:
    return NoHeaderError(f"{path} has no {required!r} column; add a header row that names one")


def _names(path: Path, record: list[str], known: frozenset[str]) -> list[str]:
    typed = [unguarded(cell.strip()) for cell in record]
    names = [name.lower() if name.lower() in known else name for name in typed]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise FacError(f"{path} has two columns named {repeated[0]!r}; rename or remove one")
    return names
