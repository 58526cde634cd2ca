"""The time that a photo or clip says it was taken at."""

import warnings
from datetime import datetime

from fac.core.clips import clip_time, is_clip
from fac.core.times import NO_TIME, parse_time

_WITH_EXIF = ("JPEG", "TIFF", "PNG", "WEBP", "AVIF", "HEIF")


def capture_time(path: str) -> str:
    """In ISO 8601, with an offset if the file has one; or `NO_TIME`."""
    try:
        time = clip_time(path) if is_clip(path) else _exif_time(path)
    except Exception:  # damaged metadata is no reason to lose the picture, and decoding it will tell of other faults
        time = None
    return time.isoformat() if time else NO_TIME


def _exif_time(path: str) -> datetime | None:
    """The tag DateTime is not used, as editors set it to when they saved the file."""
    from pi_heif import register_heif_opener
    from PIL import ExifTags, Image

    register_heif_opener()
    warnings.filterwarnings("ignore", module=r"PIL\.")
    with Image.open(path, formats=_WITH_EXIF) as file:
        # A PNG's own method would decode the whole picture.
        tags = Image.Image.getexif(file).get_ifd(ExifTags.IFD.Exif)
    time = tags.get(ExifTags.Base.DateTimeOriginal) or tags.get(ExifTags.Base.DateTimeDigitized) or ""
    time, offset = (text.strip("\0 ") for text in (time, tags.get(ExifTags.Base.OffsetTimeOriginal, "")))
    return parse_time(time + offset) or parse_time(time)
