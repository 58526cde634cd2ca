"""The trainers that leave the backbone as it is, and need no torch."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.core.settings import Count
from fac.core.types import State
from fac.methods.protocols import Note, Trained, TrainingTask, Tune
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class Frozen:
    """The features stay as they were cached."""

    tune: ClassVar[Tune] = "none"

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        return features


@dataclass(frozen=True, kw_only=True)
class PrincipalComponents:
    """The features are centred on session 0, and projected on its leading axes for good."""

    tune: ClassVar[Tune] = "none"
    gives_proxies: ClassVar[bool] = False
    uses_views: ClassVar[bool] = False

    width: Count = 384  # axes that are kept

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        return (features - state["centre"]) @ state["axes"] if state else features

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        if state:
            return Trained(state, task.categories)
        centre = task.images.features.mean(0)
        centred = (task.images.features - centre).astype(np.float64)
        _, axes = np.linalg.eigh(centred.T @ centred)
        return Trained({"centre": centre, "axes": axes[:, ::-1][:, : self.width].astype(np.float32)}, task.categories)
