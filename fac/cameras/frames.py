"""Small grey copies of frames, in which they are compared."""

import numpy as np
from PIL import Image
from scipy import ndimage

from fac.backbone.images import UnreadableImageError, open_image
from fac.core.types import Item

HEIGHT, WIDTH = 96, 128  # every frame is stretched to these
_SMALLEST_SIDE = 64  # pixels of a photo. An icon or a digit has no scene.

_DARK = 12  # grey levels that are added before the logarithm, or the noise of a night frame would swamp all else
_STRIP, _DEEPEST_BANNER = 5, 15  # rows, at the top and at the bottom
_FLAT, _INK = 2, 40  # grey levels from a banner's own
_FLAT_SHARE, _INK_SHARE = 0.35, 0.02  # of a row that has text


def read_small_frame(item: Item) -> np.ndarray | None:
    """Return (h, w) bytes, or None where the photo is too small or cannot be read, which embedding will report."""
    try:
        image = open_image(item, at_least=WIDTH)
    except UnreadableImageError:
        return None
    if min(image.size) < _SMALLEST_SIDE:
        return None
    return np.asarray(image.convert("L").resize((WIDTH, HEIGHT), Image.Resampling.BOX))


def log_grey(frames: np.ndarray) -> np.ndarray:
    """Take the logarithm, in which a change of exposure only adds a number."""
    return np.log(frames + np.float32(_DARK))


def blur(maps: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(maps, sigma, mode="nearest", truncate=2.5, axes=(-2, -1))


def texture(frames: np.ndarray) -> np.ndarray:
    """Return the (n, h', w') fine structure of (n, h, w) frames at half their size, in any light, without banners."""
    logs = log_grey(frames[:, 10:-10:2, ::2])
    detail = logs - blur(logs, 2)
    return detail / np.sqrt(blur(detail**2, 3) + 1e-4)


def scene_rows(frames: np.ndarray) -> slice:
    """Return the rows of (n, h, w) frames between the camera's banners, whose clock changes in every frame.

    A thin strip is always left out, for text that is written over the picture. A deeper banner is known by its rows:
    they have one flat colour, and ink in the same places in most of the frames.
    """
    usual = np.median(frames, 0)
    is_flat = np.abs(usual[:, :, None] - usual[:, None, ::8]) <= _FLAT  # (h, w, candidates for the flat colour)
    colours = usual[np.arange(HEIGHT), 8 * is_flat.sum(1).argmax(1)]
    offsets = np.abs(usual - colours[:, None])
    is_plain = (offsets <= _FLAT).mean(1) > _FLAT_SHARE
    has_text = is_plain & ((offsets > _INK).mean(1) > _INK_SHARE)

    def depth(rows: np.ndarray) -> int:
        """Return the depth of the banner whose ``rows`` begin at the frame's edge."""
        if not len(texts := np.flatnonzero(has_text[rows])):
            return _STRIP
        is_bar = is_plain[rows] & (np.abs(colours[rows] - colours[rows[texts[0]]]) <= _FLAT)
        ends = np.flatnonzero(~is_bar[:-1] & ~is_bar[1:])  # one row may be mostly ink
        end = int(ends[0]) if len(ends) else len(rows)
        return max(_STRIP, end + 1) if texts[0] < end else _STRIP

    return slice(depth(np.arange(_DEEPEST_BANNER)), HEIGHT - depth(HEIGHT - 1 - np.arange(_DEEPEST_BANNER)))
