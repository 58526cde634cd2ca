"""Tuning the last block on labelled images whose trunk output is cached."""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from torch.nn import functional

from fac.backbone.encoder import Encoder
from fac.core.digests import random_stream
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.recipe import AdaptSettings

# Called as tokens(view, image numbers), it gives those images' input to the network that is being tuned.
Tokens = Callable[[int, np.ndarray], np.ndarray | torch.Tensor]
# Called as loss(cosines to the prototypes, classes).
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def tune_last_block(
    encoder: Encoder,
    tokens: Tokens,
    classes: np.ndarray,
    directions: np.ndarray,
    settings: AdaptSettings,
    loss: Loss,
    progress: Progress,
) -> None:
    """Train the block in place, against one prototype a class, which is then dropped.

    This is the first-session adaptation of Freeze and Cluster: AdamW with a cosine schedule on
    ``loss(cos(f(x), p_c), y)``, where f is the last block with the pooling, and p_c are the prototypes.
    The network stays in evaluation mode: batch statistics keep their pretrained values. Only a share of the change
    in each weight is kept: w = w₀ + ``settings.keep`` · (w - w₀).

    ``tokens`` gives the trunk's output for any of the n images, (batch, t, d) for a ViT.
    ``classes`` is (n,), from 0 to C - 1, with each of them present. The prototypes start at the (C, d) ``directions``.
    """
    block = encoder.network.tunable
    assert block is not None
    assert settings.keep is not None
    count = len(classes)
    batches = ceil(count / settings.batch_size)
    prototypes = torch.from_numpy(directions).to(encoder.hardware.device).requires_grad_()
    targets = torch.from_numpy(classes).to(encoder.hardware.device)

    pretrained = [parameter.clone() for parameter in block.parameters()]
    parameters = [*block.requires_grad_().parameters(), prototypes]
    optimizer = torch.optim.AdamW(parameters, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs * batches)
    random = random_stream(settings.seed, "adapt")
    with progress("Adapting the last block", settings.epochs * count, "images") as advance, torch.enable_grad():
        for epoch in range(settings.epochs):
            for position, batch in enumerate(np.array_split(random.permutation(count), batches)):
                view = (epoch + position) % settings.views
                features = encoder.tail(torch.as_tensor(tokens(view, batch)))
                cosines = functional.normalize(features) @ functional.normalize(prototypes).T  # (batch, C)
                optimizer.zero_grad()
                loss(cosines, targets[batch]).backward()
                optimizer.step()
                schedule.step()
                advance(len(batch))
    block.requires_grad_(False)
    for parameter, start in zip(block.parameters(), pretrained, strict=True):
        parameter.lerp_(start, 1 - settings.keep)
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise FacError("adapting the backbone diverged; lower adapt.learning_rate")
