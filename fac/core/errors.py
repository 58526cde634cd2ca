"""The one error that users are meant to see, and helpers that word it."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from traceback import extract_tb


class FacError(Exception):
    """Input that cannot be used. The message is one line, with the cause and the fix."""


def check_known(kind: str, names: Iterable[str], choices: Collection[str]) -> None:
    if others := set(names).difference(choices):
        raise unknown(kind, min(others), choices)


def unknown(kind: str, name: str, choices: Iterable[str]) -> FacError:
    """Make the error for a name that is not among ``choices``."""
    options = sorted(choices)
    if close := get_close_matches(name, options, n=1, cutoff=0.75):
        return FacError(f"unknown {kind} {name!r}; did you mean {close[0]!r}?")
    return FacError(f"unknown {kind} {name!r}; choose from {', '.join(options)}")


def describe_error(error: BaseException, file: str | None = None) -> str:
    """Describe an unexpected error in one line, with the last place in ``file``, or anywhere, that it passed."""
    places = [place for place in extract_tb(error.__traceback__) if file in (None, place.filename)]
    where = f" ({places[-1].filename}, line {places[-1].lineno})" if places else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{where}"


def is_out_of_gpu_memory(error: RuntimeError) -> bool:
    """Tell by the message, since faiss and cuBLAS have no class for this, and torch one only for its allocator."""
    return bool(re.search("out of memory|cudaMalloc error|CUBLAS_STATUS_ALLOC_FAILED", str(error)))
