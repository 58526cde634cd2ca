"""Filling a space's caches, here or on Dask workers. torch is slow to import, so that waits for the first image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from fac.compute.blocks import blocks
from fac.compute.dask_workers import DaskWorkers
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import Item
from fac.extraction.backbone_choice import BackboneChoice
from fac.store.shards import Shards
from fac.store.spaces import Space

if TYPE_CHECKING:
    from fac.backbone.encoder import Encoder, Failures

# A task is a whole number of batches. Each worker gets several, so that a slow or lost one holds up little.
_SMALLEST_TASK = 128  # images: a GPU's batch
_LARGEST_TASK = 4096  # a round number that bounds the work that is lost with a worker
_TASKS_A_WORKER = 8  # a round number
_ONE_TASK_AT_A_TIME = Lock()  # a task already uses all of its worker's cores


@dataclass(frozen=True)
class BackboneSetup:
    """All that any machine needs to open the space's backbone."""

    space: Path
    weights: Path | None
    device: str
    precision: str

    def open(self) -> "Encoder":
        from fac.extraction.encoders import open_space_encoder

        space = Space(self.space)
        if not space.exists:
            raise FacError(f"a worker cannot see {self.space}; put the store on a file system that all of them share")
        return open_space_encoder(space, self.weights, device=self.device, precision=self.precision)


class Embedder:
    """Runs the space's backbone over photos: on the ``workers`` if there are any, and otherwise in this process."""

    def __init__(self, setup: BackboneSetup, workers: DaskWorkers | None, progress: Progress) -> None:
        self.space = Space(setup.space.absolute())
        self.progress = progress
        self.hardware: str | None = None  # that was last used
        self._setup = setup
        self._workers = workers
        self._encoder: Encoder | None = None

    def open_new(self, choice: BackboneChoice, *, adapt: bool) -> "Encoder":
        """Load the backbone of a space that has none yet, and embed with it from now on."""
        from fac.extraction.encoders import open_new_encoder

        # With workers and nothing to adapt it is only described here, so this machine needs no GPU.
        device = "cpu" if self._workers and not adapt else self._setup.device
        self._encoder = open_new_encoder(choice, adapt=adapt, device=device)
        return self._encoder

    def open_stored(self) -> "Encoder":
        """Load the space's backbone into this process, unless that has been done."""
        if self._encoder is None:
            self._encoder = self._setup.open()
        return self._encoder

    def fill(
        self, shards: Shards | None, items: Sequence[Item], title: str, *, view: int = 0, kept_tokens: Path | None
    ) -> "Failures":
        """Add the items' features to ``shards``, and their tokens to the folder ``kept_tokens``. Either may be None."""
        if not items:
            return {}
        job = _EmbeddingJob(self.space, shards, view, kept_tokens and kept_tokens.absolute())
        if self._workers:
            return self._run_on_workers(self._workers, job, items, title)
        encoder = self.open_stored()
        self.hardware = str(encoder)
        return job.run(encoder, items, title, self.progress)

    def _run_on_workers(
        self, workers: DaskWorkers, job: "_EmbeddingJob", items: Sequence[Item], title: str
    ) -> "Failures":
        batches = max(len(items) // (_TASKS_A_WORKER * workers.workers * _SMALLEST_TASK), 1)
        tasks = [items[block] for block in blocks(len(items), min(batches * _SMALLEST_TASK, _LARGEST_TASK))]
        if self.space.has_patch_features:  # each window of a site's frames needs the one before
            site_of = attrgetter("site")
            tasks = [list(frames) for _, frames in groupby(sorted(items, key=site_of), site_of)]
        remote_job = replace(job, shards=job.shards.for_worker()) if job.shards else job
        run_task = partial(_run_task, self._setup, self.space.origin().digest(), remote_job)
        failures: Failures = {}
        with self.progress(title, len(items), "images") as advance:
            for task, (failed, hardware) in zip(tasks, workers.map(run_task, tasks), strict=True):
                failures |= failed
                self.hardware = f"workers with {hardware}"
                advance(len(task))
        if job.shards:
            job.shards.refresh()
        return failures


@dataclass(frozen=True)
class _EmbeddingJob:
    """The arguments of `Embedder.fill` that are sent to a worker with each part of the photos."""

    space: Space
    shards: Shards | None
    view: int
    kept_tokens: Path | None

    def run(self, encoder: "Encoder", items: Sequence[Item], title: str, progress: Progress) -> "Failures":
        """Embed the items. A photo whose tokens are cached goes through the last block alone."""
        from fac.backbone.encoder import drain
        from fac.extraction.patch_features import embed_scenes
        from fac.extraction.token_cache import TokenCache

        cache = TokenCache(encoder, self.kept_tokens or self.space.scratch_tokens)
        if self.shards is None:
            return cache.fill(items, self.view, title, progress)
        if encoder.recipe.fixed_camera:
            backgrounds = self.space.backgrounds
            with progress(title, len(items), "images") as advance:
                return embed_scenes(encoder, items, backgrounds, backgrounds.write, self.shards.add, advance)
        with self.shards.appending() as append:
            if self.kept_tokens:
                failures = cache.fill(items, self.view, title, progress)
                cache.finish(items, self.view, append)
                return failures
            uncached = cache.finish(items, self.view, append)
            batches = encoder.features(uncached, view=self.view)
            return drain(batches, append, progress(title, len(uncached), "images"))


def _run_task(setup: BackboneSetup, origin: str, job: _EmbeddingJob, items: Sequence[Item]) -> tuple["Failures", str]:
    """Run the job on a worker, and return the failures and the hardware that it ran on."""
    with _ONE_TASK_AT_A_TIME:
        encoder = _open_on_worker(setup, origin)
        return job.run(encoder, items, "", silent), str(encoder)


@lru_cache(1)
def _open_on_worker(setup: BackboneSetup, origin: str) -> "Encoder":
    """``origin`` is a key of the cache, which tells apart spaces that have lain in one folder."""
    return setup.open()
