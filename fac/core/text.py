from collections.abc import Sequence
from unicodedata import normalize


def as_name(text: str) -> str:
    """Names that look the same are the same: macOS spells accents differently, and pasted text has no-break spaces."""
    return normalize("NFC", text).replace("\xa0", " ")


def counted(number: int, noun: str) -> str:
    """``1 class``, ``2 classes``, ``1,200 categories``."""
    if number != 1:
        noun = noun[:-1] + "ies" if noun.endswith("y") else noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun}"


def session_notes(notes: Sequence[Sequence[str]]) -> list[str]:
    """Each session's notes, with every one said once."""
    sessions: dict[str, list[str]] = {}
    for session, own in enumerate(notes):
        for note in own:
            sessions.setdefault(note, []).append(str(session))
    return [f"in session{'s' * (len(where) > 1)} {', '.join(where)}, {note}" for note, where in sessions.items()]
