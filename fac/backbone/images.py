"""From a file to the square of pixels that a backbone takes."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from fac.core.types import Item

_SMALLEST_VIEW = 0.5  # of the area, for a random view


class UnreadableImageError(Exception):
    """The message is the reason, for the list of skipped files."""


def load_pixels(item: Item, size: int, crop: float, random: np.random.Generator | None = None) -> np.ndarray:
    """(size, size, 3) bytes: the central ``crop`` of the shorter side or, with ``random``, an augmented view."""
    image = open_image(item, at_least=round(2 * size / crop))
    if random is None:
        side, across, down = crop * min(image.size), 0.5, 0.5
    else:
        side, across, down = random.uniform(_SMALLEST_VIEW, 1) ** 0.5 * min(image.size), *random.random(2)
    left, top = across * (image.width - side), down * (image.height - side)
    pixels = np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, (left, top, left + side, top + side)))
    return pixels[:, ::-1] if random is not None and random.random() < 0.5 else pixels


def why_unreadable(item: Item) -> str | None:
    try:
        open_image(item, at_least=1)
    except UnreadableImageError as error:
        return str(error)
    return None


def open_image(item: Item, at_least: int) -> Image.Image:
    """Upright, in RGB, and cut to its box. It may be scaled down, to no less than ``at_least`` a side."""
    try:
        with Image.open(item.path) as file:
            left, top, right, bottom = _edges(item.box, file)
            # A large JPEG decodes several times faster at a fraction of its size.
            needed = round(at_least / min(right - left, bottom - top))
            file.draft(None, (needed, needed))
            image = _as_rgb(ImageOps.exif_transpose(file))
        if not item.box:
            return image
        x, y = min(round(left * image.width), image.width - 1), min(round(top * image.height), image.height - 1)
        return image.crop((x, y, max(round(right * image.width), x + 1), max(round(bottom * image.height), y + 1)))
    except UnidentifiedImageError as error:
        empty = not Path(item.path).stat().st_size
        raise UnreadableImageError("the file is empty" if empty else "not an image format that Pillow reads") from error
    except Exception as error:  # Pillow's decoders raise many kinds, from SyntaxError to struct.error
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error) or repr(error)) from error


def _edges(box: str, file: Image.Image) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, as fractions of the upright frame."""
    if not box:
        return 0, 0, 1, 1
    numbers = np.array(box.split(","), float).reshape(2, 2)
    size = file.size[::-1] if file.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else file.size
    edges = np.clip(numbers.cumsum(0) / (size if numbers.max() > 1 else 1), 0, 1)
    if (edges[0] >= edges[1]).any():
        raise UnreadableImageError(f"the box {box} lies outside its {size[0]} x {size[1]} pixels")
    return tuple(edges.ravel().tolist())


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # converting would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # converting would uncover whatever lies under the transparent parts
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
