"""When a photo was taken. Times are compared as the camera's clock showed them, whatever their zone."""

import re
from datetime import datetime, timedelta

TIME_COLUMNS = ("time", "timestamp", "datetime")  # of a manifest, in any case
NO_TIME = "none"  # stands for the time of a file that has been read, and has none
LONGEST_PAUSE = timedelta(days=365)  # of a camera at work, between two frames; a round number

_DATE_AND_TIME = re.compile(r"([0-9]{4})[-:/]([0-9]{2})[-:/]([0-9]{2})[T ]([0-9]{1,2})(:[0-9]{2}.*)")


def parse_time(text: str) -> datetime | None:
    """A date with the year first, and a time of day, as in ISO 8601 or EXIF. Other orders are ambiguous."""
    if not (parts := _DATE_AND_TIME.fullmatch(text.strip())):
        return None
    year, month, day, hour, rest = parts.groups()
    try:
        return datetime.fromisoformat(f"{year}-{month}-{day}T{hour:0>2}{rest}").replace(microsecond=0)
    except ValueError:
        return None


def on_the_clock(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def seconds(time: datetime | None) -> float:
    """On the clock since 1970, or NaN for no time."""
    return float("nan") if time is None else (on_the_clock(time) - datetime(1970, 1, 1)).total_seconds()
