from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

_MOST_BYTES = 1 << 30


class Shelf:
    """Arrays that several heads of a sweep would each make for themselves, kept as far as there is room."""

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
            if (size := size + sum(array.nbytes for array in arrays)) <= self._room:
                taken.append(arrays)
            yield arrays
        if size <= self._room:
            self._kept[key], self._room = taken, self._room - size
