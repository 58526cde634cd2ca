"""Decoding a batch of photos, in this process or in others. It imports no torch, so those start quickly."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from loky import ProcessPoolExecutor

from fac.backbone.images import UnreadableImageError, preprocess
from fac.core.recipe import Recipe
from fac.core.types import Item


class Decoded(NamedTuple):
    pixels: np.ndarray  # (n, size, size, 3) bytes, of the photos that could be read
    failures: dict[int, str]  # why each other photo could not, by its position in the batch


Decoder = Callable[[Sequence[Item], Recipe, int, int], Decoded]


def decode(items: Sequence[Item], recipe: Recipe, view: int, seed: int) -> Decoded:
    pixels = np.empty((len(items), recipe.image_size, recipe.image_size, 3), np.uint8)
    failures: dict[int, str] = {}
    for position, item in enumerate(items):
        try:
            pixels[position - len(failures)] = preprocess(item, recipe, view, seed)
        except UnreadableImageError as error:
            failures[position] = str(error)
    return Decoded(pixels[: len(items) - len(failures)], failures)


@contextmanager
def open_decoder(processes: int) -> Iterator[Decoder]:
    """Yield a `decode` that threads may call at once. It runs in that many other ``processes``, or here for 0."""
    if not processes or multiprocessing.current_process().daemon:  # a daemon, as a Dask worker is, may start none
        yield decode
        return
    pool = ProcessPoolExecutor(processes)
    try:
        yield lambda *arguments: pool.submit(decode, *arguments).result()
    finally:
        pool.shutdown(wait=False, kill_workers=True)
