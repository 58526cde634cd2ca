"""Pictures of a store's images. Thumbnails once made are kept, and so outlast the photos' moving."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ImageDraw

from fac.backbone.images import UnreadableImageError, frame_subject, open_image
from fac.core.digests import digest
from fac.core.files import atomic_write
from fac.core.fingerprints import is_unchanged
from fac.core.subjects import shown_box
from fac.core.types import Item

# The longer side in pixels, and WebP's quality from 0 to 100. Chosen by hand.
SIZES = {
    "thumbnail": (160, 60),
    "closeup": (640, 65),
    "medium": (640, 65),
    "enlargement": (1600, 85),
    "whole": (8000, 90),
    "unmarked": (3200, 85),  # for an audit, where a box would give away that fac has seen an animal
}


def thumbnail(folder: Path, item: Item) -> bytes | None:
    """Return it as WebP, or None if ``folder`` does not have it and the photo is gone or has changed."""
    mark = f"-{digest(box)[:8]}" if (box := shown_box(item)) else ""
    path = folder / item.hash[:2] / f"{item.hash}{mark}.webp"
    with suppress(OSError):
        if kept := path.read_bytes():
            return kept
    if made := picture(item, "thumbnail"):
        with suppress(OSError), atomic_write(path, durable=False) as temporary:  # a store may be read-only
            temporary.write_bytes(made)
    return made


def has_close_up(item: Item) -> bool:
    return bool(item.subject and shown_box(item))


def picture(item: Item, size: str) -> bytes | None:
    """Encode it afresh as WebP, so that nothing but pixels leaves the file: not even where it was taken."""
    side, quality = SIZES[size]
    if not is_unchanged(item):
        return None
    # At a thumbnail's size, an animal cannot be made out in the whole frame.
    is_close_up = size in ("thumbnail", "closeup") and has_close_up(item)
    try:
        image = open_image(frame_subject(item) if is_close_up else item, at_least=side)
    except UnreadableImageError:
        return None
    image.thumbnail((side, side))
    if not is_close_up and size != "unmarked" and (box := shown_box(item)):
        corners = np.array(box.split(","), float).reshape(2, 2).cumsum(0) * image.size
        corners = corners.clip(max=np.subtract(image.size, 1))
        ImageDraw.Draw(image).rectangle(corners.ravel().tolist(), outline="gold", width=1 + max(image.size) // 700)
    encoded = io.BytesIO()
    effort = 2 if side < 1000 else 0  # a large one is not kept, and a person is waiting for it
    image.save(encoded, "WEBP", quality=quality, method=effort, exif=b"", xmp=b"", icc_profile=None)
    return encoded.getvalue()
