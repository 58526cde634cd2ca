"""Reading a file into the square of pixels that a backbone takes."""

import io
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from fac.backbone.depth import convert_to_8_bits, is_deep
from fac.core.clips import read_frame
from fac.core.digests import random_stream
from fac.core.fingerprints import is_unchanged
from fac.core.recipe import Fit, Recipe
from fac.core.types import Item

_SMALLEST_VIEW = 0.5  # of the largest square's area, for a random view; a round number
_NEARLY_SQUARE = 1.1  # the longer side over the shorter
_MARGIN = 1.4  # a close-up's side, over the subject's longer one
# A close-up's side is at least this share of the frame's shorter side, and at least this many pixels.
_MIN_SHARE, _MIN_PIXELS = 0.28, 104
_CLOSE_UP_OVERSAMPLING = 0.9  # twice the pixels of so small a part would mean decoding most of a large file in full
# A file is known by its content, and Pillow would hand some other kinds, such as PostScript, to a program to run.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "JPEG2000", "AVIF", "HEIF")
# What makes an image upright, by its EXIF orientation.
_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableImageError(Exception):
    """The message is the reason, for the list of skipped files."""


def preprocess(item: Item, recipe: Recipe, view: int, seed: int = 0) -> np.ndarray:
    """Read (size, size, 3) bytes as the recipe says. View 0 is the plain image, and any other a seeded augmentation."""
    resample = Image.Resampling[recipe.interpolation.upper()]
    if recipe.fixed_camera:
        return load_pixels(item, recipe.image_size, 1, stretch=True, resample=resample)
    random = random_stream(seed, "view", view, item.hash) if view else None
    if item.subject:  # its margin is in the box already
        load = partial(load_pixels, frame_subject(item), recipe.image_size, 1, random, resample=resample)
        return load(stretch=True, oversampling=_CLOSE_UP_OVERSAMPLING)
    load = partial(load_pixels, item, recipe.image_size, recipe.crop, random, resample=resample, fit=recipe.fit)
    if recipe.crop_mode == "border":
        return load(border=tuple(round(255 * channel) for channel in recipe.mean))
    return load(stretch=recipe.crop_mode == "squash")


def load_pixels(
    item: Item,
    size: int,
    crop: float,
    random: np.random.Generator | None = None,
    *,
    fit: Fit = "crop",
    border: tuple[int, ...] | None = None,
    stretch: bool = False,
    resample: Image.Resampling = Image.Resampling.BICUBIC,
    oversampling: float = 2,
) -> np.ndarray:
    """Read (size, size, 3) bytes: the central ``crop`` of the shorter side or, with ``random``, an augmented view.

    The frame may first be made square, by ``stretch`` or with bars of the colour ``border``. If the ``fit`` is to
    pad it, the bars take its own mean colour, and nothing is cropped. A large JPEG is decoded at a reduced size,
    but at no less than ``oversampling`` times the size that is needed.
    """
    # With an oversampling below 2, a JPEG's fine detail aliases enough to move the features a little.
    image = open_image(item, at_least=round(oversampling * size / crop))
    pad = fit == "pad" or (fit == "auto" and max(image.size) > _NEARLY_SQUARE * min(image.size))
    if pad:
        crop, border, stretch = 1, None, False
    if pad or border:
        image = _pad(image, int(size / crop) if random is None else 2 * size, border, resample)
    # The share of each side that is kept, and its place: from 0 at the left or top to 1 at the right or bottom.
    if random is None:
        share = crop
        across = down = 0.5
    else:
        share = random.uniform(_SMALLEST_VIEW, 1) ** 0.5
        across, down = random.random(2)
    width, height = (share * (length if stretch else min(image.size)) for length in image.size)
    left = across * (image.width - width)
    top = down * (image.height - height)
    pixels = np.asarray(image.resize((size, size), resample, (left, top, left + width, top + height)))
    is_flipped = random is not None and random.random() < 0.5
    return pixels[:, ::-1] if is_flipped else pixels


def frame_subject(item: Item) -> Item:
    """Give the item a box around its `subject`: a square with a margin, as far as the frame has room for one."""
    if item.hash and not is_unchanged(item):  # reading its pixels will say so
        return item
    try:
        with _open_file(item) as file:
            size = np.array(_upright_size(file))
    except Exception:  # reading its pixels will say why
        return item
    corner, sides = np.array(item.subject.split(","), float).reshape(2, 2)
    side = max(_MARGIN * (sides * size).max(), _MIN_SHARE * size.min(), _MIN_PIXELS)
    shares = np.minimum(side / size, 1)
    start = np.clip(corner + (sides - shares) / 2, 0, 1 - shares)
    return replace(item, box=",".join(f"{number:.4f}" for number in (*start, *shares)), hash="")


