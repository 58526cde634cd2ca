"""Leaving the representation as it is."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.core.types import State
from fac.methods.protocols import Tune


@dataclass(frozen=True, kw_only=True)
class Frozen:
    """The features stay as they were cached."""

    tune: ClassVar[Tune] = "none"

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        return features
