"""How paths and ids are spelt in what is passed on, so that they lead to the photos but do not name the account."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import repeat
from pathlib import Path
from typing import Any

from fac.core.account import USER, Account
from fac.core.cells import as_cell, as_unicode

Cell = str | int | float | None

ROOT = r"(?:[A-Za-z]:[\\/]|\\\\|(?:(?<!:)/)?/(?=[^/]))"  # of an absolute path, on any system
START = r"(?<![\w./\\<~)\]-])(?:file://)?"  # not within a word, a relative path, an address or a tag
_ABSOLUTE = re.compile(rf"{START}{ROOT}\S.*[\\/]")  # with a folder in it, which a name such as "fox / hare" lacks
_CLASS_COLUMNS = ("name", "label", "truth")


def guard_file_name(name: str) -> str:
    """With ``./`` before it, a relative path is not run as a formula, and needs no apostrophe that would break it."""
    return name if as_cell(name) == as_unicode(name) else f"./{name}"


def hide_account(text: str, account: Account) -> str:
    """Free text loses the account's name only if it has an absolute path. Otherwise that may be any word."""
    return account.hide(text) if ("/" in text or "\\" in text) and _ABSOLUTE.search(text) else text


def spell_records(folder: Path, header: Sequence[str], records: Sequence[Sequence[Cell]]) -> Iterator[Sequence[Cell]]:
    """Spell the cells of a table that is written into the ``folder``."""
    columns = list(zip(*records, strict=True))
    classes = (column for name, column in zip(header, columns, strict=False) if name in _CLASS_COLUMNS)
    account = Account(classes=_list_texts(set().union(*classes)))
    spelt = PathSpeller(folder, account).spell_columns(header, columns)
    return iter(records) if spelt == columns else zip(*spelt, strict=True)


def _list_texts(cells: Iterable[Cell]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str)]


class PathSpeller:
    """Spells paths for a file that is written into the ``folder``. One that does not name the account stays whole.

    Any other starts at the ``folder`` if that is in the same folder of the account, or else at ``~/`` if it is in the
    home folder. Where it would still name the account, it has ``$USER``.
    """

    def __init__(self, folder: Path, account: Account) -> None:
        self._account = account
        self._folder = folder.resolve()
        self._prefix = cache(self._spell_folder)
        self._own_levels = cache(self._count_own_levels)

    def spell_path(self, path: str, own_levels: int | None = 0) -> str:
        """Its last ``own_levels`` folders are within the one that was added, and keep their names."""
        end = max(path.rfind("/"), path.rfind(os.sep)) + 1  # os.path.split would take most of a large table's time
        prefix = self._prefix(path[:end], own_levels or 0)
        return path if prefix is None else prefix + path[end:] if prefix else guard_file_name(path[end:])

    def spell_columns(self, header: Sequence[str], columns: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
        """A relative id is the user's own naming and stays, unless it leads through the account's folder."""
        cells = dict(zip(header, columns, strict=False))

        @cache
        def list_own_levels() -> list[int | None]:
            pairs = zip(cells.get("id", repeat("")), cells.get("path", [""] * len(columns[0])), strict=False)
            return [self._own_levels(one[: one.rfind("/") + 1], path.rpartition(os.sep)[0]) for one, path in pairs]

        spelt = []
        for name, column in zip(header, columns, strict=False):
            spell = self.spell_path if name == "path" else partial(self._spell_cell, name)
            is_named = self._account.is_named_in("\n".join(_list_texts(column)))
            spelt.append(list(map(spell, column, list_own_levels())) if is_named else column)
        return spelt

    def _spell_cell(self, column: str, cell: Cell, own_levels: int | None) -> Cell:
        if not isinstance(cell, str):
            return cell
        if column == "file" and os.path.isabs(cell):  # noqa: PTH117 - Path is much slower
            return self.spell_path(cell, own_levels)
        if own_levels is None and column in ("id", "file"):
            return self._account.hide_in_folders(cell)
        if own_levels is None and column == "group" and "/" in cell:  # it may be an id, or a folder of one
            return self._account.hide(cell)
        return hide_account(cell, self._account)

    def _count_own_levels(self, id_folder: str, folder: str) -> int | None:
        """Count the folders in an id. It is None if they are not the user's own naming."""
        levels, top = id_folder.count("/"), self._find_top(Path(folder))
        if top and levels > len(Path(folder).parts) - len(top.parts):
            return None
        return None if re.match(START + ROOT, id_folder) else levels

    def _find_top(self, folder: Path) -> Path | None:
        return self._account.find_folder(folder.parent if self._account.is_class_folder(folder) else folder)

    def _spell_folder(self, text: str, own_levels: int) -> str | None:
        folder = Path(text)
        if not folder.is_absolute() or not (top := self._find_top(folder)):
            return None
        own_levels = max(own_levels, self._account.is_class_folder(folder))
        if self._folder.is_relative_to(top):
            folder = Path(os.path.relpath(folder, self._folder))
        elif top == self._account.home:
            folder = "~" / folder.relative_to(top)
        names = [f"{name}/" for name in folder.as_posix().split("/") if folder.parts]
        first_own = max(len(names) - own_levels, 0)
        return guard_file_name(self._account.hide("".join(names[:first_own])) + "".join(names[first_own:]))


class HiddenIds:
    """Finds the id that a table has spelt with ``$USER``, also in a colleague's copy of the store."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._account = Account()
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for each in dict.fromkeys(ids):
            self._by_file[_file_name(each)].append(each)

    def find(self, cell: str, is_possible: Callable[[str], object]) -> str:
        """The present account goes before any other. The result is empty unless exactly one id fits."""
        pattern = re.compile(r"[^\\/]+".join(map(re.escape, cell.split(USER))))
        fitting = [each for each in self._by_file[_file_name(cell)] if pattern.fullmatch(each) and is_possible(each)]
        fitting = [each for each in fitting if self._account.hide_in_folders(each) == cell] or fitting
        return fitting[0] if len(fitting) == 1 else ""


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
