"""Refuses, before any work is done, an output that would replace an input or a part of a store."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from fac.core.errors import FacError
from fac.core.extras import require
from fac.core.files import IMAGE_SUFFIXES
from fac.core.own_folders import store_holding
from fac.core.types import StrPath
from fac.project.config import PROJECT_FILE
from fac.store.root import Store
from fac.store.spaces import Space


def check_output(out: StrPath | None, store: StrPath, inputs: Iterable[StrPath | None] = ()) -> None:
    """Check a file. ``inputs`` are those of this command; what the store was made from is looked up."""
    if out is None:
        return
    path = Path(out)
    if path.is_dir():
        raise FacError(f"{out} is a folder; give a file name within it")
    check_outside_stores(path)
    if path.suffix.lower() == ".parquet":
        require("pyarrow", "parquet", f"writing {path}")
    if not path.is_file():
        return
    if path.resolve().suffix.lower() in IMAGE_SUFFIXES:
        raise FacError(f"{out} is an image, which no output replaces; give another file name")
    if path.name == PROJECT_FILE or _is_input(path, Store(store), inputs):
        raise FacError(f"{out} is one of the inputs; give another file name")


def check_outputs(outputs: Iterable[StrPath | None], store: StrPath, inputs: Collection[StrPath | None] = ()) -> None:
    """Check the files of one command, which must not replace each other either."""
    paths = [Path(path) for path in outputs if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise FacError("two of the outputs are the same file; give each a name of its own")
    for path in paths:
        check_output(path, store, inputs)


def check_folder(folder: StrPath | None, sources: Iterable[StrPath], option: str = "--folders") -> None:
    """Check a folder that will hold photos. It must be new or empty, and outside the photos' ``sources``."""
    if folder is None:
        return
    path = Path(folder)
    check_outside_stores(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FacError(f"{folder} is there already, and nothing in it will be replaced; give {option} a new folder")
    if holder := next((source for source in sources if path.resolve().is_relative_to(Path(source).resolve())), None):
        raise FacError(f"{folder} is within {holder}, where it would be read as more photos; choose another place")


def check_sidecar_folder(folder: Path) -> None:
    """It may be the photos' own folder, and hold sidecars already."""
    check_outside_stores(folder)
    if file := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise FacError(f"{file} is a file, and sidecars go into a folder; give --out a folder")


def check_outside_stores(path: Path) -> None:
    if holder := store_holding(path):
        raise FacError(f"{path} is among the files of the store {holder}; choose another place")


def list_inputs(store: Store, space: Space) -> set[str]:
    """List the folders, manifests and feature files that its sessions were read from."""
    return {path for session in space.sessions() for path in store.index.summary(session).inputs or ()}


def _is_input(path: Path, store: Store, others: Iterable[StrPath | None]) -> bool:
    """The file system is asked, since it knows about links and about case."""
    inputs = set(others)
    for space in store.spaces():
        inputs |= list_inputs(store, space)
        if recipe := space.origin().recipe:
            inputs.add(recipe.weights_path)
    for other in filter(None, inputs):
        with suppress(OSError, ValueError):
            if path.samefile(other):
                return True
    return False
