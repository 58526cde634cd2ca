"""Frames that follow each other within seconds at one site are a burst."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from fac.core.times import instants, is_midnight
from fac.core.types import Item

# Round numbers. The last two end a burst where a camera fires without pause, or its clock stands still.
BURST_GAP = timedelta(seconds=10)
LONGEST_BURST = timedelta(minutes=1)
_MOST_FRAMES = 30
_BURSTS_MEASURED = 5  # at a site


def with_bursts(items: Sequence[Item], *, one_camera: bool) -> list[Item]:
    """Each burst's frames get a group, unless they have one. Without a site they do only for ``one_camera``.

    A frame with several boxes is left out, since those may be of several species. So is one with only a date.
    """
    boxes = Counter((item.path, item.frame) for item in items)
    by_camera: dict[tuple[str, str], list[tuple[datetime, str, int]]] = defaultdict(list)
    for row, item in enumerate(items):
        if (item.site or one_camera) and not item.group and boxes[item.path, item.frame] == 1 and (time := item.time):
            by_camera[item.site, item.deployment] += [] if is_midnight(time) else [(time, item.id, row)]
    grouped = list(items)
    for of_camera in filter(None, by_camera.values()):
        times = instants([time for time, _, _ in of_camera])
        frames = [(time, name, row) for time, (_, name, row) in zip(times, of_camera, strict=True)]
        bursts = [rows for rows in _bursts(sorted(frames)) if len(rows) > 1]
        if one_camera or not _are_cut_out([[items[row] for row in rows] for rows in bursts[:_BURSTS_MEASURED]]):
            for rows in bursts:
                for row in rows:
                    grouped[row] = replace(items[row], group=items[rows[0]].id)
    return grouped


def _are_cut_out(bursts: Sequence[Sequence[Item]]) -> bool:
    """A camera's frames have one size. A plankton imager's objects share a time too, but each is cut to its own."""
    return all(len({_pixel_size(item.path) for item in burst} - {None}) > 1 for burst in bursts)


def _pixel_size(path: str) -> tuple[int, ...] | None:
    from PIL import Image

    warnings.filterwarnings("ignore", module=r"PIL\.")  # a camera's 100 megapixels are nothing to warn of
    try:
        with Image.open(path, formats=("JPEG", "PNG", "TIFF", "BMP")) as file:
            return tuple(sorted(file.size))  # a hand-held camera may be turned
    except Exception:  # it is of another format, or embedding it will say why
        return None


def _bursts(frames: list[tuple[datetime, str, int]]) -> Iterator[list[int]]:
    start = last = frames[0][0]
    rows: list[int] = []
    for time, _, row in frames:
        if time - last > BURST_GAP or time - start > LONGEST_BURST or len(rows) == _MOST_FRAMES:
            yield rows
            start, rows = time, []
        rows.append(row)
        last = time
    yield rows
