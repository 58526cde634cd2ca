"""Taking the folders of this machine out of what is passed on. An absolute path names its maker's account."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from fac.store.root import Store
from fac.store.spaces import Origin

_ROOT = r"(?:[A-Za-z]:[\\/]|\\\\|(?:(?<!:)/)?/(?=[^/]))"
_START = r"(?<![\w./\\<~)\]-])(?:file://)?"  # not within a word, a relative path, an address or a tag
_ANY_FOLDERS = rf"{_ROOT}(?:[^\s\\/]+[\\/]+)+"
_LEAST_DEPTH = 2  # of a folder that is sure to lie within /home/NAME or C:/Users/NAME, if it is there at all


def portable_origin(origin: Origin) -> Origin:
    """For a model: of a checkpoint, only the file's name."""
    recipe = origin.recipe
    if recipe is None or recipe.weights_path is None:
        return origin
    return replace(origin, recipe=replace(recipe, weights_path=recipe.weights_name))


def find_checkpoint(origin: Origin, model: Path, store: Store) -> Path | None:
    """That of an exported model: the file of its name beside the model, or where the store has the same one."""
    recipe = origin.recipe
    if recipe is None or recipe.weights_path is None:
        return None
    if (beside := model.parent / recipe.weights_path).is_file():
        return beside
    recipes = filter(None, (space.origin().recipe for space in store.spaces()))
    paths = (other.weights_path for other in recipes if other.weights_sha256 == recipe.weights_sha256)
    return next((Path(path) for path in paths if path and Path(path).is_file()), None)


class PathShortener:
    """Cuts the absolute paths in a text down to what lies within the photos' own folders, or else to a file's name.

    A folder's name may hold spaces, so only the ``folders`` and those of the ``files`` are sure to be cut whole.
    """

    def __init__(self, folders: Iterable[str], files: Iterable[str]) -> None:
        roots = {folder for folder in map(_forward, folders) if _depth(folder) >= _LEAST_DEPTH}
        parents = {posixpath.dirname(_forward(file)) for file in files if re.match(_ROOT, file)}
        within = tuple(f"{root}/" for root in roots)
        outside = [parent for parent in parents if not f"{parent}/".startswith(within) and _depth(parent)]
        shared = posixpath.commonprefix([f"{parent}/" for parent in outside]).rpartition("/")[0]
        roots |= {shared} if _depth(shared) >= _LEAST_DEPTH else set(outside)
        known = [r"[\\/]+".join(map(re.escape, f"{root}/".split("/"))) for root in sorted(roots, key=len, reverse=True)]
        self._folders = re.compile(f"{_START}(?:{'|'.join([*known, _ANY_FOLDERS])})")

    def shortened(self, value: Any) -> Any:
        """A text, or every text within lists and mappings."""
        if isinstance(value, str):
            return self._folders.sub("", value) if "/" in value or "\\" in value else value
        if isinstance(value, dict):
            return {key: self.shortened(inner) for key, inner in value.items()}
        return list(map(self.shortened, value)) if isinstance(value, list | tuple) else value


def _forward(path: str) -> str:
    return path.replace("\\", "/").rstrip("/")


def _depth(folder: str) -> int:
    return max(len(PureWindowsPath(folder).parts) - 1, 0)
