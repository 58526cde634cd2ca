"""The part of a frame that a manifest's row stands for, such as a detector's find."""

import re
from collections.abc import Mapping

from fac.core.errors import FacError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_GROUPED = r"[1-9][0-9]{0,2}[.,][0-9]{3}"  # may be thousands
BOX_COLUMNS = frozenset({"box", *_CORNERS})


def read_box(cells: Mapping[str, str], place: str) -> str:
    """As ``left,top,width,height``, or empty for the whole frame."""
    whole, corners = cells["box"], [cells[name] for name in _CORNERS]
    if whole and any(corners):
        raise FacError(f"{place} has a box and also {', '.join(_CORNERS)}; keep one of the two")
    if not whole and not any(corners):
        return ""
    # With spaces between the numbers, a comma within one is its decimal mark.
    spaced = re.split(r"[,;]?\s+|;", whole.strip("[]() "))
    texts = corners if not whole else spaced if len(spaced) == 4 else re.split(r"\s*,\s*", whole.strip("[]() "))
    if len(texts) != 4 or not all(
        re.fullmatch(r"-?([0-9]{1,6}([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?", text) for text in texts
    ):
        wanted = "left, top, width and height" if whole else f"in {', '.join(_CORNERS)}"
        raise FacError(f"{place} has the box {whole or ' '.join(corners)!r}; give four numbers: {wanted}")
    if grouped := next((text for text in texts if "," in text and re.fullmatch(_GROUPED, text)), None):
        raise FacError(f"{place} has {grouped!r} in its box, which may be thousands or a decimal; leave out the comma")
    left, top, width, height = (float(text.replace(",", ".")) for text in texts)
    if not whole:
        width, height = width - left, height - top
    if width <= 0 or height <= 0:
        raise FacError(f"{place} has a box with no area; correct it, or clear it to take the whole frame")
    if min(width, height) < 2 and max(left, top, width, height) > 1 and any(re.fullmatch(_GROUPED, t) for t in texts):
        raise FacError(
            f"{place} has a box under 2 pixels across; write thousands without a point, and no fraction above 1"
        )
    return ",".join(f"{number:.6g}" for number in (left, top, width, height))
