"""Sharing replayed samples between the heads of a sweep."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

_MAX_BYTES = 1 << 30  # in each worker


class ReplayCache:
    """Keeps the samples that several heads would each draw for themselves, as far as there is room."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, list[Sequence[np.ndarray]]] = {}
        self._free_bytes = _MAX_BYTES

    def get_or_draw(self, key: Hashable, fresh: Iterable[Sequence[np.ndarray]]) -> Iterator[Sequence[np.ndarray]]:
        """Yield the arrays cached under the key, or else those of ``fresh``. The caller must not change them."""
        if key in self._entries:
            yield from self._entries[key]
            return
        taken, size = [], 0
        for arrays in fresh:
            size += sum(array.nbytes for array in arrays)
            if size <= self._free_bytes:
                taken.append(arrays)
            yield arrays
        if size <= self._free_bytes:
            self._entries[key] = taken
            self._free_bytes -= size
