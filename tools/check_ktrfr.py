"""KTRFR on its authors' schedule, with and without unit weights and replay. It needs disjoint sessions and a test set.

python tools/check_ktrfr.py STORE [SPACE]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.evaluation.scoring import score
from fac.experiments.streams import Stream, stored_stream
from fac.methods.clustering.objectives import sinkhorn
from fac.methods.descent.sgd import MOMENTUM, cosine_decay, descend
from fac.store.root import Store

TEMPERATURE, EPSILON, SAMPLES = 0.1, 0.05, 30  # the authors'
EPOCHS = 100
JOINT_EPOCHS = 10  # the authors have 100 here too

Loss = Callable[[Tensor, Tensor], Tensor]  # of the (C, d) weights and a batch's row numbers


def trained(start: Tensor, loss: Loss, rows: int, epochs: int, *, unit_weights: bool) -> Tensor:
    weights = start.clone().requires_grad_()
    optimizer = torch.optim.SGD([weights], 0.1, momentum=MOMENTUM, weight_decay=1e-4)
    for epoch in range(epochs):
        for batch in torch.randperm(rows).split(256):
            if unit_weights:
                weights.data = functional.normalize(weights.data)
            descend(optimizer, loss(weights, batch), cosine_decay(epoch / epochs))
    return weights.detach()


def session_loss(features: Tensor, labels: Tensor | None, weights: Tensor, batch: Tensor) -> Tensor:
    """Cross-entropy against the labels, or else against an even split of the batch."""
    logits = features[batch] @ weights.T
    targets = sinkhorn(logits.detach() / EPSILON, 3) if labels is None else labels[batch]
    return functional.cross_entropy(logits / TEMPERATURE, targets)


def replay_loss(features: list[Tensor], categories: list[Tensor]) -> Loss:
    """Cross-entropy on the last session's rows, and on draws around the mean of each earlier category."""
    old_features, old_categories = torch.cat(features[:-1]), torch.cat(categories[:-1])
    old = [category for category in old_categories.unique() if (old_categories == category).sum() > 1]
    members = [old_features[old_categories == category] for category in old]
    means = torch.stack([rows.mean(0) for rows in members]).repeat_interleave(SAMPLES, 0)
    deviations = torch.stack([rows.std(0) for rows in members]).mean(0)
    replayed = torch.stack(old).repeat_interleave(SAMPLES)

    def loss(weights: Tensor, batch: Tensor) -> Tensor:
        batch = batch.repeat(2)  # in place of two views
        draws = functional.normalize(means + deviations * torch.randn_like(means))
        logits = torch.cat([features[-1][batch], draws]) @ weights.T
        return functional.cross_entropy(logits / TEMPERATURE, torch.cat([categories[-1][batch], replayed]))

    return loss


def report(stream: Stream, *, unit_weights: bool) -> None:
    torch.manual_seed(0)
    *features, test = (
        functional.normalize(torch.tensor(stream.space.features(items))) for items in [*stream.sessions, stream.test]
    )
    heads: list[Tensor] = []
    categories = []
    for session, (rows, truth) in enumerate(zip(features, stream.truth, strict=True)):
        names, classes = np.unique(truth, return_inverse=True)
        loss = partial(session_loss, rows, None if session else torch.tensor(classes))
        head = trained(
            0.02 * torch.randn(len(names), rows.shape[1]), loss, len(rows), EPOCHS, unit_weights=unit_weights
        )
        categories.append(sum(map(len, heads)) + (rows @ head.T).argmax(1))
        heads.append(head)

    side_by_side = torch.cat(heads)
    loss = replay_loss(features, categories)
    joint = trained(side_by_side, loss, len(features[-1]), JOINT_EPOCHS, unit_weights=unit_weights)
    for name, weights in [("no replay", side_by_side), ("replay", joint)]:
        predicted = (test @ weights.T).argmax(1)
        result = score(stream.truth, categories, [item.truth for item in stream.test], predicted, matching="session")
        figures = f"Last {result.last:.1f}, Old {result.old:.1f}, New {result.new:.1f}"
        print(f"{'unit' if unit_weights else 'free'} weights, {name}: {figures}", flush=True)


if __name__ == "__main__":
    store = Store(sys.argv[1])
    stream = stored_stream(store, store.existing_space(sys.argv[2] if len(sys.argv) > 2 else None))
    report(stream, unit_weights=True)
    report(stream, unit_weights=False)
