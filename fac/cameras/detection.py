"""Telling from a few photos whether they are those of fixed cameras."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fac.cameras.comparison import difference_maps
from fac.cameras.frames import read_small_frame, texture
from fac.cameras.stretches import sort_frames
from fac.core.types import Item

_RUNS, _RUN = 20, 3  # so many runs of consecutive photos are read
_TILES = 4  # a side
_SAME_TILE = 0.4  # the correlation, less the highest with the other photo shifted
_SHIFTS = (2, 2), (0, 8), (8, 0)  # in pixels. Stripes match other stripes after a long shift along them.
_SAME_TILES = 0.4  # their share
_CHANGE = 3  # in units of the noise. With less, two photos are copies.
_SHARE = 0.3  # of the photos that were read
_THREADS = 4  # a round number that bounds the decoded photos in memory


def are_of_fixed_cameras(items: Sequence[Item]) -> bool:
    """Whether enough of a sample have another's fine texture over much of the frame, yet differ from it in places.

    A plain ground, as behind a specimen, has no texture. Two photos of like subjects match about as well when shifted.
    """
    ordered = sort_frames(items)
    starts = np.linspace(0, max(len(ordered) - _RUN, 0), _RUNS).astype(int)
    sample = [ordered[row] for row in np.unique(starts[:, None] + np.arange(_RUN)) if row < len(ordered)]
    with ThreadPoolExecutor(_THREADS) as pool:
        frames = np.array([frame for frame in pool.map(read_small_frame, sample) if frame is not None])
    if len(frames) < _RUN:
        return False
    textures = texture(frames)
    tiles = _cut_tiles(textures)
    when_shifted = np.max([tiles @ _cut_tiles(np.roll(textures, shift, (1, 2))).mT for shift in _SHIFTS], 0)
    matches = (tiles @ tiles.mT - when_shifted.clip(0) > _SAME_TILE).mean(0)  # (n, n)
    np.fill_diagonal(matches, 0)
    partners = [frames[np.flatnonzero(shares > _SAME_TILES)[:4]] for shares in matches]
    changed = [
        len(others) and difference_maps(frame, others)[0].max() > _CHANGE
        for frame, others in zip(frames, partners, strict=True)
    ]
    return bool(np.count_nonzero(changed) / len(sample) > _SHARE)


def _cut_tiles(textures: np.ndarray) -> np.ndarray:
    """Return (tiles, n, pixels) vectors of length 1, or less where a tile is nearly flat."""
    count, height, width = len(textures), textures.shape[1] // _TILES, textures.shape[2] // _TILES
    grid = textures[:, : _TILES * height, : _TILES * width].reshape(count, _TILES, height, _TILES, width)
    tiles = grid.transpose(1, 3, 0, 2, 4).reshape(_TILES**2, count, -1)
    return tiles / np.linalg.norm(tiles, axis=2, keepdims=True).clip(0.3 * np.sqrt(height * width))
