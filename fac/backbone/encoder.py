"""Running a split network over image files, with decoding overlapped with inference."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
import torch

from fac.backbone.cpu_blocks import speed_up
from fac.backbone.decoding import open_decoder
from fac.backbone.hardware import Hardware
from fac.backbone.int8_blocks import quantise_trunk
from fac.backbone.split import ClassTokenTail, SplitNetwork
from fac.core.errors import FacError
from fac.core.recipe import Recipe
from fac.core.types import Item, State

# Called with the hashes of some images and a row for each.
Sink = Callable[[Sequence[str], np.ndarray], None]
# Why each image that could not be read failed, by hash.
Failures = dict[str, str]

_BATCHES_AHEAD = 4  # for each thread; a round number that bounds the results waiting in memory
_MIN_IMAGES_FOR_PROCESSES = 4096  # with fewer, starting processes to decode them does not pay


@dataclass(frozen=True)
class EncodedBatch:
    items: list[Item]  # the images that could be read
    rows: np.ndarray  # one for each of them
    failures: list[tuple[Item, str]]  # each other image, with the reason


class Encoder:
    """Runs a backbone. The trunk may use reduced precision, and the tail stays float32 so that it can be tuned."""

    def __init__(self, network: SplitNetwork, recipe: Recipe, hardware: Hardware) -> None:
        self.network = network
        self.recipe = recipe
        self.hardware = hardware
        is_int8 = recipe.precision == "int8"
        self._trunk = quantise_trunk(network, hardware.device) if is_int8 else copy.deepcopy(network.trunk)
        if hardware.device.type == "cpu":
            speed_up(self._trunk, hardware.dtype)
        self._trunk.to(hardware.device, hardware.dtype)
        network.tail.to(hardware.device)
        # One for each pixel of a row, since arithmetic over three numbers at a time is slow.
        self._mean = 255 * torch.tensor([recipe.mean] * recipe.image_size, device=hardware.device)
        self._std = 255 * torch.tensor([recipe.std] * recipe.image_size, device=hardware.device)
        self._device_lock = nullcontext() if hardware.device.type == "cpu" else Lock()
        self._max_batch: int | None = None

    def __str__(self) -> str:
        return f"{self.hardware.device}, int8" if self.recipe.precision == "int8" else str(self.hardware)

    def features(self, items: Sequence[Item], *, view: int = 0) -> Iterator[EncodedBatch]:
        """Yield batches of (n, d) float32 features, in the items' order."""
        return self._encode_batches(items, partial(self.run, head=self.tail), view, 0)

    def tokens(self, items: Sequence[Item], *, view: int, seed: int) -> Iterator[EncodedBatch]:
        """Yield batches of the trunk's output, as float16."""
        to_rows = partial(self.run, head=lambda tokens: tokens.half().contiguous())
        return self._encode_batches(items, to_rows, view, seed)

    def patches(self, items: Sequence[Item]) -> Iterator[EncodedBatch]:
        """Yield batches of a ViT's (n, 1 + patches, d) float16 output: the pooled feature, then the patch tokens."""
        model: Any = self.network.model

        def keep_patches(tokens: torch.Tensor) -> torch.Tensor:
            with self.hardware.autocast():
                tokens = model.norm(model.blocks[-1](tokens.float()))
                pooled = model.forward_head(tokens, pre_logits=True)
            return torch.cat([pooled[:, None].half(), tokens[:, model.num_prefix_tokens :].half()], 1)

        return self._encode_batches(items, partial(self.run, head=keep_patches), 0, 0)

    def run(self, pixels: np.ndarray, head: Callable[[torch.Tensor], torch.Tensor]) -> np.ndarray:
        """Run the trunk on (n, size, size, 3) bytes, and then ``head`` on its output. Threads may call this at once.

        When a card's memory runs out, it goes on with half as many images at a time.
        """
        parts = []
        while len(pixels):
            part = pixels[: self._max_batch]
            try:
                parts.append(self._run_at_once(part, head))
            except torch.OutOfMemoryError:
                if len(part) == 1:
                    raise
                self._max_batch = len(part) // 2
            else:
                pixels = pixels[len(part) :]
        return _check_finite(np.concatenate(parts))

    def embed_tokens(self, tokens: np.ndarray | torch.Tensor) -> np.ndarray:
        """Compute the (n, d) features of images from the trunk's cached output."""
        with torch.inference_mode():
            return _check_finite(self.tail(torch.as_tensor(tokens)).cpu().numpy())

    def tail(self, tokens: torch.Tensor) -> torch.Tensor:
        """Run the last block and the pooling. The features are float32, with gradients if those are enabled."""
        tail, device = self.network.tail, self.hardware.device
        if isinstance(tail, ClassTokenTail):  # it is cheap enough to run in float32
            return tail(tokens.to(device).float())
        with self.hardware.autocast():
            return tail(tokens.to(device).float()).float()

    def from_pixels(self, model: torch.nn.Module) -> Callable[..., torch.Tensor]:
        """Wrap a ``model`` that is on the device, so that it takes (n, size, size, 3) bytes and gives float32."""

        def forward(pixels: torch.Tensor, *more: torch.Tensor) -> torch.Tensor:
            with self.hardware.autocast():
                return model(self._standardise(pixels), *more).float()

        return forward

    def read_pixels(self, items: Sequence[Item], view: int) -> Iterator[EncodedBatch]:
        """Yield batches of (n, size, size, 3) bytes, without running the network."""
        return self._encode_batches(items, lambda pixels: pixels, view, 0)

    def tuned_parameters(self) -> State:
        assert self.network.tunable is not None
        return {name: value.detach().cpu().numpy() for name, value in self.network.tunable.named_parameters()}

    def _standardise(self, pixels: torch.Tensor) -> torch.Tensor:
        """Turn (n, size, size, 3) bytes into (n, 3, size, size) floats on the device: (x / 255 - mean) / std."""
        device = self.hardware.device
        pixels = pixels.to(device, non_blocking=device.type == "cuda")
        # Channels stay last in memory, which is the order that convolutions run fastest in.
        return ((pixels - self._mean) / self._std).permute(0, 3, 1, 2)

    def _run_at_once(self, pixels: np.ndarray, head: Callable[[torch.Tensor], torch.Tensor]) -> np.ndarray:
        batch_pixels = torch.from_numpy(pixels)
        with torch.inference_mode():
            if self.hardware.device.type == "cuda":
                batch_pixels = batch_pixels.pin_memory()
            with self._device_lock:
                images = self._standardise(batch_pixels).to(self.hardware.dtype)
                rows = head(self._trunk(images))
                # While this thread waits for the card, the next may queue its work there.
                is_queued = rows.is_cuda
                rows = rows.to("cpu", non_blocking=is_queued)
                if is_queued:
                    done = torch.cuda.Event(blocking=True)  # or each waiting thread would keep a core busy
                    done.record(torch.cuda.current_stream(self.hardware.device))
            if is_queued:
                done.synchronize()
        return rows.numpy()

    def _encode_batches(
        self, items: Sequence[Item], to_rows: Callable[[np.ndarray], np.ndarray], view: int, seed: int
    ) -> Iterator[EncodedBatch]:
        hardware = self.hardware
        needs_processes = hardware.device.type == "cuda" and len(items) >= _MIN_IMAGES_FOR_PROCESSES
        with open_decoder(hardware.workers if needs_processes else 0) as decode:

            def encode(part: Sequence[Item]) -> EncodedBatch:
                pixels, failures = decode(part, self.recipe, view, seed)
                read = [item for position, item in enumerate(part) if position not in failures]
                rows = to_rows(pixels) if read else np.empty(0)
                return EncodedBatch(read, rows, [(part[position], reason) for position, reason in failures.items()])

            yield from self._map_in_threads(encode, items)

    def _map_in_threads(
        self, encode: Callable[[Sequence[Item]], EncodedBatch], items: Sequence[Item]
    ) -> Iterator[EncodedBatch]:
        hardware = self.hardware
        _keep_freed_memory()
        threads = torch.get_num_threads()
        pool = ThreadPoolExecutor(
            hardware.workers, initializer=torch.set_num_threads, initargs=(hardware.threads_per_worker,)
        )
        running: deque[Future[EncodedBatch]] = deque()
        try:
            for start in range(0, len(items), hardware.batch_size):
                running.append(pool.submit(encode, items[start : start + hardware.batch_size]))
                if len(running) > _BATCHES_AHEAD * hardware.workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)


def _keep_freed_memory() -> None:
    """Spare each layer the page faults of memory that the layer before it has given back to the system.

    glibc keeps up to twice the size of the largest block that has been freed, if that block had at most 32 MB.
    So one such block is taken and freed. With other allocators, this does nothing.
    """
    np.empty(31 << 20, np.uint8)


def drain(batches: Iterable[EncodedBatch], sink: Sink, bar: AbstractContextManager[Callable[[int], None]]) -> Failures:
    """Hand each batch's rows to ``sink``, and collect the failures."""
    failures: Failures = {}
    with bar as advance:
        for batch in batches:
            if batch.items:
                sink([item.hash for item in batch.items], batch.rows)
            failures |= {item.hash: reason for item, reason in batch.failures}
            advance(len(batch.items) + len(batch.failures))
    return failures


def _check_finite(rows: np.ndarray) -> np.ndarray:
    if not np.isfinite(rows).all():
        raise FacError("the backbone gave NaN or infinity; check the weights, or try --precision float32 --no-adapt")
    return rows
