"""MegaDetector's boxes in the upright frame, which is not always the frame that it saw.

Its ``open_image`` follows an EXIF orientation only if that is a plain rotation, and the photo is in RGB.
"""

import warnings
from dataclasses import replace

from fac.core.types import Item
from fac.sources.boxes import format_box

DETECTOR_BOX = "detector_box"  # the column with the box as the detector gave it, where that differs
_ROTATIONS = (3, 6, 8)


def turn_box_upright(item: Item) -> Item:
    orientation = _ignored_orientation(item.path) if item.box and not item.frame else 1
    if orientation not in range(2, 9):
        return item
    left, top, width, height = map(float, item.box.split(","))
    if orientation >= 5:
        left, top, width, height = top, left, height, width
    if orientation in (2, 3, 6, 7):
        left = 1 - left - width
    if orientation in (3, 4, 7, 8):
        top = 1 - top - height
    box = format_box(max(0, round(number, 9)) for number in (left, top, width, height))
    return replace(item, box=box, columns={**item.columns, DETECTOR_BOX: item.box})


def _ignored_orientation(path: str) -> int:
    """Return the EXIF orientation that MegaDetector did not follow, or 1. Pillow turns other formats by itself."""
    from PIL import ExifTags, Image

    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP")) as file:
            # A PNG's own method would decode the whole picture.
            orientation = int(Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1))
            return 1 if orientation in _ROTATIONS and file.mode not in ("L", "RGBA") else orientation
    except Exception:  # reading its pixels will say why
        return 1
