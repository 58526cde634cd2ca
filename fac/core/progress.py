"""How long work reports its progress, without knowing who shows it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], None]

# Called as progress(description, total, unit). Within the context, advance(n) reports n more done.
Progress = Callable[[str, int, str], AbstractContextManager[Advance]]


def silent(description: str, total: int, unit: str) -> AbstractContextManager[Advance]:
    return nullcontext(lambda done: None)
