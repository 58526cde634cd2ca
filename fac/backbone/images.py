"""From a file to the square of pixels that a backbone takes."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

_SMALLEST_VIEW = 0.5  # of the area, for a random view


class UnreadableImageError(Exception):
    """The message is the reason, for the list of skipped files."""


def load_pixels(path: str, size: int, crop: float, random: np.random.Generator | None = None) -> np.ndarray:
    """(size, size, 3) bytes: the central ``crop`` of the shorter side or, with ``random``, an augmented view."""
    image = _open(path, at_least=round(2 * size / crop))
    if random is None:
        side, across, down = crop * min(image.size), 0.5, 0.5
    else:
        side, across, down = random.uniform(_SMALLEST_VIEW, 1) ** 0.5 * min(image.size), *random.random(2)
    left, top = across * (image.width - side), down * (image.height - side)
    pixels = np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, (left, top, left + side, top + side)))
    return pixels[:, ::-1] if random is not None and random.random() < 0.5 else pixels


def why_unreadable(path: str) -> str | None:
    try:
        _open(path, at_least=1)
    except UnreadableImageError as error:
        return str(error)
    return None


def _open(path: str, at_least: int) -> Image.Image:
    try:
        with Image.open(path) as file:
            # A large JPEG decodes several times faster at a fraction of its size.
            file.draft(None, (at_least, at_least))
            return _as_rgb(ImageOps.exif_transpose(file))
    except UnidentifiedImageError as error:
        empty = not Path(path).stat().st_size
        raise UnreadableImageError("the file is empty" if empty else "not an image format that Pillow reads") from error
    except Exception as error:  # Pillow's decoders raise many kinds, from SyntaxError to struct.error
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error) or repr(error)) from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # converting would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # converting would uncover whatever lies under the transparent parts
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
