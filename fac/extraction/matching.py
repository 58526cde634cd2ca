"""Recognising the stored images that a source lists again, whatever it is called now and wherever it lies."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os.path import basename, lexists

from fac.core.fingerprints import content_hash
from fac.core.times import NO_TIME
from fac.core.types import Item
from fac.sources.formats.ecotaxa import SEPARATOR
from fac.sources.formats.megadetector import DETECTOR_BOX

_SAME_ANIMAL = 0.3  # the least intersection over union of two boxes; a round number

Matches = dict[int, int]  # from a stored row's index to the position of the listed item that is the same image


def match_images(
    listed: Sequence[Item], rows: Sequence[Item], *, by_content: Callable[[int], bool], is_ecotaxa: bool
) -> Matches:
    """Match by content and place, by content and id, by EcoTaxa's id of an object, or else by content alone.

    The last holds only for the rows, by index, that ``by_content`` allows.
    """

    def list_identities(item: Item) -> Iterator[tuple[str, ...]]:
        yield "location", item.hash, *locate(item)
        yield "id", item.hash, re.sub(r"~[0-9]+$", "", item.id)  # as it was before `merge_items` made it distinct
        if is_ecotaxa and "object_id" in item.columns:
            # That id is unique only within a project, so the image, or the sample and its time, must agree too.
            for object_id in item.columns["object_id"].split(SEPARATOR):
                yield "object", item.hash, object_id
                if item.site:
                    yield "sample", object_id, item.site, item.columns.get("time", "")
        yield "content", item.hash

    hashes = {item.hash for item in listed}
    candidates = [index for index, row in enumerate(rows) if is_ecotaxa or row.hash in hashes]  # few, in a large store
    if not candidates:
        return {}
    positions = {name: position for position, item in enumerate(listed) for name in list_identities(item)}
    matches = {}
    for index in candidates:
        name = next(filter(positions.__contains__, list_identities(rows[index])), None)
        if name and (name[0] != "content" or by_content(index)):
            matches[index] = positions[name]
    return matches


def match_boxes(listed: Sequence[Item], rows: Sequence[Item]) -> Matches:
    """Match the boxes that are new to those that their frames had before, one to one, and the best overlap first.

    A frame without a box stands for one animal: the one that `fac` found in it, or else the largest.
    """
    listed_hashes, stored_hashes = ({item.hash for item in items} for items in (listed, rows))
    has_boxes = any(item.box for item in listed)
    left = [index for index, row in enumerate(rows) if (has_boxes or row.box) and row.hash not in listed_hashes]
    ranked = []
    for number, position in match_files(listed, [rows[index] for index in left]):
        row, item = rows[left[number]], listed[position]
        if item.hash in stored_hashes or row.frame != item.frame:
            continue
        drawn = row.box or row.columns.get(DETECTOR_BOX)
        one, other = (list(map(float, (box or "0,0,1,1").split(","))) for box in (drawn or row.subject, item.box))
        overlap, area = _measure_overlap(one, other)
        is_comparable = drawn and item.box and (max(one) > 1) == (max(other) > 1)  # both in pixels, or neither
        if overlap >= _SAME_ANIMAL or not is_comparable:
            ranked.append((overlap, area, row.path == item.path, left[number], position))

    matches: Matches = {}
    taken = set()
    for *_, index, position in sorted(ranked, reverse=True):
        if index not in matches and position not in taken:
            matches[index] = position
            taken.add(position)
    return matches


def match_files(listed: Sequence[Item], rows: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Yield the index of each row and the position of each listed item that are of one photo, whatever their boxes.

    A box's hash does not show which file it is of. So a file with the row's size, and its name or time, is read,
    unless it is the very file that the row was read from.
    """

    def describe_file(item: Item) -> list[tuple[str, str]]:
        size, name = item.stamp.partition(":")[0], basename(item.path)  # noqa: PTH119 - making a Path is slower
        return [(size, mark) for mark in (name, item.taken) if size and mark not in ("", NO_TIME)]

    positions = defaultdict(list)
    for position, item in enumerate(listed if rows else ()):
        for key in describe_file(item):
            positions[key].append(position)
    sizes = {size for size, _ in positions}
    for index, row in enumerate(rows if positions else ()):
        if row.stamp.partition(":")[0] in sizes:  # which few rows of a large store pass
            alike = dict.fromkeys(position for key in describe_file(row) for position in positions.get(key, ()))
            yield from ((index, position) for position in alike if _shows(listed[position], row))


def locate(item: Item) -> tuple[str, str]:
    """Return a photo's file and its part of that, or the file and id of a row of features."""
    return item.place if item.path else (item.source, item.id)


def is_gone(row: Item) -> bool:
    return bool(row.path) and not lexists(row.path)


def _shows(item: Item, row: Item) -> bool:
    """Whether the item's file holds the row's image."""
    if (item.path, item.stamp) == (row.path, row.stamp):
        return True
    if item.part == row.part:
        return item.hash == row.hash
    try:
        return content_hash(replace(row, path=item.path)) == row.hash
    except OSError:  # an empty frame may have been deleted
        return False


def _measure_overlap(one: Sequence[float], other: Sequence[float]) -> tuple[float, float]:
    """Return the intersection over union of two boxes, and the sum of their areas."""
    width, height = (
        max(min(one[axis] + one[axis + 2], other[axis] + other[axis + 2]) - max(one[axis], other[axis]), 0)
        for axis in (0, 1)
    )
    area = one[2] * one[3] + other[2] * other[3]
    return width * height / (area - width * height), area
