"""A folder of class folders as a data set."""

from dataclasses import replace
from pathlib import Path

from fac.core.errors import FacError
from fac.core.types import TEST, Item
from fac.sources.dataset import Dataset
from fac.sources.folders import list_folder

_TEST_FOLDERS = (TEST, "val", "valid", "validation")  # the first that has images is the test set
_SPLIT_FOLDERS = frozenset({"train", *_TEST_FOLDERS})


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
