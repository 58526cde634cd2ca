"""Fitting one network to examples."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from fac.methods.mixture.network import Perceptron, forward
from fitting.examples import Examples

_BATCH = 1024
_FEWEST_STEPS = 800


def fit(
    examples: Sequence[Examples], *, widths: Sequence[int], decay: float, noise: float, global_noise: float, passes: int
) -> Perceptron:
    """By weighted cross-entropy, with Adam.

    A predictor that is the same throughout a problem could tell the network which data set it is looking at. Such
    predictors get more noise than the others, and with the weight decay that keeps it from learning the sets by heart.
    """
    torch.manual_seed(0)
    predictors, targets, weights = (
        torch.tensor(np.concatenate(column), dtype=torch.float32) for column in list(zip(*examples, strict=True))[1:]
    )
    steps = max(passes * len(weights) // _BATCH, _FEWEST_STEPS)
    means, deviations = predictors.mean(0), predictors.std(0).clip(0.02)
    within = np.mean([each.predictors.var(0) for each in examples if len(each.predictors)], 0)
    is_flag = ((predictors == 0) | (predictors == 1)).all(0)
    is_global = (torch.tensor(within) < 0.3 * deviations**2) & ~is_flag
    noises = deviations * torch.where(is_global, global_noise, noise)

    sizes = [predictors.shape[1], *widths, targets.shape[1]]
    layers = [torch.nn.Linear(*shape) for shape in pairwise(sizes)]
    parameters = [
        tensor.detach().requires_grad_() for layer in layers for tensor in (layer.weight.T.contiguous(), layer.bias)
    ]
    optimiser = torch.optim.Adam(parameters, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps)
    draws = torch.multinomial(weights, steps * _BATCH, replacement=True).reshape(steps, _BATCH)
    jitter = noises * torch.randn(64 * _BATCH, len(noises))
    for step, rows in enumerate(draws):
        start = step * 977 % (63 * _BATCH)
        odds = forward([means, deviations, *parameters], predictors[rows] + jitter[start : start + _BATCH])
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(odds, targets[rows]).backward()
        optimiser.step()
        schedule.step()
    return Perceptron(examples[0].names, [tensor.detach().numpy() for tensor in (means, deviations, *parameters)])
