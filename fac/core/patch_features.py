"""The features that format 2 gave a fixed camera's frame. No new space has them, but stores and models hold them.

Their columns are [2 · class token | s · subject | 1.5 · (1 - s) | box / 1000]. The first two parts are L2-normalised,
and s, from 0 to 1, is how surely the frame has a subject. The box is too small to sway any distance.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fac.core.errors import FacError
from fac.core.subjects import SUBJECT_COLUMN
from fac.core.types import Item

# These were chosen with one real camera trap and a simulated one in view.
_CLASS_TOKEN, _ABSENCE = 2, 1.5
_BOX = 0.001


def check_whole_frames(items: Iterable[Item]) -> None:
    if boxed := next((item for item in items if item.box), None):
        raise FacError(f"{boxed.id} has a box, and this space takes whole frames; run fac reembed first")


def subject_features(frames: np.ndarray, subjects: np.ndarray, p_animal: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Join (n, d) and (n, d) L2-normalised rows, (n,) s, and (n, 4) boxes as fractions of the frame."""
    sure = p_animal[:, None]
    parts = [_CLASS_TOKEN * frames, sure * subjects, _ABSENCE * (1 - sure), _BOX * boxes]
    return np.hstack(parts, dtype=np.float32)


def read_patch_p_animal(features: np.ndarray) -> np.ndarray:
    """(n,) the probability of an animal: just low enough to count as empty where s is 0, and otherwise NaN."""
    return np.where(features[:, -5] >= _ABSENCE, np.float32(0.099), np.float32("nan"))


def with_subjects(items: Sequence[Item], features: np.ndarray) -> list[Item]:
    """Add the box to each frame that has a subject."""
    boxes = (",".join(f"{side:.3g}" for side in box) for box in (features[:, -4:] / _BOX).round(3).tolist())
    return [
        replace(item, columns={**item.columns, SUBJECT_COLUMN: box}) if has_subject else item
        for item, box, has_subject in zip(items, boxes, np.isnan(read_patch_p_animal(features)), strict=True)
    ]
