"""The features of a fixed camera's frame, which say what differs from the usual scene, and where.

Their columns are [2 · class token | s · subject | 1.5 · (1 - s) | box / 1000]. The first two parts are L2-normalised,
and s, from 0 to 1, is how surely the frame has a subject. The box is too small to sway any distance.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fac.core.errors import FacError
from fac.core.types import Item

SUBJECT = "subject_box"  # the column of a table that holds the box
# These were chosen with one real camera trap and a simulated one in view.
_CLASS_TOKEN, _ABSENCE = 2, 1.5
_BOX = 0.001


def subject_width(width: int) -> int:
    return 2 * width + 5


def check_whole_frames(items: Iterable[Item]) -> None:
    if boxed := next((item for item in items if item.box), None):
        raise FacError(f"{boxed.id} has a box, and a space for fixed cameras takes whole frames; use another --space")


def subject_features(frames: np.ndarray, subjects: np.ndarray, presence: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """From (n, d) and (n, d) L2-normalised rows, (n,) s, and (n, 4) boxes as fractions of the frame."""
    sure = presence[:, None]
    parts = [_CLASS_TOKEN * frames, sure * subjects, _ABSENCE * (1 - sure), _BOX * boxes]
    return np.hstack(parts, dtype=np.float32)


def seems_empty(features: np.ndarray) -> np.ndarray:
    """(n,) where s is 0."""
    return features[:, -5] >= _ABSENCE


def with_subjects(items: Sequence[Item], features: np.ndarray) -> list[Item]:
    """With the box of each frame that has a subject, as ``left,top,width,height``."""
    boxes = (",".join(f"{side:.3g}" for side in box) for box in (features[:, -4:] / _BOX).round(3).tolist())
    return [
        item if is_empty else replace(item, columns={**item.columns, SUBJECT: box})
        for item, box, is_empty in zip(items, boxes, seems_empty(features), strict=True)
    ]