def read_aspect_ratio(item: Item) -> float:
    """Read the ratio of the longer side to the shorter from the file's header. It is 1 for an unreadable file."""
    try:
        with _open_file(item) as file:
            left, top, right, bottom = _parse_box(item.box, file)
            sides = np.multiply(_upright_size(file), (right - left, bottom - top))
        return sides.max() / sides.min()
    except Exception:  # reading its pixels will say why
        return 1


def read_bit_depth(item: Item) -> int:
    """Return how many bits a 16-bit image uses, or 0 for any other image, which is not decoded."""
    try:
        with _open_file(item) as file:
            return convert_to_8_bits(file, partial(_open_file, item))[1] if is_deep(file) else 0
    except Exception:  # reading its pixels will say why
        return 0


def why_unreadable(item: Item) -> str | None:
    try:
        open_image(item, at_least=1)
    except UnreadableImageError as error:
        return str(error)
    return None


def open_image(item: Item, at_least: int) -> Image.Image:
    """Read an image upright, in RGB and cropped to its box. It may be scaled down, to ``at_least`` pixels a side."""
    if item.hash and Path(item.path).is_file() and not is_unchanged(item):
        raise UnreadableImageError("another photo has taken its place since it was read")
    try:
        with _open_file(item) as file:
            left, top, right, bottom = _parse_box(item.box, file)
            # A large JPEG decodes several times faster at a fraction of its size.
            width, height = _upright_size(file)
            needed = round(at_least / min(right - left, bottom - top))
            if item.subject:  # other boxes are decoded as the stored features' were
                needed = round(at_least * min(width, height) / min((right - left) * width, (bottom - top) * height))
            file.draft(None, (needed, needed))
            # Loading turns a TIFF or HEIF upright by itself, so the orientation is read afterwards.
            shallow, _ = convert_to_8_bits(file, partial(_open_file, item))
            transposition = _TRANSPOSITIONS.get(_orientation(file))
            image = _convert_to_rgb(shallow)
        if transposition is not None:
            image = image.transpose(transposition)
        return _crop(image, left, top, right, bottom) if item.box else image
    except UnidentifiedImageError as error:
        empty = not Path(item.path).stat().st_size
        raise UnreadableImageError("the file is empty" if empty else "not an image, or of an unknown kind") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"larger than the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels") from error
    except Exception as error:  # Pillow's decoders raise many kinds, from SyntaxError to struct.error
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error) or repr(error)) from error


def _crop(image: Image.Image, left: float, top: float, right: float, bottom: float) -> Image.Image:
    """Crop to edges that are given as fractions, keeping at least one pixel."""
    x_start = min(round(left * image.width), image.width - 1)
    y_start = min(round(top * image.height), image.height - 1)
    x_end = max(round(right * image.width), x_start + 1)
    y_end = max(round(bottom * image.height), y_start + 1)
    return image.crop((x_start, y_start, x_end, y_end))


def _parse_box(box: str, file: Image.Image) -> tuple[float, float, float, float]:
    """Return a box's left, top, right and bottom edges, as fractions of the upright frame."""
    if not box:
        return 0, 0, 1, 1
    numbers = np.array(box.split(","), float).reshape(2, 2)  # [[left, top], [width, height]]
    size = _upright_size(file)
    corners = numbers.cumsum(0)  # [[left, top], [right, bottom]]
    is_in_pixels = numbers.max() > 1
    edges = np.clip(corners / size if is_in_pixels else corners, 0, 1)
    if (edges[0] >= edges[1]).any():
        raise UnreadableImageError(f"the box {box} lies outside its {size[0]} x {size[1]} pixels")
    return tuple(edges.ravel().tolist())


def _open_file(item: Item) -> ImageFile.ImageFile:
    if item.frame:
        frame = io.BytesIO()  # as a file, so that all else treats it as a photo
        read_frame(item.path, int(item.frame)).save(frame, "PPM")
        return Image.open(frame)
    # A camera's 100 megapixels, or its odd metadata, are nothing to warn of.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    return Image.open(item.path, formats=_formats())


@cache
def _formats() -> list[str]:
    from pi_heif import register_heif_opener

    register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _orientation(file: Image.Image) -> int:
    try:
        return int(file.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged metadata is no reason to lose the picture
        return 1


def _upright_size(file: Image.Image) -> tuple[int, int]:
    """Return the width and height after the EXIF orientation. For a TIFF, Pillow has applied that already."""
    return file.size[::-1] if file.format != "TIFF" and _orientation(file) in (5, 6, 7, 8) else file.size


def _convert_to_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:  # converting would uncover whatever lies under the transparent parts
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _pad(image: Image.Image, side: int, colour: tuple[int, ...] | None, resample: Image.Resampling) -> Image.Image:
    """Fit the image into a square with bars. Without a ``colour``, they take the image's mean colour."""
    width, height = (max(round(length * side / max(image.size)), 1) for length in image.size)
    small = image.resize((width, height), resample)
    mean_colour = small.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
    square = Image.new("RGB", (side, side), colour or mean_colour)
    square.paste(small, ((side - width) // 2, (side - height) // 2))
    return square
