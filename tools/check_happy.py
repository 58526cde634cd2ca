"""Happy, going on from the epoch that is best on the test set, as its authors' code does. Its figures are not fair.

python tools/check_happy.py STORE [FIRST_EPOCHS [EPOCHS]]

The store is cut by Happy's protocol, and has a space without adaptation. Every third epoch is scored.
"""

import sys
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from torch.nn import functional

import fac
from fac.methods.registry import ROLES
from fac.methods.trainers import happy
from fac.store.root import Store

EVERY = 3
session = {}  # what the hooks below share; a trainer itself is frozen


@dataclass(frozen=True, kw_only=True)
class HappyOnTestSet(happy.Happy):
    def train(self, state, task, seed, note):
        space = Store(sys.argv[1]).spaces()[0]
        seen = {item.truth or item.label for key in range(seed.session + 1) for item in space.session(key).items()}
        test = [item for item in space.session("test").items() if item.truth in seen]
        session["truth"] = [item.truth for item in test]
        session["network"] = task.images.network.recall([item.hash for item in test])
        return super().train(state, task, seed, note)

    def optimizer(self, backbone, others, rate):
        session["weights"], session["parameters"] = others[0], [*backbone, *others]
        return super().optimizer(backbone, others, rate)

    def annealed_batches(self, data, epochs):
        scores, best, current = {}, None, 0

        def checkpoint(epoch):
            nonlocal best
            scores[epoch] = accuracy()
            if scores[epoch] == max(scores.values()):
                best = [parameter.detach().clone() for parameter in session["parameters"]]

        for epoch, rate, rows in super().annealed_batches(data, epochs):
            if epoch != current and current % EVERY == 0:
                checkpoint(epoch)
            current = epoch
            yield epoch, rate, rows
        checkpoint(epochs)
        print("Accuracy after each epoch:", {epoch: round(score, 1) for epoch, score in scores.items()}, flush=True)
        with torch.no_grad():
            for parameter, kept in zip(session["parameters"], best, strict=True):
                parameter.copy_(kept)


def accuracy() -> float:
    """In percent, under the joint matching."""
    features = session["network"].features(0, np.arange(len(session["truth"])))
    predicted = (features @ functional.normalize(session["weights"].detach().cpu()).numpy().T).argmax(1)
    table = contingency_matrix(predicted, session["truth"])
    return float(100 * table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


if __name__ == "__main__":
    happy.HappyOnTestSet = HappyOnTestSet
    ROLES["trainer"]["happy-on-test-set"] = "trainers.happy:HappyOnTestSet"
    epochs = dict(zip(["trainer.first_epochs", "trainer.epochs"], sys.argv[2:], strict=False))
    settings = {"trainer": "happy-on-test-set", **epochs}
    (row,) = fac.reproduce("happy-1", store=sys.argv[1], only="Happy", seeds=1, settings=settings, jobs=0).rows
    print({name: round(row.figures[name].mean, 1) for name in ("m_all", "seen", "unseen") if name in row.figures})
    print(*row.notes, sep="\n")
