"""Names and counts as messages spell them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from unicodedata import normalize

from fac.core.cells import as_unicode

# How R, pandas, spreadsheets and databases write a missing value.
MISSING = frozenset({"NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"})
LONGEST_NAME = 200  # characters, of one that is given in review
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))
_STRAIGHTENED = str.maketrans("\u2018\u2019\u201c\u201d\u2013", "''\"\"-")  # curly quotation marks, and the dash


def as_name(text: str) -> str:
    """Make names that look the same equal. macOS spells accents differently, and pasted text has extra spaces."""
    return normalize("NFC", as_unicode(text)).translate(_INVISIBLE).replace("\xa0", " ").strip()


def fold_name(name: str) -> str:
    """Make names equal that differ only in case, or in the quotation marks and dashes that spreadsheets correct."""
    return as_name(name).translate(_STRAIGHTENED).casefold()


def site_key(site: str) -> str:
    """Make sites equal that differ only in case, in spaces or in a mark at the end."""
    return re.sub(r"[\W_]+$|\s", "", fold_name(site))


def counted(number: int, noun: str) -> str:
    """Write a count with its noun, as in ``1 class``, ``2 classes`` or ``1,200 categories``."""
    return f"{number:,} {noun if number == 1 else _plural(noun)}"


def _plural(noun: str) -> str:
    if noun.endswith("y"):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith("s") else "s")


def join_with_and(parts: Iterable[object]) -> str:
    """List one or more things as a sentence does, as in ``1, 2 and 3``."""
    *others, last = map(str, parts)
    return f"{', '.join(others)} and {last}" if others else last


def abridge(parts: Sequence[str], most: int = 3) -> str:
    """List the first few, and show if there are more."""
    return ", ".join([*parts[:most], "…"] if len(parts) > most else parts)


def numbered_names(stem: str, separator: str) -> Iterator[str]:
    """Yield the names to try until one is free, as in ``id``, ``id~2``, ``id~3``…"""
    yield stem
    yield from (f"{stem}{separator}{number}" for number in count(2))


def session_notes(notes: Sequence[Sequence[str]]) -> list[str]:
    """List each distinct note once, with the sessions that made it."""
    sessions: dict[str, list[str]] = {}
    for session, its_notes in enumerate(notes):
        for note in its_notes:
            sessions.setdefault(note, []).append(str(session))
    lines = []
    for note, numbers in sessions.items():
        noun = "sessions" if len(numbers) > 1 else "session"
        lines.append(f"in {noun} {', '.join(numbers)}, {note}")
    return lines
