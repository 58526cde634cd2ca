"""CODA-Prompt (Smith et al., 2023), under a loss for unlabelled images as Freeze and Cluster ran it."""

from dataclasses import dataclass
from math import acos, cos
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import torch
from torch import Tensor

from fac.core.settings import Count, NonNegative, Positive, Share
from fac.core.types import State
from fac.methods.descent.sgd import Minibatches, detached
from fac.methods.protocols import Note, TrainingTask
from fac.methods.trainers.continual import Continual, ExtraTraining


@dataclass(frozen=True, kw_only=True)
class CodaPrompt(Continual):
    """Each session adds components to the prompts of a frozen backbone's first blocks (Smith et al., 2023).

    An image's prompt is a weighted sum of all components. New ones start orthogonal to the old, which stay fixed.
    """

    tune: Literal["none", "prefixes"] = "prefixes"  # type: ignore[assignment]  # the prompts, run from the photos
    components: Count = 25  # that each session adds; the paper shares 100 among the sessions
    length: Annotated[int, msgspec.Meta(ge=2, le=256, multiple_of=2)] = 8  # of a component, half keys and half values
    blocks: Count = 5  # that are prompted, from the first
    epochs: Count = 20  # as published
    batch_size: Count = 128  # images
    learning_rate: Positive = 1e-3  # of Adam, for the prompts
    head_learning_rate: Positive = 0.01  # of Adam, for the classifier
    weight_decay: NonNegative = 0.0  # of Adam, for the classifier
    last_rate: Share = 0.016  # the share of the learning rates at which a quarter of a cosine wave ends

    def rate(self, progress: float) -> float:
        return cos(progress * acos(self.last_rate))

    def plan_extra_training(self, state: State, task: TrainingTask, data: Minibatches, note: Note) -> ExtraTraining:
        if (network := task.images.network) is None:
            return ExtraTraining()
        shapes = {"keys": (data.width,), "attention": (data.width,), "components": (self.length, data.width)}
        for name, shape in shapes.items():
            old = detached(network.prompts[name]) if name in network.prompts else np.zeros((self.blocks, 0, *shape))
            grown = data.parameter(append_orthogonal(old, self.components, data.random))
            grown.register_hook(lambda gradient, fixed=old.shape[1]: _zero_first(gradient, fixed))
            network.prompts[name] = grown
        return ExtraTraining(list(network.prompts.values()))

    def optimizer(self, backbone: list[Tensor], head: list[Tensor]) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": backbone},
            {"params": head, "lr": self.head_learning_rate, "weight_decay": self.weight_decay},
        ]
        return torch.optim.Adam(groups, self.learning_rate)


def append_orthogonal(old: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Append ``count`` random components of length 1 to the (L, M, ...) old ones.

    In each block those are orthogonal to each other and to the old, for as long as their width has room.
    """
    blocks, fixed, *shape = old.shape
    width = int(np.prod(shape))
    new = random.standard_normal((blocks, count, width))
    if fixed + count <= width:
        basis, _ = np.linalg.qr(np.concatenate([old.reshape(blocks, fixed, width), new], 1).mT)
        new = basis.mT[:, fixed:]
    new = new / np.linalg.norm(new, axis=2, keepdims=True)
    return np.concatenate([old, new.reshape(blocks, count, *shape)], 1)


def _zero_first(gradient: Tensor, fixed: int) -> Tensor:
    gradient = gradient.clone()
    gradient[:, :fixed] = 0
    return gradient
