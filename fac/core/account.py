"""The user's account, as it shows in paths. What is passed on has ``$USER`` in place of its name."""

import getpass
import os
import re
from contextlib import suppress
from pathlib import Path

USER = "$USER"
_LETTER = r"[^\W\d_]"


class Account:
    """Its names are the login and that of the home folder. Each counts as a whole word, in any case."""

    def __init__(self) -> None:
        self.home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - never raises
        names = [*map(os.environ.get, ("USER", "USERNAME")), self.home.name]
        with suppress(KeyError, OSError, ImportError):  # a container's user may have no name
            names.append(getpass.getuser())
        self._names = list(dict.fromkeys(filter(None, names)))
        words = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        self._words = re.compile(f"(?<!{_LETTER})(?:{words})(?!{_LETTER})", re.IGNORECASE)

    def is_named_in(self, text: str) -> bool:
        lower = text.lower()  # searching it is many times quicker than the pattern
        return any(name.lower() in lower for name in self._names) and bool(self._words.search(text))

    def find_folder(self, path: Path) -> Path | None:
        """Find the account's folder that holds the ``path``: the home folder, or else the first that names it."""
        if self.home.name and path.is_relative_to(self.home):
            return self.home
        return next((folder for folder in [*reversed(path.parents), path] if self.is_named_in(folder.name)), None)

    def hide(self, text: str) -> str:
        return self._words.sub(USER, text)

    def hide_in_folders(self, path: str) -> str:
        """Leave the file's own name as it is."""
        end = max(path.rfind("/"), path.rfind("\\")) + 1
        return self.hide(path[:end]) + path[end:]

    def list_spellings(self, path: str) -> list[str]:
        """List what a path with ``$USER`` in it may stand for, the likeliest first."""
        return [path.replace(USER, name) for name in [*self._names, USER]]
