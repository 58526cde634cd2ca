from collections.abc import Iterable
from difflib import get_close_matches


class FacError(Exception):
    """Input that cannot be used. The message is one line, with the cause and the fix."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> FacError:
    """The error for a name that is not among ``choices``."""
    options = sorted(choices)
    if close := get_close_matches(name, options, n=1, cutoff=0.75):
        return FacError(f"unknown {kind} {name!r}; did you mean {close[0]!r}?")
    return FacError(f"unknown {kind} {name!r}; choose from {', '.join(options)}")
