"""Filling a space's caches, here or on a cluster. torch takes seconds to import, so that waits for the first image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from fac.compute.dask_workers import DaskWorkers
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import Item
from fac.store.shards import Shards
from fac.store.spaces import Space

if TYPE_CHECKING:
    from fac.backbone.encoder import Encoder, Failures

# A task is a whole number of batches. Each worker gets several, so that a slow or lost one holds up little.
_SMALLEST_TASK, _LARGEST_TASK, _TASKS_A_WORKER = 128, 4096, 8


@dataclass(frozen=True)
class BackboneSetup:
    """All that any machine needs to open the space's backbone."""

    space: Path
    weights: Path | None
    device: str
    precision: str

    def open(self) -> "Encoder":
        from fac.extraction.embedding import stored_encoder

        if not (space := Space(self.space)).exists:
            raise FacError(f"a worker cannot see {self.space}; put the store on a file system that all of them share")
        return stored_encoder(space, self.weights, device=self.device, precision=self.precision)


class Embedder:
    def __init__(self, setup: BackboneSetup, workers: DaskWorkers | None, progress: Progress) -> None:
        self._setup, self._workers, self._progress = setup, workers, progress
        self.encoder: Encoder | None = None
        self.hardware: str | None = None  # that was last used

    def prepare(self) -> None:
        """Meet any fault of the weights or the device before anything is written."""
        if not self._workers:
            self.encoder = self.encoder or self._setup.open()

    def fill(
        self, shards: Shards | None, items: Sequence[Item], title: str, *, view: int = 0, kept: Path | None
    ) -> "Failures":
        """Add the items' features to ``shards``, and their tokens to the folder ``kept``. Either may be None."""
        if not items:
            return {}
        tokens = (kept or Space(self._setup.space).scratch_tokens).absolute()
        work = _Work(shards.elsewhere() if shards and self._workers else shards, view, tokens, kept is not None)
        if not self._workers:
            self.prepare()
            assert self.encoder is not None
            self.hardware = str(self.encoder.hardware)
            return work.do(self.encoder, items, title, self._progress)

        share = len(items) // (_TASKS_A_WORKER * self._workers.workers * _SMALLEST_TASK)
        size, failures = min(max(share, 1) * _SMALLEST_TASK, _LARGEST_TASK), dict[str, str]()
        tasks = [items[start : start + size] for start in range(0, len(items), size)]
        there = partial(_on_a_worker, self._setup, Space(self._setup.space).origin().digest(), work)
        with self._progress(title, len(items), "images") as advance:
            for task, (failed, hardware) in zip(tasks, self._workers.map(there, tasks), strict=True):
                failures, self.hardware = failures | failed, f"workers with {hardware}"
                advance(len(task))
        if shards:
            shards.look_again()
        return failures


@dataclass(frozen=True)
class _Work:
    shards: Shards | None
    view: int
    tokens: Path
    keep: bool

    def do(self, encoder: "Encoder", items: Sequence[Item], title: str, progress: Progress) -> "Failures":
        from fac.extraction.embedding import embed
        from fac.extraction.token_cache import TokenCache

        if self.shards is None:
            return TokenCache(encoder, self.tokens).fill(items, self.view, title, progress)
        with self.shards.appending() as append:
            return embed(encoder, items, append, title, progress, view=self.view, tokens=self.tokens, keep=self.keep)


_ONE_AT_A_TIME = Lock()  # a task already uses all of its worker's cores


def _on_a_worker(setup: BackboneSetup, origin: str, work: _Work, items: Sequence[Item]) -> tuple["Failures", str]:
    with _ONE_AT_A_TIME:
        encoder = _workers_encoder(setup, origin)
        return work.do(encoder, items, "", silent), str(encoder.hardware)


@lru_cache(1)
def _workers_encoder(setup: BackboneSetup, origin: str) -> "Encoder":
    """``origin`` tells apart spaces that have lain in one folder."""
    return setup.open()
