"""The time that a photo or clip says it was taken at."""

import struct
import warnings
from datetime import datetime

from fac.core.clips import clip_time, is_clip
from fac.core.times import NO_TIME, parse_time

_WITH_EXIF = ("JPEG", "TIFF", "PNG", "WEBP", "AVIF", "HEIF")


def read_capture_time(path: str) -> str:
    """Return it in ISO 8601, with an offset if the file has one, or else `NO_TIME`."""
    try:
        time = clip_time(path) if is_clip(path) else _read_exif_time(path)
    except Exception:  # damaged metadata is no reason to lose the picture, and decoding it will tell of other faults
        time = None
    return time.isoformat() if time else NO_TIME


def _read_exif_time(path: str) -> datetime | None:
    """The tag DateTime is not used, as editors set it to when they saved the file."""
    from pi_heif import register_heif_opener
    from PIL import ExifTags, Image

    register_heif_opener()
    warnings.filterwarnings("ignore", module=r"PIL\.")
    with Image.open(path, formats=_WITH_EXIF) as file:
        # A PNG's own method would decode the whole picture.
        exif = Image.Image.getexif(file)
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}  # TIFF/EP has the time among the first tags
    names = ExifTags.Base
    pairs = [(names.DateTimeOriginal, names.OffsetTimeOriginal), (names.DateTimeDigitized, names.OffsetTimeDigitized)]
    for pair in pairs:
        text, offset = (_decode_tag(tags.get(tag, "")) for tag in pair)
        if text and (time := parse_time(text + offset) or parse_time(text)):
            return time
    return _read_reconyx_time(tags.get(names.MakerNote, b""))


def _decode_tag(value: str | bytes) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else value).strip("\0 ")


def _read_reconyx_time(note: bytes) -> datetime | None:
    """The HyperFire and the UltraFire keep it in their maker note. The layouts are those that ExifTool documents."""
    if note.startswith(b"\x01\xf1"):
        second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 0x16)
        if month > 255:  # an editor has swapped the bytes
            second, minute, hour, month, day, year = struct.unpack_from(">6H", note, 0x16)
    elif note.startswith(b"RECONYXUF\0"):
        second, minute, hour, day, month, year = struct.unpack_from("<5BH", note, 0x3B)
    else:
        return None
    return datetime(year, month, day, hour, minute, second)
