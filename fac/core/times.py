"""When a photo was taken. A time with an offset from UTC is an instant, and one without is what a clock showed."""

import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

TIME_COLUMNS = ("time", "timestamp", "datetime")  # of a manifest, in any case
DATE_COLUMN = "date"  # counts only beside a time of day
NO_TIME = "none"  # stands for the time of a file that has been read, and has none
EARLIEST_YEAR = 2000  # a clock that shows it, or an earlier one, has not been set
LONGEST_PAUSE = timedelta(days=365)  # of a camera at work, between two frames; a round number

YEAR_LAST = re.compile(r"([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4})(?![0-9])\.?")
TIME_OF_DAY = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)?\s*([ap]\.? ?m\.?|Z|[-+][0-9:]{2,5})?", re.I)
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}(:[0-9.]{2,9})?(Z|[-+][0-9]{2}:[0-9]{2})?")
_YEAR_FIRST = re.compile(r"([0-9]{4})[-:/.] ?([0-9]{1,2})[-:/.] ?([0-9]{1,2})(?![0-9])\.?")
_COMPACT = re.compile(r"((?:19|20)[0-9]{6})(?:[T_ -]?([0-9]{6})(Z|[-+][0-9]{4})?)?")
_SHORT_YEAR = re.compile(r"[0-9]{1,2}[-/. ]([0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{1,2}(?![0-9:])")
_NAMED_MONTH = re.compile(r"(?=.*\b[0-9]{4}\b).*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_LONGEST_TEXT = 64  # characters; a round number


class NoTime(ValueError):
    """Text that is no time. The message completes "this cell ..."."""


class AmbiguousTime(NoTime):
    """The text is a time, but could be more than one."""


def read_time(text: str) -> datetime:
    """Parse a time to the second, or raise `NoTime`. A date alone stands for its midnight."""
    text = text.strip()
    try:
        time = datetime.fromisoformat(text) if _ISO.fullmatch(text) else _typed_time(text)
        time.utcoffset()  # one of a day or more fails only when it is used
    except NoTime:
        raise
    except (ValueError, OverflowError) as error:
        raise NoTime("is not a date and time of the calendar") from error
    return time.replace(microsecond=0) if time.microsecond else time


def parse_time(text: str) -> datetime | None:
    try:
        return read_time(text) if text else None
    except NoTime:
        return None


@lru_cache(maxsize=1 << 16)
def _typed_time(text: str) -> datetime:
    from dateutil.parser import parse

    # dateutil would take EXIF's date for a time of day, and "UTC+2" for two hours west, as POSIX does.
    text = re.sub(r"(UTC|GMT) ?(?=[-+])", "", _with_plain_date(text))
    text = re.sub(r"(?<= )([0-9]{1,2})\.([0-9]{2})(?:\.([0-9]{2}))?(?![0-9.:])", _with_colons, text)
    text = re.sub(r"([ap])\. m\.", r"\1m", text)
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    # dateutil fills in what the text lacks from the default.
    time, other = (parse(text, default=datetime(2000, part, part), tzinfos=_zone) for part in (1, 3))
    if time != other:
        raise NoTime("has no day")
    return time


def _with_plain_date(text: str) -> str:
    """Only a date that can be read in one way is left to dateutil, which would guess at the others."""
    if len(text) > _LONGEST_TEXT:
        raise NoTime("is not a date")
    if date := _YEAR_FIRST.match(text):
        return f"{date[1]}-{date[2]:0>2}-{date[3]:0>2} {text[date.end() :].lstrip('T_, ')}"
    if date := _COMPACT.fullmatch(text):
        return f"{date[1]}T{date[2] or '000000'}{date[3] or ''}"
    if YEAR_LAST.match(text):
        raise AmbiguousTime("may have the day or the month first")
    if TIME_OF_DAY.fullmatch(text):
        raise NoTime("has no date")
    if _NAMED_MONTH.match(text):
        return text
    if _SHORT_YEAR.match(text):
        raise AmbiguousTime("has a year of two digits, which may be its first number or its last")
    if re.fullmatch(r"[34][0-9]{4}[.,][0-9]+", text):
        raise AmbiguousTime("is a spreadsheet's count of days, from 1900 or from 1904")
    raise NoTime("is a number, not a date" if re.fullmatch(r"[0-9.,]+", text) else "is not a date")


def _with_colons(clock: re.Match[str]) -> str:
    return ":".join(filter(None, clock.groups()))


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name and offset is None:
        raise AmbiguousTime(f"names its zone {name}, and such names differ between countries")
    return None if offset is None else timezone(timedelta(seconds=offset))


def time_texts(columns: Mapping[str, str]) -> list[str]:
    """List a manifest row's times, with its date put before a time of day."""
    texts = [cell for name, cell in columns.items() if cell and name.lower() in TIME_COLUMNS]
    if any(map(TIME_OF_DAY.fullmatch, texts)):
        date = next((cell for name, cell in columns.items() if name.lower() == DATE_COLUMN), "")
        date = re.sub(r"[T ]00:00:00$", "", date)  # a workbook's dates have one
        return [f"{date} {text}".strip() if TIME_OF_DAY.fullmatch(text) else text for text in texts]
    return texts


def time_of(columns: Mapping[str, str], taken: str) -> datetime | None:
    """Prefer a manifest's time to the one at which the file says it was ``taken``, unless it is just that day."""
    times = [time for text in time_texts(columns) if (time := parse_time(text))]
    if times and not is_midnight(times[0]):
        return times[0]
    if taken != NO_TIME and (own := parse_time(taken)):
        times.append(own)
    same_day = (time for time in times if time.date() == times[0].date() and not is_midnight(time))
    return next(same_day, times[0]) if times else None


def is_midnight(time: datetime) -> bool:
    """Whether it may be a date that came without a time of day."""
    return not (time.hour or time.minute or time.second or time.tzinfo)


def without_zone(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def elapsed(start: datetime, end: datetime) -> timedelta:
    """Measure the time between two instants or, if either has no offset, on the clock."""
    return end - start if start.tzinfo and end.tzinfo else without_zone(end) - without_zone(start)


def as_instants(times: Sequence[datetime]) -> list[datetime]:
    """Make one camera's times comparable. One without an offset takes that of the nearest time that has one."""
    zoned = sorted((time for time in times if time.tzinfo), key=without_zone)
    return [
        time if time.tzinfo else time.replace(tzinfo=nearest_time(zoned, time).tzinfo if zoned else UTC)
        for time in times
    ]


def nearest_time(times: Sequence[datetime], time: datetime) -> datetime:
    """Find the nearest of ``times``, which are in the order of the clock."""
    place = bisect(times, without_zone(time), key=without_zone)
    return min(times[max(place - 1, 0) : place + 1], key=lambda other: abs(elapsed(time, other)))


def clock_seconds(time: datetime | None) -> float:
    """Count the seconds on the clock since 1970, or return NaN for no time."""
    return float("nan") if time is None else (without_zone(time) - datetime(1970, 1, 1)).total_seconds()
