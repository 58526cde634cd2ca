"""``--shard I/N``: one job of an array, and its share of the work."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from fac.core.errors import FacError

T = TypeVar("T")


@dataclass(frozen=True)
class ArrayJob:
    number: int  # from 1
    count: int

    @classmethod
    def parse(cls, text: str | None, scheduler: str | None) -> Self | None:
        """Parse the value of ``--shard``, which may be None."""
        if text is None:
            return None
        if scheduler is not None:
            raise FacError("--shard and --scheduler are two ways to share out the work; give one of them")
        found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise FacError(f"the shard cannot be {text!r}; give I/N with I from 1 to N, as in 3/16")
        return cls(int(found[1]), int(found[2]))

    def take_share(self, whole: Sequence[T]) -> Sequence[T]:
        """Return this job's contiguous share of the work."""
        return whole[len(whole) * (self.number - 1) // self.count : len(whole) * self.number // self.count]

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"
