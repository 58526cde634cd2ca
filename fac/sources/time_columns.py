"""A table's columns of times. Whether the day or the month comes first can only be told from a whole column."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from fac.core.errors import FacError
from fac.core.times import (
    DATE_COLUMN,
    TIME_COLUMNS,
    TIME_OF_DAY,
    YEAR_LAST,
    AmbiguousTime,
    NoTime,
    read_time,
    time_texts,
)
from fac.sources.tables import TableRow

ADVICE = "write it as in 2025-04-21 18:40:00, with an offset such as +02:00 if it has one"


def standardise_times(path: Path, rows: Sequence[TableRow]) -> Sequence[TableRow]:
    """Put the year first in each time of a manifest's rows, and refuse one that could be read in two ways."""
    names = {name for row in rows for name in row.cells}
    columns = {name for name in names if name.lower() in TIME_COLUMNS}
    if not columns:
        return rows
    if any(TIME_OF_DAY.fullmatch(row.cells.get(name, "")) for row in rows for name in columns):
        columns |= {name for name in names if name.lower() == DATE_COLUMN}
    rows = put_year_first(rows, columns)
    for row in rows:
        for text in time_texts(row.cells):
            try:
                read_time(text)
            except AmbiguousTime as cause:
                raise FacError(f"{path}, line {row.line} has the time {text!r}, which {cause}; {ADVICE}") from None
            except NoTime:  # the column may be about something else, and `time_warnings` tells of it
                continue
    return rows


def put_year_first(rows: Sequence[TableRow], columns: Collection[str]) -> Sequence[TableRow]:
    """Dates that end in their year are turned round, if the ``columns`` leave only one way to read them."""
    dates = [date for row in rows for name in columns if (date := YEAR_LAST.match(row.cells.get(name, "")))]
    is_day_first, is_month_first = (any(int(date[place]) > 12 for date in dates) for place in (1, 2))
    if not dates or (is_day_first == is_month_first and any(int(date[1]) != int(date[2]) for date in dates)):
        return rows
    day, month = (1, 2) if is_day_first else (2, 1)

    def turned(cell: str) -> str:
        date = YEAR_LAST.match(cell)
        return f"{date[3]}-{date[month]:0>2}-{date[day]:0>2}{cell[date.end() :]}" if date else cell

    return [
        replace(row, cells={name: turned(cell) if name in columns else cell for name, cell in row.cells.items()})
        for row in rows
    ]
