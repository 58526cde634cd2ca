"""Files of features with classes, as a data set that is still to be cut into sessions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fac.core.arrays import as_classes, as_texts
from fac.core.errors import FacError
from fac.core.text import MISSING, as_name, counted
from fac.core.types import TEST, Item, StrPath
from fac.sources.array_files import open_arrays
from fac.sources.dataset import Dataset
from fac.sources.feature_files import read_features
from fac.sources.feature_split import ROW

_TRAIN = "train"
_VALIDATION = "val"
_SPLITS = {_TRAIN: _TRAIN, "training": _TRAIN, TEST: TEST, "testing": TEST}
_SPLITS |= dict.fromkeys([_VALIDATION, "valid", "validation"], _VALIDATION)
_IS_TRAIN = {"true": _TRAIN, "1": _TRAIN, "false": TEST, "0": TEST}


def read_feature_dataset(
    file: Path, labels: StrPath | None, test: StrPath | None, test_labels: StrPath | None
) -> tuple[Dataset, list[str]]:
    """Return the data set, and notes. Its test set is the file ``test``, the rows that ``file`` marks, or none."""
    if test_labels is not None and test is None:
        raise FacError("--test-labels are those of a test file; give that with --test")
    items = _read_with_truth(file, labels, "--labels")
    splits = _read_splits(file, len(items))
    if splits and test is not None:
        raise FacError(f"{file} says which of its rows are for testing; leave out --test")
    test_items = None if test is None else _read_with_truth(Path(test), test_labels, "--test-labels")
    if test_items and test_items[0].source == items[0].source:
        raise FacError(f"{file} cannot be its own test set; leave out --test, and part of each class is held out")
    everything = [*items, *(test_items or [])]
    if splits:
        tested = TEST if TEST in splits else _VALIDATION
        test_items = [item for item, split in zip(items, splits, strict=True) if split == tested] or None
        items = [item for item, split in zip(items, splits, strict=True) if split == _TRAIN]

    notes = []
    if unused := len(everything) - len(items) - len(test_items or []):
        notes.append(f"left out: {counted(unused, 'row')} for validation")
    if unclassified := sum(not item.truth for item in [*items, *(test_items or [])]):
        notes.append(f"left out: {counted(unclassified, 'row')} without a class")
    train = [item for item in items if item.truth]
    if not train:
        raise FacError(f"{file} has no training row with a class; check its classes, and its array 'split' or 'train'")
    classes = {item.truth for item in train}
    if test_items and not any(item.truth in classes for item in test_items):
        raise FacError(
            f"no test row is of a class that the training rows have, such as {min(classes)!r}; name them alike"
        )
    if untrained := sum(item.truth not in classes for item in test_items or [] if item.truth):
        notes.append(f"left out: {counted(untrained, 'test row')} of classes that have no training row")
    listed = sorted(classes, key=int) if all(name.isdecimal() for name in classes) else ()
    return Dataset(file.parent, train, test_items, listed), notes


def _read_with_truth(file: Path, labels: StrPath | None, option: str) -> list[Item]:
    """Return an item for each row, with its number, and with its class as its truth."""
    items, _ = read_features(file, labels)
    names = [item.label if labels is not None else item.truth or item.label for item in items]
    if not any(names) and (column := _read_column(file, "classes", len(items))) is not None:
        names = as_classes(column, len(items), f"'classes' in {file}")
    if not any(names):
        raise FacError(f"{file} has no classes; save them as its array 'labels', or give an .npy of them with {option}")
    classes = ["" if name in MISSING else name for name in map(as_name, names)]
    return [
        replace(item, label="", truth=name, columns={**item.columns, ROW: str(row)})
        for row, (item, name) in enumerate(zip(items, classes, strict=True))
    ]


def _read_splits(file: Path, rows: int) -> list[str]:
    """Return the split of each row, or an empty list if the file gives none."""
    for name, meanings, fix in [("split", _SPLITS, "train, test or val"), (_TRAIN, _IS_TRAIN, "true or false")]:
        if (column := _read_column(file, name, rows)) is not None:
            words = [text.strip().lower() for text in as_texts(column, rows, f"{name!r} in {file}")]
            if others := set(words) - meanings.keys():
                raise FacError(f"{name!r} in {file} has the value {min(others)!r}; write {fix} for each row")
            return [meanings[word] for word in words]
    return []


def _read_column(file: Path, name: str, rows: int) -> np.ndarray | None:
    """Return the array of that name, which must have one value a row, if the file has it."""
    with open_arrays(file, ["features", name]) as found:
        if name not in found:
            return None
        if found[name].shape not in ((rows,), (rows, 1)):
            raise FacError(f"{name!r} in {file} has shape {found[name].shape} for {rows:,} rows; give one value a row")
        return found[name].read()
