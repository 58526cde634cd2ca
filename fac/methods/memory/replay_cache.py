"""Sharing replayed samples between the heads of a sweep."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

_MOST_BYTES = 1 << 30  # in each worker


class ReplayCache:
    """Arrays that several heads would each draw for themselves, kept as far as there is room."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, list[Sequence[np.ndarray]]] = {}
        self._room = _MOST_BYTES

    def shared(self, key: Hashable, fresh: Iterable[Sequence[np.ndarray]]) -> Iterator[Sequence[np.ndarray]]:
        """What ``fresh`` gives, or gave under the same key before. The arrays must not be changed."""
        if key in self._kept:
            yield from self._kept[key]
            return
        taken, size = [], 0
        for arrays in fresh:
            size += sum(array.nbytes for array in arrays)
            if size <= self._room:
                taken.append(arrays)
            yield arrays
        if size <= self._room:
            self._kept[key] = taken
            self._room -= size
