"""What a session is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.core.types import EMPTY
from fac.learner.stages.revise import Revision
from fac.methods.trainers.images import Images


@dataclass(frozen=True, kw_only=True)
class Batch:
    session: int  # from 0
    images: Images  # n of them
    labels: Sequence[str]  # (n,) empty where an image has none
    groups: Sequence[str]  # (n,) the user's name for an image's burst, or empty
    sites: Sequence[str]  # (n,) where each was taken, or empty
    k: int | None  # the number of new classes; None has it estimated
    novel_only: bool  # no known class is among the images
    seed: int
    times: np.ndarray | None = None  # (n,) in seconds, or NaN
    revision: Revision | None = None  # what review has changed since the session before
    presence: np.ndarray | None = None  # (n,) the chance that a fixed camera's frame shows an animal, or NaN
    empty_label: str = EMPTY  # for those that do not, unless a class has a name that means the same
