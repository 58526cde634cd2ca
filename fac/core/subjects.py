"""What is known of a fixed camera's frame before it is embedded: the box of its subject, and the chance of one."""

import re
from collections.abc import Iterable

import numpy as np

from fac.core.types import Item

SUBJECT_COLUMN = "subject_box"  # of an exported table
WHOLE_FRAME = "0,0,1,1"  # the subject of a frame that had nothing to be compared with
SURELY_EMPTY = 0.1  # below this probability of an animal, a frame is taken for empty without asking the backbone


def read_p_animal(items: Iterable[Item]) -> np.ndarray:
    """(n,) the probability that each frame shows an animal, or NaN where it is not known."""
    return np.array([np.nan if item.p_animal is None else item.p_animal for item in items], np.float32)


def shown_box(item: Item) -> str:
    """Return the subject's ``left,top,width,height`` in fractions of the frame, or nothing if it is surely empty."""
    if item.p_animal is not None:
        return item.subject if item.p_animal >= SURELY_EMPTY else ""
    box = item.columns.get(SUBJECT_COLUMN, "")  # where format 2 has it. A user's column may have the same name.
    return box if re.fullmatch(r"([01](\.[0-9]+)?,){4}", f"{box},") else ""
