"""A labelled data set before it is cut into sessions: its test split, and the order of its classes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from fac.core.digests import random_stream
from fac.core.errors import FacError, unknown
from fac.core.groups import first_rows, item_groups
from fac.core.text import as_name
from fac.core.types import TEST, Item, StrPath
from fac.sources.folders import list_folder
from fac.sources.protocols import shuffle_classes
from fac.sources.tables import read_table

_TEST_FOLDERS = (TEST, "val", "valid", "validation")  # the first that has images is the test set
_SPLIT_FOLDERS = frozenset({"train", *_TEST_FOLDERS})


@dataclass(frozen=True)
class Dataset:
    """Images with their true classes. An id is the path from ``root``."""

    root: Path
    train: list[Item]
    test: list[Item] | None  # None where it has no test set with classes
    listed: Sequence[str] = ()  # the classes in the publisher's order, where that is not alphabetical
    keeps_order: bool = False  # whether that order is part of the benchmark

    def hold_out(self, fraction: float, seed: int) -> Self:
        """Make that share of each class the test set, leaving at least one image to learn from.

        A group of images, such as a burst, counts as one, and stays together.
        """
        if not 0 <= fraction < 1:
            raise FacError(f"the test fraction cannot be {fraction}; give a number from 0 to below 1")
        by_class: dict[str, dict[int, list[Item]]] = defaultdict(dict)
        for item, first_of_group in zip(self.train, first_rows(item_groups(self.train)), strict=True):
            by_class[item.truth].setdefault(first_of_group, []).append(item)
        train: list[Item] = []
        test: list[Item] = []
        for name, members in by_class.items():
            held_out = min(round(fraction * len(members)), len(members) - 1)
            ranks = random_stream(seed, "test split", name).permutation(len(members))
            for group, rank in zip(members.values(), ranks, strict=True):
                (test if rank < held_out else train).extend(group)
        return replace(self, train=train, test=test)

    def subsample(self, most: int, seed: int) -> Self:
        """Keep at most so many training images of a class. A smaller number's are among a larger one's."""
        if most < 1:
            raise FacError(f"a class cannot have {most} images; give --per-class 1 or more")
        by_class = defaultdict(list)
        for item in self.train:
            by_class[item.truth].append(item)
        train = []
        for name, members in by_class.items():
            rows = random_stream(seed, "thinning", name).permutation(len(members))[:most]
            train += [members[row] for row in sorted(rows)]
        return replace(self, train=train)

    def class_order(self, choice: StrPath | int | None, seed: int) -> list[str]:
        """Return the classes shuffled by ``seed`` or a number, as ``"listed"`` by the publisher, or as in a table."""
        classes = {item.truth for item in self.train}
        if choice == "listed" or (choice is None and self.keeps_order):
            return [name for name in self.listed or sorted(classes) if name in classes]
        if choice is None:
            return shuffle_classes(classes, seed)
        if isinstance(choice, int) or (isinstance(choice, str) and choice.isdecimal()):
            return shuffle_classes(classes, int(choice))
        return _read_class_order(Path(choice), classes)


def _read_class_order(path: Path, classes: set[str]) -> list[str]:
    if not path.is_file():
        raise FacError(f"{path} is not a file; give --class-order a classes.csv, a number, or the word listed")
    spellings = {as_name(name): name for name in classes}
    lines: dict[str, int] = {}
    for row in read_table(path, required="class", known=frozenset({"class"})):
        name = spellings.get(as_name(row.cells["class"]))
        if name is None:
            message = f"{path}, line {row.line}: {unknown('class', row.cells['class'], classes)}"
            raise FacError(message[:300])  # it may go on to list every class
        if name in lines:
            raise FacError(f"{path} has {name!r} on lines {lines[name]} and {row.line}; delete one of them")
        lines[name] = row.line
    return list(lines)


def read_class_folders(root: Path) -> Dataset:
    """A folder with its own ``train`` and ``test`` (or ``val``) keeps that split. Any other has no test set yet."""
    items, skipped = list_folder(root)
    if skipped:
        raise FacError(f"cannot open {skipped[0].path}: {skipped[0].reason}; make it readable or move it away")
    tops = {item.label.lower() for item in items if item.label}
    if "train" not in tops or not tops <= _SPLIT_FOLDERS:
        return Dataset(root, [replace(item, label="", truth=item.label) for item in items if item.label], None)

    def part(name: str) -> list[Item]:
        within = (item for item in items if item.label.lower() == name and item.id.count("/") >= 2)
        return [replace(item, label="", truth=item.id.split("/")[1]) for item in within]

    for name in _TEST_FOLDERS:
        if test := part(name):
            return Dataset(root, part("train"), test)
    return Dataset(root, part("train"), [])
