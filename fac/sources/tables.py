"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from fac.core.errors import FacError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # rows; a round number that leaves room for a title and notes above it
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)
_FIGURE = re.compile(r"[-+0-9.,%'\s]+")


@dataclass(frozen=True)
class TableRow:
    line: int
    cells: dict[str, str]


def read_table(path: Path, *, required: str, known: frozenset[str], may_be_blank: bool = False) -> Iterator[TableRow]:
    """The rows below the header, which is the first row to name the ``required`` column. A row of totals is none.

    Headers in ``known`` are matched in any case and come back in lower case; others stay as typed.
    Cells are text, without the spaces around them.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FacError(f"{path} is not UTF-8 text (byte {error.start}); save it as 'CSV UTF-8'") from error
    if "\0" in text:
        raise FacError(f"{path} is not UTF-8 text (it holds NUL bytes); save it as 'CSV UTF-8'")
    delimiter, titles = _find_header(path, text, required)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        header = _names(path, next(islice(reader, titles, None)), known)
        lowered = [name.lower() for name in header]
        line = reader.line_num + 1
        for record in reader:
            cells = [cell.strip() for cell in record]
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
            line = reader.line_num + 1
    except csv.Error as error:
        raise FacError(f"{path}, line {reader.line_num}: {error}; check its quotation marks") from error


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
        for position, record in enumerate(islice(reader, _HEADER_WITHIN)):
            if required in [cell.strip().lower() for cell in record]:
                found.append((position, delimiter))
                break
    if not found:
        raise FacError(f"{path} has no {required!r} column; add a header row that names one")
    position, delimiter = min(found, key=lambda place: place[0])
    return delimiter, position


def _names(path: Path, record: list[str], known: frozenset[str]) -> list[str]:
    typed = [cell.strip() for cell in record]
    names = [name.lower() if name.lower() in known else name for name in typed]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise FacError(f"{path} has two columns named {repeated[0]!r}; rename or remove one")
    return names
