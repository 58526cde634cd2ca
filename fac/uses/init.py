import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fac.core.errors import FacError
from fac.core.files import write_csv
from fac.core.types import TEST, Item, SessionKey, StrPath
from fac.sources.benchmark import cut_folder
from fac.sources.listing import is_manifest, list_photos
from fac.uses.project import PROJECT_FILE, Data, Project, write_project

_SPLIT_FILE = "split.csv"


@dataclass(frozen=True)
class Part:
    session: SessionKey
    images: int
    classes: int


@dataclass(frozen=True)
class Setup:
    """Hand ``manifest`` and ``root`` to `extract`."""

    project: str
    manifest: str
    root: str
    sessions: list[Part]


def init(
    root: StrPath,
    *,
    sessions: int | None = None,
    test_fraction: float | None = None,
    seed: int | None = None,
    folder: StrPath = ".",
    store: StrPath | None = None,
    force: bool = False,
) -> Setup:
    """Write ``fac.toml`` in ``folder``, for a manifest with sessions or for a folder of class folders.

    A folder is cut into ``sessions`` (4) groups of classes by ``seed`` (0), with ``test_fraction``
    (0.25) of each class held out, and the cut is saved as the manifest ``split.csv``.
    """
    source, home = Path(root), Path(folder)
    if not source.exists():
        raise FacError(f"{source} does not exist; check the path")
    if not source.is_dir() and not is_manifest(source):
        raise FacError(f"{source} is not a folder or a CSV manifest; give --root one of those")
    for name in [PROJECT_FILE, _SPLIT_FILE][: 1 + source.is_dir()]:
        if (home / name).exists() and not force:
            raise FacError(f"{home / name} is already there; pass --force to replace it")
    if source.is_dir():
        sessions, seed = 4 if sessions is None else sessions, seed or 0
        test_fraction = 0.25 if test_fraction is None else test_fraction
        cut = cut_folder(source, sessions=sessions, test_fraction=test_fraction, seed=seed)
        _write_split(home / _SPLIT_FILE, cut)
        data, manifest, base = Data(_SPLIT_FILE, _from(home, source)), home / _SPLIT_FILE, source
        comment = f"{_SPLIT_FILE} was cut with --sessions {sessions} --test-fraction {test_fraction} --seed {seed}."
    else:
        if (sessions, test_fraction, seed) != (None, None, None):
            raise FacError(f"{source} sets its own sessions; leave out --sessions, --test-fraction and --seed")
        cut, _ = list_photos(source, None)
        data, manifest, base = Data(_from(home, source)), source, source.parent
        comment = "fac extract, with no source, reads this manifest."
    write_project(home, Project(None if store is None else _from(home, Path(store)), data), comment)
    parts = [
        Part(key, len(items), len({item.truth or item.label for item in items} - {""})) for key, items in cut.items()
    ]
    return Setup(str(home / PROJECT_FILE), str(manifest), str(base), parts)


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
