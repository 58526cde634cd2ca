"""The parts that stand for leaving a step out."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.core.types import State
from fac.methods.protocols import Context, Tune


@dataclass(frozen=True, kw_only=True)
class Frozen:
    """The features stay as they were cached."""

    tune: ClassVar[Tune] = "none"

    def project(self, state: State, features: np.ndarray) -> np.ndarray:
        return features


@dataclass(frozen=True, kw_only=True)
class NoCount:
    """The clusterer finds its own count, unless one is given."""

    needs_labels: ClassVar[bool] = False

    def calibrate(self, features: np.ndarray, classes: np.ndarray, context: Context) -> State:
        return {}

    def count(self, state: State, features: np.ndarray, context: Context) -> int | None:
        return None
