"""What a session is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.core.types import EMPTY
from fac.methods.inputs.images import Images


@dataclass(frozen=True)
class Revision:
    """Categories are given by position: the old ones in the model, and the new ones in ``ids``."""

    ids: tuple[int, ...]
    labels: tuple[str, ...]
    issued: int
    successors: np.ndarray  # (old,) the new category that each went into
    origins: np.ndarray  # (new,) the old category that each continues, or came out of
    # The n images of the categories that lost or gained some, as far as their features are at hand:
    features: np.ndarray  # (n, d), from `embed_features`
    groups: np.ndarray  # (n,) equal for rows that count as one
    before: np.ndarray  # (n,) the old category whose statistics hold each, or -1
    after: np.ndarray  # (n,) the new one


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
