"""Tuning the last block on labelled images whose trunk output is cached."""

from collections.abc import Callable
from math import ceil, sqrt

import numpy as np
import torch
from torch.nn import functional

from fac.backbone.encoder import Encoder
from fac.compute.blocks import blocks
from fac.compute.partitions import group_sums, one_hot
from fac.compute.vectors import l2_normalise, leave_one_out_cosines
from fac.core.digests import random_stream
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.recipe import AdaptSettings

# Called as tokens(view, image numbers).
Tokens = Callable[[int, np.ndarray], np.ndarray | torch.Tensor]
# Called as loss(cosines to the prototypes, classes).
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

# Chosen by how well later sessions' training rows cluster: birds, cars, CIFAR-100 and Tiny-ImageNet, on two backbones.
_SHARE_WITHOUT_ERRORS, _SHARE_AN_ERROR = 0.5, 1.5
_UNDAMPED_IMAGES = 1500


def tune_last_block(
    encoder: Encoder, tokens: Tokens, classes: np.ndarray, settings: AdaptSettings, loss: Loss, progress: Progress
) -> float:
    """Train the block in place, against one prototype a class, which starts at its mean and is then dropped.

    This is the first-session adaptation of Freeze and Cluster: AdamW with a cosine schedule on
    ``loss(cos(f(x), p_c), y)``, where f is the last block with the pooling, and p_c are the prototypes.
    The network stays in evaluation mode: batch statistics keep their pretrained values. Only a share of the change
    in each weight is kept, w = w₀ + share · (w - w₀), and that share is returned.

    ``tokens`` gives the trunk's output for any of the n images, (batch, t, d) for a ViT.
    ``classes`` is (n,), from 0 to C - 1, with each of them present.
    """
    block = encoder.network.tunable
    assert block is not None
    count = len(classes)
    batches = ceil(count / settings.batch_size)
    untuned = l2_normalise(np.vstack([encoder.finish(tokens(0, b)) for b in np.array_split(np.arange(count), batches)]))
    share = share_to_keep(untuned, classes, settings.full_classes) if settings.keep is None else settings.keep
    directions = l2_normalise(group_sums(untuned, classes, classes.max() + 1))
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
        parameter.lerp_(start, 1 - share)
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise FacError("adapting the backbone diverged; lower adapt.learning_rate")
    return share


def share_to_keep(features: np.ndarray, classes: np.ndarray, full_classes: int) -> float:
    """How much of the tuning helps classes that come later: min(1, (C / full_classes)², (0.5 + 1.5 e) · damping).

    Tuning flattens the directions that the labelled classes do not need, on which new classes depend. That costs
    more than it gains where the classes are few, where the backbone tells them apart already, and where many images
    make the training long. The rule is this project's own.

    ``features`` is (n, d), L2-normalised, from before the tuning. e is the share of them that are nearer to another
    class's mean than to that of the rest of their own, and damping = min(1, √(1500 / n)).
    """
    count = int(classes.max()) + 1
    sums = group_sums(features, classes, count)
    mistakes = 0
    for block in blocks(len(classes)):
        cosines = leave_one_out_cosines(features[block], one_hot(classes[block], count), sums)
        mistakes += int((cosines.argmax(1) != classes[block]).sum())
    by_error = _SHARE_WITHOUT_ERRORS + _SHARE_AN_ERROR * mistakes / len(classes)
    damping = min(1, sqrt(_UNDAMPED_IMAGES / len(classes)))
    return min(1.0, (count / full_classes) ** 2, by_error * damping)
