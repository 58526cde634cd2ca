"""Putting frames in the order of their taking, and cutting a site's into stretches that are searched one by one."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil, inf, isnan
from pathlib import PurePath

from fac.core.groups import item_groups
from fac.core.times import clock_seconds
from fac.core.types import Item

STRETCH_LENGTH = 160  # frames; a round number that is short enough to follow the seasons


def sort_frames(items: Sequence[Item]) -> list[Item]:
    """Sort by site, or else by folder, and there by time, or else by name. The frames of a burst stay together."""
    keys = [_make_sort_key(item) for item in items]
    bursts = [group or row for row, group in enumerate(item_groups(items))]
    firsts: dict[str | int, tuple[str, str, float, str]] = {}
    for key, burst in zip(keys, bursts, strict=True):
        firsts[burst] = min(firsts.get(burst, key), key)
    return [items[row] for row in sorted(range(len(items)), key=lambda row: (firsts[bursts[row]], keys[row]))]


def cut_stretches(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Yield runs of consecutive frames of one site. A burst is cut only where it is longer than a stretch."""
    for _, of_site in groupby(sort_frames(items), lambda item: item.site):
        frames = list(of_site)
        length = ceil(len(frames) / ceil(len(frames) / STRETCH_LENGTH))
        stretch: list[Item] = []
        for frame in frames:
            goes_on = bool(stretch and frame.group) and frame.group == stretch[-1].group
            if len(stretch) >= (2 if goes_on else 1) * length:
                yield stretch
                stretch = []
            stretch.append(frame)
        yield stretch


def _make_sort_key(item: Item) -> tuple[str, str, float, str]:
    time = clock_seconds(item.time)
    folder = "" if item.site else str(PurePath(item.path).parent)
    return item.site, folder, inf if isnan(time) else time, f"{PurePath(item.path).name}/{item.frame:>9}"
