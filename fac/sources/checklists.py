"""A user's list of the names that their photos may bear."""

import unicodedata
from pathlib import Path

from fac.core.errors import FacError
from fac.core.text import LONGEST_NAME, as_name
from fac.sources.tables import read_table
from fac.sources.text_files import read_text

_MOST_NAMES = 20_000  # bounds the time, as each goes through a model


def read_checklist(path: Path) -> list[str]:
    """Read the lines of a ``.txt``, or else a table's ``name`` column. Blanks and repeats are passed over."""
    if path.suffix.lower() == ".txt":
        lines = list(enumerate(read_text(path).splitlines(), 1))
    else:
        rows = read_table(path, required="name", known=frozenset({"name"}), may_be_blank=True)
        lines = [(row.line, row.cells["name"]) for row in rows]
    names: dict[str, str] = {}
    for line, text in lines:
        name = as_name(text)
        if len(name) > LONGEST_NAME:
            raise FacError(f"{path}, line {line} has {len(name):,} characters; a name has at most {LONGEST_NAME}")
        if any(unicodedata.category(letter) == "Cc" for letter in name):
            raise FacError(f"{path}, line {line} has a tab or a line break within a name; give one name a line")
        if name:
            names.setdefault(name.casefold(), name)
    if not 2 <= len(names) <= _MOST_NAMES:
        raise FacError(f"a checklist must have 2 to {_MOST_NAMES:,} names, and {path} has {len(names):,}")
    return list(names.values())
