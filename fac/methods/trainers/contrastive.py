"""The contrastive losses of generalised category discovery (Vaze et al., 2022), with their head and optimiser.

Below, ``pairs`` is (2n, e), of length 1: a batch's n images in one view, and then in another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import clip_grad_norm_, get_total_norm

from fac.backbone.hardware import choose_hardware
from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.descent.sgd import MOMENTUM, Minibatches, cosine_decay, detached

_BOTTLENECK = 256  # columns, as in DINO's head
_FIRST_DEVIATION = 0.02  # of its weights, likewise
_VIEW_TEMPERATURE, _CLASS_TEMPERATURE = 1.0, 0.07  # as in the code of all three methods that use these losses
_LAST_RATE = 1e-3  # the share of the learning rate that their cosine schedule ends at


@dataclass(frozen=True, kw_only=True)
class Contrastive:
    """What MetaGCD, PromptCCD and Happy share.

    Their rate of 0.1 suits DINO ViT-B/16, whose last block it moves by under 0.005 of its weights' length a step.
    It destroys a block with shorter weights, such as DINO ViT-S/16's, so the backbone's gradient is clipped there.
    """

    batch_size: Count = 128  # images
    weight_decay: NonNegative = 5e-5  # of SGD
    clipping: Positive = 0.005  # the most that rate · gradient may be, over the length of the backbone's tuned weights
    hidden: Count = 2048  # columns of the contrastive losses' head

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        return features

    def optimizer(self, backbone: Sequence[Tensor], others: Sequence[Tensor], rate: float) -> torch.optim.Optimizer:
        parameters = [*backbone, *others]
        groups = [{"params": [each], "weight_decay": self.choose_decay(each)} for each in parameters]
        optimizer = torch.optim.SGD(groups, rate, momentum=MOMENTUM, fused=True)
        length = get_total_norm([each.detach() for each in backbone if each.ndim > 1]).item()

        def clip(*_: object) -> None:
            clip_grad_norm_(backbone, self.clipping * length / rate)

        if length:
            optimizer.register_step_pre_hook(clip)
        return optimizer

    def choose_decay(self, parameter: Tensor) -> float:
        return self.weight_decay

    def anneal_batches(self, data: Minibatches, epochs: int) -> Iterator[tuple[int, float, np.ndarray]]:
        """Yield each batch's epoch, share of the learning rate, and row numbers."""
        for epoch in range(epochs):
            rate = _LAST_RATE + (1 - _LAST_RATE) * cosine_decay(epoch / epochs)
            for _, rows in data.batches(1, self.batch_size):
                yield epoch, rate, rows


class ProjectionHead:
    """Three dense layers with a GELU between them. It goes on from the ``state``, if that holds one.

    MetaGCD's and PromptCCD's code adds a layer of 65,536 random unit vectors, which leaves cosines as they are.
    """

    def __init__(self, state: State, hidden: int, data: Minibatches) -> None:
        self._tensors = {}
        for layer, (inputs, outputs) in enumerate(pairwise([data.width, hidden, hidden, _BOTTLENECK])):
            weight, bias = f"projection_weight_{layer}", f"projection_bias_{layer}"
            start = state.get(weight)
            if start is None:
                start = _FIRST_DEVIATION * data.random.standard_normal((outputs, inputs), np.float32)
            self._tensors[weight] = data.parameter(start)
            self._tensors[bias] = data.parameter(state.get(bias, np.zeros(outputs)))
        self.parameters = list(self._tensors.values())
        self._hardware = choose_hardware(data.device)

    def __call__(self, features: Tensor) -> Tensor:
        """Project (n, d) features to (n, 256), of length 1."""
        first, second, third = zip(self.parameters[::2], self.parameters[1::2], strict=True)
        with self._hardware.autocast():
            hidden = functional.gelu(functional.linear(features, *first))
            hidden = functional.gelu(functional.linear(hidden, *second))
            projected = functional.linear(hidden, *third)
        return functional.normalize(projected.float())

    def state(self) -> State:
        return {name: detached(tensor).copy() for name, tensor in self._tensors.items()}


def contrast(pairs: Tensor, positives: Tensor, temperature: float) -> Tensor:
    """Average over the rows i -Σⱼ wᵢⱼ log pᵢⱼ / #{j: wᵢⱼ > 0}, where pᵢ is a softmax of cosines to the other rows.

    w is the (n, n) ``positives``, for either view of either image. Its diagonal must be positive.
    """
    is_self = torch.eye(len(pairs), dtype=torch.bool, device=pairs.device)
    log_p = (pairs @ pairs.T / temperature).masked_fill(is_self, -torch.inf).log_softmax(1).masked_fill(is_self, 0)
    weights = positives.to(pairs.dtype).tile(2, 2).masked_fill(is_self, 0)
    return -((weights * log_p).sum(1) / (weights > 0).sum(1)).mean()


def view_contrast(pairs: Tensor) -> Tensor:
    """Compute InfoNCE, in which a row's one positive is its image's other view."""
    return contrast(pairs, torch.eye(len(pairs) // 2, device=pairs.device), _VIEW_TEMPERATURE)


def class_contrast(pairs: Tensor, classes: Tensor) -> Tensor:
    """Compute the supervised loss, in which a row's positives are those of its class among the (n,) ``classes``."""
    return contrast(pairs, classes[:, None] == classes, _CLASS_TEMPERATURE)


def neighbour_loss(pairs: Tensor, threshold: float, weight: float) -> Tensor:
    """MetaGCD's (1 - weight) · `view_contrast` + weight · the contrast of the images with neighbours, if there are any.

    A neighbour is an image whose cosine s, the greatest over the views, reaches the threshold. It is a positive of
    weight exp(s - 1), and the gradient passes through that weight too.
    """
    count = len(pairs) // 2
    is_self = torch.eye(count, dtype=torch.bool, device=pairs.device)
    cosines = (pairs @ pairs.T).view(2, count, 2, count).amax((0, 2)).masked_fill(is_self, 1)
    positives = (cosines - 1).exp() * (cosines >= threshold)
    has_neighbour = (positives > 0).sum(1) > 1
    if not has_neighbour.any():
        return view_contrast(pairs)
    neighbours = contrast(pairs[has_neighbour.tile(2)], positives[has_neighbour][:, has_neighbour], _CLASS_TEMPERATURE)
    return (1 - weight) * view_contrast(pairs) + weight * neighbours


def gcd_loss(pairs: Tensor, classes: Tensor, is_labelled: np.ndarray, supervised: float) -> Tensor:
    """(1 - supervised) · `view_contrast` + supervised · `class_contrast` of the labelled images, if there are any."""
    if not is_labelled.any():
        return view_contrast(pairs)
    labelled = class_contrast(pairs[np.tile(is_labelled, 2)], classes[is_labelled])
    return (1 - supervised) * view_contrast(pairs) + supervised * labelled
