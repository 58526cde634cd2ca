"""Takes the folders of this machine out of what is passed on. An absolute path names its maker's account."""

import posixpath
import re
from collections.abc import Collection
from pathlib import PureWindowsPath
from typing import Any

from fac.core.account import Account
from fac.exchange.shared_paths import ROOT, START

_ANY_FOLDERS = rf"{ROOT}(?:[^\s\\/]+[\\/]+)+"
_LEAST_DEPTH = 2  # of a folder that is sure to lie within /home/NAME or C:/Users/NAME, if it is there at all


class PathShortener:
    """Cuts the absolute paths in a text down to what lies within the photos' own folders, or else to a file's name.

    A folder's name may hold spaces, so only the ``folders`` and those of the ``files`` are sure to be cut whole.
    If what is left still names the account, it has ``$USER``.
    """

    def __init__(self, folders: Collection[str], files: Collection[str]) -> None:
        self._account = Account()
        # A relative path can lead through the account's folder only if it starts outside that.
        self._relative = set() if all(map(self._account.is_named_in, folders)) else set(files)
        roots = {folder for folder in map(_with_slashes, folders) if _depth(folder) >= _LEAST_DEPTH}
        parents = {posixpath.dirname(_with_slashes(file)) for file in files if re.match(ROOT, file)}
        within = tuple(f"{root}/" for root in roots)
        outside = [parent for parent in parents if not f"{parent}/".startswith(within) and _depth(parent)]
        shared = posixpath.commonprefix([f"{parent}/" for parent in outside]).rpartition("/")[0]
        roots |= {shared} if _depth(shared) >= _LEAST_DEPTH else set(outside)
        known = [r"[\\/]+".join(map(re.escape, f"{root}/".split("/"))) for root in sorted(roots, key=len, reverse=True)]
        self._folders = re.compile(f"{START}(?:{'|'.join([*known, _ANY_FOLDERS])})")

    def shorten(self, value: Any) -> Any:
        """Shorten a text, or every text within lists and mappings."""
        if isinstance(value, str):
            text, cuts = self._folders.subn("", value) if "/" in value or "\\" in value else (value, 0)
            return self._account.hide_in_folders(text) if cuts or value in self._relative else text
        if isinstance(value, dict):
            return {key: self.shorten(inner) for key, inner in value.items()}
        return list(map(self.shorten, value)) if isinstance(value, list | tuple) else value


def _with_slashes(path: str) -> str:
    return path.replace("\\", "/").rstrip("/")


def _depth(folder: str) -> int:
    return max(len(PureWindowsPath(folder).parts) - 1, 0)
