"""The user's account, as it shows in paths. What is passed on has ``$USER`` in place of its name."""

import getpass
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

USER = "$USER"
_LETTER = r"[^\W\d_]"
_PARENTS = ("home", "Users", "media", "scratch")  # of the folders that are named after accounts
_GENERIC = {"admin", "administrator", "data", "guest", "lab", "pi", "root", "student", "ubuntu", "user"}


class Account:
    """Its names are the login and that of the home folder. Each counts as a whole word, in any case.

    Two kinds of name count only in a folder of accounts, such as ``/media``: a generic one like ``data``, and that of
    the folder which holds a photo, if it is among the ``classes`` that the output shows anyway.
    """

    def __init__(self, classes: Iterable[str] = ()) -> None:
        self.home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - never raises
        names = [*map(os.environ.get, ("USER", "USERNAME")), self.home.name]
        with suppress(KeyError, OSError, ImportError):  # a container's user may have no name
            names.append(getpass.getuser())
        self._names = list(dict.fromkeys(filter(None, names)))

        parents = [rf"\b{parent}[\\/]" for parent in _PARENTS]
        parents.append(r"(?<![\w.])" + re.escape(str(self.home).removesuffix(self.home.name)))
        in_parent = "(?:" + "|".join(f"(?<={parent})" for parent in parents) + ")"
        words = [
            rf"{in_parent}{re.escape(name)}(?![\w.-])"
            if name.lower() in _GENERIC
            else f"(?<!{_LETTER}){re.escape(name)}(?!{_LETTER})"
            for name in sorted(self._names, key=len, reverse=True)
        ]
        self._words = re.compile("|".join(words) or "(?!)", re.IGNORECASE)
        alike = "|".join(re.escape(name) for name in classes if self.is_named_in(name)) or "(?!)"
        self._class_folder = re.compile(rf"(?<=[\\/])(?!{in_parent})(?:{alike})[\\/]$", re.IGNORECASE)

    def is_named_in(self, text: str) -> bool:
        lower = text.lower()  # searching it is many times quicker than the pattern
        return any(name.lower() in lower for name in self._names) and bool(self._words.search(text))

    def find_folder(self, path: Path) -> Path | None:
        """Find the account's folder that holds the ``path``: the home folder, or else the first that names it."""
        if self.home.name and path.is_relative_to(self.home):
            return self.home
        return next((folder for folder in [*reversed(path.parents), path] if self.is_named_in(str(folder))), None)

    def hide(self, text: str) -> str:
        return self._words.sub(USER, text)

    def is_class_folder(self, folder: Path) -> bool:
        return bool(self._class_folder.search(f"{folder}/"))

    def hide_in_folders(self, path: str) -> str:
        """Leave the file's own name as it is, and that of its class's folder."""
        end = max(path.rfind("/"), path.rfind("\\")) + 1
        if kept := self._class_folder.search(path, 0, end):
            end = kept.start()
        return self.hide(path[:end]) + path[end:]

    def list_spellings(self, path: str) -> list[str]:
        """List what a path with ``$USER`` in it may stand for, the likeliest first."""
        return [path.replace(USER, name) for name in [*self._names, USER]]
