"""The part of a frame that a manifest's row stands for, such as a detector's find."""

import re
from collections.abc import Iterable

from fac.core.errors import FacError
from fac.sources.tables import TableRow

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NUMBER = r"-?([0-9]{1,6}([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?"  # with a decimal point or comma
_GROUPED = r"[1-9][0-9]{0,2}[.,][0-9]{3}"  # may be thousands
_OVERSHOOT = 1.1  # of the frame, up to which a detector's fractions are cut to it; a round number
BOX_COLUMNS = frozenset({"box", *_CORNERS})


def format_box(numbers: Iterable[float]) -> str:
    """Spell left, top, width and height as an `Item` has them."""
    return ",".join(f"{number:.6g}" for number in numbers)


def clip_box(left: float, top: float, width: float, height: float) -> tuple[float, float, float, float]:
    """Cut a box in fractions to the frame, which it may overshoot."""
    return max(left, 0), max(top, 0), min(left + width, 1) - max(left, 0), min(top + height, 1) - max(top, 0)


def read_box(row: TableRow, place: str) -> str:
    """Return the row's box as an `Item` has it, which is empty for the whole frame."""
    whole = row.get("box")
    corners = [row.get(name) for name in _CORNERS]
    if whole and any(corners):
        raise FacError(f"{place} has a box and also {', '.join(_CORNERS)}; keep one of the two")
    if not whole and not any(corners):
        return ""
    texts = _split_box(whole) if whole else corners
    if len(texts) != 4 or not all(re.fullmatch(_NUMBER, text) for text in texts):
        wanted = "left, top, width and height" if whole else f"in {', '.join(_CORNERS)}"
        raise FacError(f"{place} has the box {whole or ' '.join(corners)!r}; give four numbers: {wanted}")
    maybe_thousands = [text for text in texts if re.fullmatch(_GROUPED, text)]
    if grouped := next((text for text in maybe_thousands if "," in text), None):
        raise FacError(f"{place} has {grouped!r} in its box, which may be thousands or a decimal; leave out the comma")
    left, top, width, height = (float(text.replace(",", ".")) for text in texts)
    if not whole:
        width, height = width - left, height - top
    if width <= 0 or height <= 0:
        raise FacError(f"{place} has a box with no area; correct it, or clear it to take the whole frame")
    largest = max(left, top, width, height)
    may_all_be_thousands = all(text in maybe_thousands or not text.strip("0.,") for text in texts)
    if 1 < largest <= _OVERSHOOT and max(left, top) < 1 and not may_all_be_thousands:
        return format_box(clip_box(left, top, width, height))
    if largest > 1 and min(width, height) < 2 and (maybe_thousands or largest < 2):
        raise FacError(
            f"{place} has a box under 2 pixels across; write thousands without a point, and no fraction above 1"
        )
    return format_box((left, top, width, height))


def _split_box(cell: str) -> list[str]:
    """With spaces or semicolons between the numbers, a comma within one is its decimal mark."""
    numbers = cell.strip("[]() ")
    spaced = re.split(r"[,;]?\s+|;", numbers)
    return spaced if len(spaced) == 4 else re.split(r"\s*,\s*", numbers)
