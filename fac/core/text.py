"""Names and counts as messages spell them."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from fac.core.cells import as_unicode

# How R, pandas, spreadsheets and databases write a missing value.
MISSING = frozenset({"NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"})
LONGEST_NAME = 200  # characters, of one that is given in review
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))
_STRAIGHTENED = str.maketrans("\u2018\u2019\u201c\u201d\u2013", "''\"\"-")  # curly quotation marks, and the dash


def as_name(text: str) -> str:
    """Names that look the same are the same: macOS spells accents differently, and pasted text has stray spaces."""
    return normalize("NFC", as_unicode(text)).translate(_INVISIBLE).replace("\xa0", " ").strip()


def folded(name: str) -> str:
    """Equal for names that differ only as typing does, or as a spreadsheet corrects it."""
    return as_name(name).translate(_STRAIGHTENED).casefold()


def site_key(site: str) -> str:
    """Equal for sites that differ only in case, in spaces or in a mark at the end."""
    return re.sub(r"[\W_]+$|\s", "", folded(site))


def counted(number: int, noun: str) -> str:
    """``1 class``, ``2 classes``, ``1,200 categories``."""
    return f"{number:,} {noun if number == 1 else _plural(noun)}"


def _plural(noun: str) -> str:
    if noun.endswith("y"):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith("s") else "s")


def session_notes(notes: Sequence[Sequence[str]]) -> list[str]:
    """Each session's notes, with every one said once."""
    sessions: dict[str, list[str]] = {}
    for session, its_notes in enumerate(notes):
        for note in its_notes:
            sessions.setdefault(note, []).append(str(session))
    lines = []
    for note, numbers in sessions.items():
        noun = "sessions" if len(numbers) > 1 else "session"
        lines.append(f"in {noun} {', '.join(numbers)}, {note}")
    return lines
