"""Frames that follow each other within seconds at one site are a burst."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from fac.core.times import NO_TIME, as_instants, is_midnight
from fac.core.types import Item

# Round numbers. The last two end a burst where a camera fires without pause, or its clock stands still.
BURST_GAP = timedelta(seconds=10)
LONGEST_BURST = timedelta(minutes=1)
_MOST_FRAMES = 30


def group_bursts(items: Sequence[Item], *, fixed_camera: bool) -> list[Item]:
    """Give each burst's frames a group, unless they have one. ``fixed_camera`` says that all are a camera's frames.

    A frame with several boxes is left out, since those may be of several species. So is one with only a date.
    """
    boxes = Counter((item.path, item.frame) for item in items)
    by_camera: dict[tuple[str, str], list[tuple[datetime, int]]] = defaultdict(list)
    for row, item in enumerate(items):
        may_join = not item.group and boxes[item.path, item.frame] == 1 and (fixed_camera or _is_camera_frame(item))
        if may_join and (time := item.time) and not is_midnight(time):
            by_camera[item.site, item.deployment].append((time, row))
    grouped = list(items)
    for timed in by_camera.values():
        times = as_instants([time for time, _ in timed])
        frames = [(time, items[row].id, row) for time, (_, row) in zip(times, timed, strict=True)]
        for rows in _split_at_gaps(sorted(frames)):
            for row in rows if len(rows) > 1 else ():
                grouped[row] = replace(items[row], group=items[rows[0]].id)
    return grouped


def _is_camera_frame(item: Item) -> bool:
    """A site and a time are not enough, since the objects that are cut out of a plankton sample share those too.

    A camera writes the time into the file, and a detector's box or a deployment also shows that there was a camera.
    """
    return bool(item.site and (item.taken != NO_TIME or item.box or item.deployment))


def _split_at_gaps(frames: list[tuple[datetime, str, int]]) -> Iterator[list[int]]:
    start = last = frames[0][0]
    rows: list[int] = []
    for time, _, row in frames:
        if time - last > BURST_GAP or time - start > LONGEST_BURST or len(rows) == _MOST_FRAMES:
            yield rows
            start, rows = time, []
        rows.append(row)
        last = time
    yield rows
