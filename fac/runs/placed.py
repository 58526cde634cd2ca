"""Where a run's sessions have put each image, before what people said is laid over that."""

from collections.abc import Iterable, Sequence

import numpy as np

from fac.core.decisions import HASH_DIGITS
from fac.core.types import Amendment, Corrections, Placement
from fac.learner.placements import Placements
from fac.store.runs import SessionRecord


class Placed(Placements):
    """With the images' hashes and labels. It follows from a run's results alone."""

    def __init__(self) -> None:
        super().__init__()
        self.hashes = np.zeros(0, f"S{HASH_DIGITS}")
        self.given = np.zeros(0, np.int64)  # each image's label, as a position in `given_labels`, or -1
        self.given_labels: list[str] = []
        self.labels: dict[int, str] = {}  # of every category that there is now, in the model's order
        self.born: dict[int, int] = {}  # in which session
        self.homes: dict[str, int] = {}  # as in the newest `Corrections`
        self.left_out = np.zeros(0, np.int64)  # the rows that were junk when the newest session was learnt
        self._order: np.ndarray | None = None

    def add(self, record: SessionRecord, corrections: Corrections | None) -> None:
        """Take in the next session, and the categories as it left them."""
        if corrections:
            self._correct(corrections)
        self.born = dict.fromkeys(record.labels, len(self.starts) - 1) | self.born
        self.place(record.placement, record.amendment, record.issued)
        self.labels = dict(record.labels)
        self.hashes = np.r_[self.hashes, record.hashes.astype(self.hashes.dtype)]
        self.given = np.r_[self.given, self._numbered(_given(record))]
        self._order = None

    def add_gap(self) -> None:
        none = np.zeros(0, np.int64)
        self.place(Placement(none, self.confidence[:0], self.status[:0], none, none), Amendment(), self.issued)

    @property
    def newest(self) -> int:
        """The last session that has images."""
        return self.starts.index(self.starts[-1]) - 1

    @property
    def order(self) -> np.ndarray:
        """The rows by their hashes."""
        if self._order is None:
            self._order = np.argsort(self.hashes, kind="stable")
        return self._order

    @order.setter
    def order(self, order: np.ndarray) -> None:
        self._order = order

    def members(self, category: int) -> np.ndarray:
        return np.flatnonzero(self.categories == category)

    def rows_of(self, hashes: Iterable[str]) -> np.ndarray:
        """The images with these hashes, copies included."""
        wanted = np.array(list(dict.fromkeys(content[:HASH_DIGITS] for content in hashes)), self.hashes.dtype)
        if not len(wanted):
            return np.zeros(0, np.int64)
        starts = np.searchsorted(self.hashes, wanted, "left", self.order)
        counts = np.searchsorted(self.hashes, wanted, "right", self.order) - starts
        return self.order[np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())]

    def hashes_of(self, rows: np.ndarray) -> tuple[str, ...]:
        return tuple(np.unique(self.hashes[rows]).astype(str).tolist())

    def were_there(self, sizes: Sequence[int]) -> np.ndarray:
        """(N,) whether each image was there when the sessions had these sizes. A session grows at its end."""
        is_there = np.zeros(len(self.hashes), bool)
        for start, stop, size in zip(self.starts, self.starts[1:], sizes, strict=False):
            is_there[start : min(start + size, stop)] = True
        return is_there

    def _correct(self, corrections: Corrections) -> None:
        self.categories[corrections.rows] = corrections.categories
        self.taught[corrections.rows] = corrections.taught
        self.left_out = corrections.discarded
        self.born |= dict.fromkeys(corrections.opened.tolist(), self.newest)
        self.issued = max([self.issued, *(corrections.opened + 1).tolist()])
        for category, target in corrections.joins.tolist():
            self.born[target] = min(self.born[target], self.born[category])
            self.joins[category] = target
        self.homes = dict(zip(corrections.keys.tolist(), corrections.homes.tolist(), strict=True))

    def _numbered(self, labels: list[str]) -> np.ndarray:
        numbers = {label: number for number, label in enumerate(self.given_labels)}
        given = [numbers.setdefault(label, len(numbers)) if label else -1 for label in labels]
        self.given_labels = list(numbers)
        return np.array(given, np.int64)


def _given(record: SessionRecord) -> list[str]:
    """Before format 3, a labelled image's label was kept only as that of its category."""
    if record.given is not None:
        return record.given.tolist() or [""] * len(record.hashes)
    rows = zip(record.placement.categories.tolist(), record.placement.status.tolist(), strict=True)
    return [record.labels[category] if status == "labelled" else "" for category, status in rows]
