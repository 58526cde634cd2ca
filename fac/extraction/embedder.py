"""Filling a space's caches, here or on Dask workers. torch is slow to import, so that waits for the first image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from fac.compute.dask_workers import DaskWorkers
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import Item
from fac.extraction.backbone_choice import BackboneChoice
from fac.store.backgrounds import Backgrounds
from fac.store.shards import Shards
from fac.store.spaces import Space

if TYPE_CHECKING:
    from fac.backbone.encoder import Encoder, Failures

# A task is a whole number of batches. Each worker gets several, so that a slow or lost one holds up little.
_SMALLEST_TASK = 128  # images: a GPU's batch
_LARGEST_TASK = 4096  # a round number that bounds the work that is lost with a worker
_TASKS_A_WORKER = 8  # a round number
_SITE = attrgetter("site")


@dataclass(frozen=True)
class BackboneSetup:
    """All that any machine needs to open the space's backbone."""

    space: Path
    weights: Path | None
    device: str
    precision: str

    def open(self) -> "Encoder":
        from fac.extraction.encoders import stored_encoder

        space = Space(self.space)
        if not space.exists:
            raise FacError(f"a worker cannot see {self.space}; put the store on a file system that all of them share")
        return stored_encoder(space, self.weights, device=self.device, precision=self.precision)


class Embedder:
    """Runs the space's backbone over photos: on the ``workers`` if there are any, and otherwise in this process."""

    def __init__(self, setup: BackboneSetup, workers: DaskWorkers | None, progress: Progress) -> None:
        self.setup = setup
        self.progress = progress
        self.hardware: str | None = None  # that was last used
        self._workers = workers
        self._encoder: Encoder | None = None

    def open_new(self, choice: BackboneChoice, *, adapt: bool) -> "Encoder":
        """Load the backbone of a space that has none yet, and embed with it from now on."""
        from fac.extraction.encoders import new_encoder

        # With workers and nothing to adapt it is only described here, so this machine needs no GPU.
        device = "cpu" if self._workers and not adapt else self.setup.device
        self._encoder = new_encoder(choice, adapt=adapt, device=device)
        return self._encoder

    def prepare(self) -> None:
        """Meet any fault of the weights or the device before anything is written."""
        if not self._workers:
            self._local_encoder()

    def fill(
        self, shards: Shards | None, items: Sequence[Item], title: str, *, view: int = 0, kept_tokens: Path | None
    ) -> "Failures":
        """Add the items' features to ``shards``, and their tokens to the folder ``kept_tokens``. Either may be None."""
        if not items:
            return {}
        space = Space(self.setup.space.absolute())
        tokens = kept_tokens or space.scratch_tokens
        job = _EmbeddingJob(shards, view, tokens.absolute(), space.backgrounds, keep_tokens=kept_tokens is not None)
        if self._workers:
            return self._run_on_workers(self._workers, job, items, title)
        encoder = self._local_encoder()
        self.hardware = str(encoder)
        return job.run(encoder, items, title, self.progress)

    def _local_encoder(self) -> "Encoder":
        if self._encoder is None:
            self._encoder = self.setup.open()
        return self._encoder

    def _run_on_workers(
        self, workers: DaskWorkers, job: "_EmbeddingJob", items: Sequence[Item], title: str
    ) -> "Failures":
        size = _task_size(len(items), workers.workers)
        tasks = [items[start : start + size] for start in range(0, len(items), size)]
        if Space(self.setup.space).has_patch_features:  # each window of a site's frames needs the one before
            tasks = [list(frames) for _, frames in groupby(sorted(items, key=_SITE), _SITE)]
        remote_job = replace(job, shards=job.shards.elsewhere()) if job.shards else job
        run_task = partial(_run_task, self.setup, Space(self.setup.space).origin().digest(), remote_job)
        failures: Failures = {}
        with self.progress(title, len(items), "images") as advance:
            for task, (failed, hardware) in zip(tasks, workers.map(run_task, tasks), strict=True):
                failures |= failed
                self.hardware = f"workers with {hardware}"
                advance(len(task))
        if job.shards:
            job.shards.look_again()
        return failures


@dataclass(frozen=True)
class _EmbeddingJob:
    """What is to be made of some photos, and where it goes. It can be sent to a worker."""

    shards: Shards | None  # for the features; None where only tokens are wanted
    view: int
    tokens: Path  # the folder of the token cache
    backgrounds: Backgrounds
    keep_tokens: bool

    def run(self, encoder: "Encoder", items: Sequence[Item], title: str, progress: Progress) -> "Failures":
        """A photo whose tokens are cached goes through the last block alone."""
        from fac.backbone.encoder import drain
        from fac.extraction.token_cache import TokenCache

        if self.shards is not None and encoder.recipe.fixed_camera:
            from fac.extraction.patch_features import embed_scenes

            bar = progress(title, len(items), "images")
            return embed_scenes(encoder, items, self.backgrounds, self.backgrounds.keep, self.shards.add, bar)
        cache = TokenCache(encoder, self.tokens)
        if self.shards is None:
            return cache.fill(items, self.view, title, progress)
        with self.shards.appending() as append:
            if self.keep_tokens:
                failures = cache.fill(items, self.view, title, progress)
                cache.finish(items, self.view, append)
                return failures
            uncached = cache.finish(items, self.view, append)
            batches = encoder.features(uncached, view=self.view)
            return drain(batches, append, progress(title, len(uncached), "images"))


def _task_size(images: int, workers: int) -> int:
    batches = images // (_TASKS_A_WORKER * workers * _SMALLEST_TASK)
    return min(max(batches, 1) * _SMALLEST_TASK, _LARGEST_TASK)


_ONE_AT_A_TIME = Lock()  # a task already uses all of its worker's cores


def _run_task(setup: BackboneSetup, origin: str, job: _EmbeddingJob, items: Sequence[Item]) -> tuple["Failures", str]:
    """On a worker. Returns the failures, and the hardware that it ran on."""
    with _ONE_AT_A_TIME:
        encoder = _workers_encoder(setup, origin)
        return job.run(encoder, items, "", silent), str(encoder)


@lru_cache(1)
def _workers_encoder(setup: BackboneSetup, origin: str) -> "Encoder":
    """``origin`` tells apart spaces that have lain in one folder."""
    return setup.open()
