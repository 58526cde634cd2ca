"""Finding the files that a table names, though it was written on another system."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from os.path import lexists
from pathlib import Path
from unicodedata import normalize

from fac.core.account import USER, Account
from fac.core.cells import with_raw_bytes

WINDOWS_ROOT = re.compile(r"[A-Za-z]:/|//[^/]+/")  # a drive, or a server
_LATIN_1 = {0xDC00 + byte: byte for byte in range(0xA0, 0x100)}  # the accents in the names of an old archive
_PROBES = 50  # paths that are looked for, to tell where a drive's folders now lie; a round number


def locate_files(typed: Sequence[str], base: Path, *, has_moved: bool) -> list[tuple[str, str]]:
    """Return the id and the file of each path as typed. Relative paths start at ``base``, and so do their ids.

    Windows paths are looked for below ``base``, and so are other absolute ones if the table ``has_moved``.
    """
    typed = [os.path.expanduser(text) if text.startswith("~/") else text for text in typed]  # noqa: PTH111
    finder, account = _Finder(), Account()
    typed = [_restore_account(account.list_spellings(text), base, finder) if USER in text else text for text in typed]
    paths = [_restore_bytes(text, base).replace("\\", "/") for text in typed]
    by_root: dict[str, list[int]] = defaultdict(list)
    for row, path in enumerate(paths):
        if drive := WINDOWS_ROOT.match(path):
            by_root[drive[0].lower()].append(row)
        elif has_moved and path.startswith("/"):
            by_root["/"].append(row)
    for rows in by_root.values():
        for row, path in zip(rows, _reroot([paths[row] for row in rows], base, finder), strict=True):
            paths[row] = path

    start = str(base).rstrip(os.sep) + os.sep
    files = [os.path.normpath(os.path.join(base, path)) for path in paths]  # noqa: PTH118 - Path is 20 times slower
    if has_moved:  # a full path may lead to ``base`` through a link
        resolve = cache(os.path.realpath)
        for row, file in enumerate(files):
            folder, name = os.path.split(file)
            if not file.startswith(start) and (real := resolve(folder) + os.sep + name).startswith(start):
                files[row] = real
    return [(file.removeprefix(start).replace(os.sep, "/"), finder.on_disk(file)) for file in files]


def _restore_account(spellings: list[str], base: Path, finder: "_Finder") -> str:
    """An export has ``$USER`` in place of the account's name, and an account may have several."""
    found = (text for text in spellings if lexists(finder.on_disk(str(base / _restore_bytes(text, base)))))
    return next(found, spellings[0])


def _restore_bytes(text: str, base: Path) -> str:
    """An export, which may come back as a manifest, spells out the bytes of a name that are no characters."""
    raw = with_raw_bytes(text) if "\\x" in text else text
    return raw if raw != text and lexists(str(base / raw)) else text


def _reroot(paths: list[str], base: Path, finder: "_Finder") -> list[str]:
    """Drop as few of their shared folders as finds them below ``base``, or none if that is needless or fails.

    All lose the same folders, so that a missing photo is never taken for its namesake in another folder.
    """
    probes = paths[:: len(paths) // _PROBES + 1]
    if any(Path(path).is_absolute() and lexists(finder.on_disk(path)) for path in probes):
        return paths
    levels = zip(*{tuple(posixpath.dirname(path).split("/")) for path in paths}, strict=False)
    shared = list(takewhile(lambda names: len(set(names)) == 1, levels))
    for dropped in range(1, max(len(shared), 1) + 1):
        if any(lexists(finder.on_disk(str(base / _drop_folders(path, dropped)))) for path in probes):
            return [_drop_folders(path, dropped) for path in paths]
    return paths


def _drop_folders(path: str, dropped: int) -> str:
    return path.split("/", dropped)[-1].lstrip("/")


class _Finder:
    """macOS and Windows find a name in any case, and macOS with its accents composed or not."""

    def __init__(self) -> None:
        self._entries = cache(_list_entries)
        self._folder = cache(self.on_disk)

    def on_disk(self, path: str) -> str:
        """Return the path as the disk spells it, where only one file can be meant."""
        folder, name = os.path.split(path)
        if not name or lexists(path):
            return path
        folder = self._folder(folder)
        alike = self._entries(folder).get(_fold_name(name), [])
        if len(alike) > 1:
            alike = [entry for entry in alike if normalize("NFC", entry) == normalize("NFC", name)]
        return os.path.join(folder, alike[0]) if len(alike) == 1 else path  # noqa: PTH118


def _list_entries(folder: str) -> dict[str, list[str]]:
    entries = defaultdict(list)
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except (OSError, ValueError):  # reading the photo will say why
        names = []
    for name in names:
        entries[_fold_name(name)].append(name)
    return entries


def _fold_name(name: str) -> str:
    return normalize("NFC", name.translate(_LATIN_1)).casefold()
