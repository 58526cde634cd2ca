"""`fac.init`: cutting a data set into sessions, and writing the project's files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fac.core.errors import FacError
from fac.core.files import write_csv
from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey, StrPath
from fac.project.config import PROJECT_FILE, Data, Project, write_project
from fac.sources.dataset import Dataset, read_class_folders
from fac.sources.feature_dataset import read_feature_dataset
from fac.sources.feature_files import FEATURE_SUFFIXES
from fac.sources.feature_split import split_records
from fac.sources.layouts import find_layout, read_layout
from fac.sources.listing import is_manifest, list_photos
from fac.sources.protocols import SplitProtocol, happy_order

_SPLIT_FILE = "split.csv"
_CLASSES_FILE = "classes.csv"
_IMAGES_FOLDER = "unpacked"
_USUAL_TEST_FRACTION = 0.25  # a round number, for data without a test set


@dataclass(frozen=True)
class SessionSize:
    session: SessionKey
    images: int
    classes: int
    new_classes: int  # that no earlier session has


@dataclass(frozen=True)
class Setup:
    """Hand ``manifest`` and ``root`` to `extract`, or else ``manifest`` to `import_features`."""

    project: str
    manifest: str
    root: str
    sessions: list[SessionSize]
    notes: list[str]
    features: bool = False  # whether it lists rows of feature files, and not photos


def init(
    root: StrPath,
    *,
    dataset: str | None = None,
    protocol: str | None = None,
    sessions: int | None = None,
    class_order: StrPath | int | None = None,
    labels: StrPath | None = None,
    test: StrPath | None = None,
    test_labels: StrPath | None = None,
    test_fraction: float | None = None,
    per_class: int | None = None,
    seed: int | None = None,
    folder: StrPath = ".",
    store: StrPath | None = None,
    force: bool = False,
) -> Setup:
    """Write ``fac.toml`` in ``folder``, for a public ``dataset``, class folders, a file of features, or a manifest.

    The first three are cut by ``protocol``. The classes are shuffled by ``seed`` (0), unless ``class_order`` is
    another number to shuffle them by, ``"listed"``, or a table. The cut is saved as the manifest ``split.csv``,
    and the order as ``classes.csv``. ``test_fraction`` of each class is held out in place of a given test set, and
    at most ``per_class`` of its other images are kept.

    A file of features has its classes as `import_features` reads them, or in the ``.npy`` file ``labels``. Its test
    set is marked by its array ``split`` or ``train``, or is the file ``test``, which may have ``test_labels``.
    """
    source = Path(root)
    project = Path(folder)
    _check_source(source, dataset)
    has_features = _is_feature_file(source)
    if not has_features and (labels or test or test_labels):
        raise FacError(f"{source} is not a file of features; leave out --labels, --test and --test-labels")
    if not force:
        _check_nothing_is_replaced(project, source, class_order)
    store_path = None if store is None else _spell_from(project, Path(store))
    if is_manifest(source):
        if any(option is not None for option in (protocol, sessions, class_order, test_fraction, per_class, seed)):
            raise FacError(f"{source} sets its own sessions; leave out the options that cut them, such as --sessions")
        return _init_from_manifest(project, source, store_path)

    seed = seed or 0
    layout = find_layout(dataset) if dataset else None
    rule = SplitProtocol.choose(protocol, sessions, usual=layout.protocol if layout else "disjoint")
    if has_features:
        data, notes = read_feature_dataset(source, labels, test, test_labels)
        if data.test is None and test_fraction is None:
            notes.append(f"{source} marks no test rows, so {_USUAL_TEST_FRACTION:.0%} of each class was held out")
    else:
        data, notes = read_layout(dataset, source, seed) if dataset else read_class_folders(source), []
    data = _with_test_set(data, None if has_features else dataset, test_fraction, seed)
    if per_class is not None:
        data = data.subsample(per_class, seed)
    order = data.class_order(class_order, seed)
    if rule.name == "happy" and class_order is None:
        order = happy_order(data.class_order("listed", seed), seed)
    cut = _cut(data, rule, order, seed)
    if left_out := len({item.truth for item in data.train} - set(order)):
        notes.append(f"left out: {counted(left_out, 'class')} that {class_order} does not list")

    images = data.root
    if has_features:
        files = {Path(file).resolve(): Path(file) for file in (source, test) if file}
        write_csv(project / _SPLIT_FILE, split_records(cut, lambda path: _spell_from(project, files[path])))
        described = Data(_SPLIT_FILE, None, dataset, features=True)
    else:
        if layout and layout.unpack:
            images = project / _IMAGES_FOLDER
            layout.unpack(data.root, images)
        if absent := [item.id for items in cut.values() for item in items if not (images / item.id).exists()]:
            lacks = f"{images} lacks {counted(len(absent), 'image')}"
            notes.append(f"{lacks}, such as {absent[0]}; add them before fac extract")
        _write_split(project / _SPLIT_FILE, cut)
        described = Data(_SPLIT_FILE, _spell_from(project, images), dataset)

    if not _is_class_order(project / _CLASSES_FILE, class_order):
        write_csv(project / _CLASSES_FILE, [["class"], *([name] for name in order)])
    thinning = f" --per-class {per_class}" if per_class else ""
    comment = f"{_SPLIT_FILE} was cut with --protocol {rule}{thinning} --seed {seed}, in the order of {_CLASSES_FILE}."
    write_project(project, Project(store_path, described), comment)
    sizes = _measure_sessions(cut)
    return Setup(str(project / PROJECT_FILE), str(project / _SPLIT_FILE), str(images), sizes, notes, has_features)


def _is_feature_file(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() in FEATURE_SUFFIXES


def _check_source(source: Path, dataset: str | None) -> None:
    if not source.exists():
        raise FacError(f"{source} does not exist; check the path")
    if not (source.is_dir() or _is_feature_file(source)) and (dataset or not is_manifest(source)):
        wanted = "a folder or a file of features" if dataset else "a folder, a manifest or a file of features"
        raise FacError(f"{source} is not {wanted}; give --root one")


def _check_nothing_is_replaced(project: Path, source: Path, class_order: StrPath | int | None) -> None:
    names = [PROJECT_FILE] if is_manifest(source) else [PROJECT_FILE, _SPLIT_FILE, _CLASSES_FILE]
    for name in names:
        path = project / name
        if path.exists() and not _is_class_order(path, class_order):
            raise FacError(f"{path} is already there; pass --force to replace it")


def _is_class_order(path: Path, class_order: StrPath | int | None) -> bool:
    """Whether the user gave this very file as the order of the classes."""
    return path.resolve() == Path(str(class_order)).resolve() if class_order else False


def _init_from_manifest(project: Path, manifest: Path, store_path: str | None) -> Setup:
    listed, _ = list_photos(manifest, None)
    data = Data(_spell_from(project, manifest))
    write_project(project, Project(store_path, data), "fac extract, with no source, reads this manifest.")
    return Setup(str(project / PROJECT_FILE), str(manifest), str(manifest.parent), _measure_sessions(listed), [])


def _cut(data: Dataset, rule: SplitProtocol, order: list[str], seed: int) -> dict[SessionKey, list[Item]]:
    """Deal the images of the classes in ``order`` to the sessions and the test set."""
    cut: dict[SessionKey, list[Item]] = dict(enumerate(rule.cut(data.train, order, seed)))
    chosen = set(order)
    if test := [item for item in data.test or [] if item.truth in chosen]:
        cut[TEST] = test
    return cut


def _with_test_set(data: Dataset, name: str | None, fraction: float | None, seed: int) -> Dataset:
    if fraction is not None:
        return data.hold_out(fraction, seed)
    if data.test is None and name:
        raise FacError(
            f"{data.root} has no cars_test_annos_withlabels.mat, so the test images have no classes; "
            f"add that file, or test on part of the training half with --test-fraction {_USUAL_TEST_FRACTION}"
        )
    return data.hold_out(_USUAL_TEST_FRACTION, seed) if data.test is None else data


def _measure_sessions(cut: Mapping[SessionKey, list[Item]]) -> list[SessionSize]:
    sizes = []
    met: set[str] = set()
    for key in sorted(cut, key=lambda key: (key == TEST, key)):
        classes = {item.truth or item.label for item in cut[key]} - {""}
        sizes.append(SessionSize(key, len(cut[key]), len(classes), len(classes - met)))
        met |= classes
    return sizes


def _write_split(path: Path, cut: Mapping[SessionKey, list[Item]]) -> None:
    rows = [["path", "session", "split", "label", "truth"]]
    for key, items in cut.items():
        session = "" if key == TEST else str(key)
        split = TEST if key == TEST else "train"
        rows += [[item.id, session, split, item.label, item.truth] for item in items]
    write_csv(path, rows)


def _spell_from(folder: Path, path: Path) -> str:
    """A path that was given as relative stays so, and the project can move together with it."""
    return path.as_posix() if path.is_absolute() else Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
