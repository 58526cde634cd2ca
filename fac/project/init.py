import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fac.core.errors import FacError
from fac.core.files import write_csv
from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey, StrPath
from fac.project.config import PROJECT_FILE, Data, Project, write_project
from fac.sources.class_folders import read_class_folders
from fac.sources.dataset import Dataset
from fac.sources.layouts import find_layout, read_layout
from fac.sources.listing import is_manifest, list_photos
from fac.sources.protocols import Protocol

_SPLIT_FILE, _CLASSES_FILE, _IMAGES_FOLDER = "split.csv", "classes.csv", "unpacked"
_USUAL_TEST_FRACTION = 0.25


@dataclass(frozen=True)
class SessionSize:
    session: SessionKey
    images: int
    classes: int
    new_classes: int  # that no earlier session has


@dataclass(frozen=True)
class Setup:
    """Hand ``manifest`` and ``root`` to `extract`."""

    project: str
    manifest: str
    root: str
    sessions: list[SessionSize]
    notes: list[str]


def init(
    root: StrPath,
    *,
    dataset: str | None = None,
    protocol: str | None = None,
    sessions: int | None = None,
    class_order: StrPath | None = None,
    test_fraction: float | None = None,
    seed: int | None = None,
    folder: StrPath = ".",
    store: StrPath | None = None,
    force: bool = False,
) -> Setup:
    """Write ``fac.toml`` in ``folder``, for a public ``dataset``, a folder of class folders, or a manifest.

    The first two are cut by ``protocol``, with the classes shuffled by ``seed`` (0), as ``"listed"``,
    or as in the table ``class_order``. The cut is saved as the manifest ``split.csv``, and the order
    as ``classes.csv``. ``test_fraction`` of each class is held out in place of a given test set.
    """
    source, home = Path(root), Path(folder)
    if not source.exists():
        raise FacError(f"{source} does not exist; check the path")
    if not source.is_dir() and (dataset or not is_manifest(source)):
        raise FacError(f"{source} is not a folder{' or a CSV manifest' * (not dataset)}; give --root one")
    for name in [PROJECT_FILE, *[_SPLIT_FILE, _CLASSES_FILE] * source.is_dir()]:
        is_given = class_order and (home / name).resolve() == Path(class_order).resolve()
        if (home / name).exists() and not force and not is_given:
            raise FacError(f"{home / name} is already there; pass --force to replace it")
    where = None if store is None else _from(home, Path(store))
    if not source.is_dir():
        if any(option is not None for option in (protocol, sessions, class_order, test_fraction, seed)):
            raise FacError(f"{source} sets its own sessions; leave out the options that cut them, such as --sessions")
        listed, _ = list_photos(source, None)
        write_project(
            home, Project(where, Data(_from(home, source))), "fac extract, with no source, reads this manifest."
        )
        return Setup(str(home / PROJECT_FILE), str(source), str(source.parent), _parts(listed), [])

    seed, layout = seed or 0, find_layout(dataset) if dataset else None
    rule = Protocol.choose(protocol, sessions, usual=layout.protocol if layout else "disjoint")
    data = _with_test_set(
        read_layout(dataset, source, seed) if dataset else read_class_folders(source), dataset, test_fraction, seed
    )
    order = data.class_order(class_order if class_order is None or class_order == "listed" else Path(class_order), seed)
    cut: dict[SessionKey, list[Item]] = dict(enumerate(rule.cut(data.train, order, seed)))
    chosen = set(order)
    if test := [item for item in data.test or [] if item.truth in chosen]:
        cut[TEST] = test

    base, notes = data.root, []
    if layout and layout.unpack:
        layout.unpack(data.root, base := home / _IMAGES_FOLDER)
    if absent := [item.id for items in cut.values() for item in items if not (base / item.id).exists()]:
        notes.append(f"{base} lacks {counted(len(absent), 'image')}, such as {absent[0]}; add them before fac extract")
    if left_out := len({item.truth for item in data.train} - chosen):
        notes.append(f"left out: {counted(left_out, 'class')} that {class_order} does not list")
    _write_split(home / _SPLIT_FILE, cut)
    if not (class_order and (home / _CLASSES_FILE).resolve() == Path(class_order).resolve()):
        write_csv(home / _CLASSES_FILE, [["class"], *([name] for name in order)])
    comment = f"{_SPLIT_FILE} was cut with --protocol {rule} --seed {seed}, in the order of {_CLASSES_FILE}."
    write_project(home, Project(where, Data(_SPLIT_FILE, _from(home, base), dataset)), comment)
    return Setup(str(home / PROJECT_FILE), str(home / _SPLIT_FILE), str(base), _parts(cut), notes)


def _with_test_set(data: Dataset, name: str | None, fraction: float | None, seed: int) -> Dataset:
    if fraction is not None:
        return data.holding_out(fraction, seed)
    if data.test is None and name:
        raise FacError(
            f"{data.root} has no cars_test_annos_withlabels.mat, so the test images have no classes; "
            f"add that file, or test on part of the training half with --test-fraction {_USUAL_TEST_FRACTION}"
        )
    return data.holding_out(_USUAL_TEST_FRACTION, seed) if data.test is None else data


def _parts(cut: Mapping[SessionKey, list[Item]]) -> list[SessionSize]:
    parts, met = [], {""}
    for key in sorted(cut, key=lambda key: (key == TEST, key)):
        classes = {item.truth or item.label for item in cut[key]} - {""}
        parts.append(SessionSize(key, len(cut[key]), len(classes), len(classes - met)))
        met |= classes
    return parts


def _write_split(path: Path, cut: Mapping[SessionKey, list[Item]]) -> None:
    rows = [
        [item.id, "" if key == TEST else str(key), TEST if key == TEST else "train", item.label, item.truth]
        for key, items in cut.items()
        for item in items
    ]
    write_csv(path, [["path", "session", "split", "label", "truth"], *rows])


def _from(folder: Path, path: Path) -> str:
    """A path that was given as relative stays so, and the project can move together with it."""
    return path.as_posix() if path.is_absolute() else Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
