"""The largest input that is taken, in round numbers. docs/benchmarks.md has what was measured."""

from fac.core.errors import FacError
from fac.core.types import SessionKey, session_title

MOST_IMAGES = 1_000_000  # in a session
MOST_COLUMNS = 8192
MOST_NEW_CLASSES = 5000  # in a session
MOST_CATEGORIES = 20_000
MOST_TABLE_BYTES = 2 << 30  # of a table or JSON file, unpacked


def check_images(session: SessionKey, images: int, *, or_more: bool = False) -> None:
    if images > MOST_IMAGES:
        raise FacError(
            f"{session_title(session)} would have {images:,} images{' or more' * or_more}, "
            f"and the limit is {MOST_IMAGES:,}; "
            "divide them among several sessions"
        )


def check_file_size(path: object, size: int) -> None:
    if size > MOST_TABLE_BYTES:
        raise FacError(f"{path} holds {size / 2**30:.1f} GB, and the limit is {MOST_TABLE_BYTES >> 30} GB; divide it")
