"""Happy's accuracy on the test set as it trains. Its authors' code reports the best epoch, and `fac` the last.

python tools/check_happy.py STORE [FIRST_EPOCHS [EPOCHS]]

The store is cut by Happy's protocol, and has a space without adaptation. The scores have no effect on the training.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from torch.nn import functional

import fac
from fac.methods.registry import ROLES
from fac.methods.trainers import happy
from fac.store.root import Store

SCORED_AFTER = (1, 2, 4, 7, 12, 20)  # epochs
session = {}  # what the hooks below share; a trainer itself is frozen


@dataclass(frozen=True, kw_only=True)
class ScoredHappy(happy.Happy):
    def train(self, state, task, seed, note):
        space = Store(sys.argv[1]).spaces()[0]
        seen = {item.truth or item.label for key in range(seed.session + 1) for item in space.session(key).items()}
        test = [item for item in space.session("test").items() if item.truth in seen]
        session["truth"] = [item.truth for item in test]
        session["network"] = task.images.network.recall([item.hash for item in test])
        return super().train(state, task, seed, note)

    def optimizer(self, backbone, others, rate):
        session["weights"] = others[0]
        return super().optimizer(backbone, others, rate)

    def annealed_batches(self, data, epochs):
        scores = {}
        for epoch, rate, rows in super().annealed_batches(data, epochs):
            if epoch in SCORED_AFTER and epoch not in scores:
                scores[epoch] = accuracy()
            yield epoch, rate, rows
        scores[epochs] = accuracy()
        print("Accuracy after each epoch:", {epoch: round(score, 1) for epoch, score in scores.items()}, flush=True)


def accuracy() -> float:
    """In percent, under the joint matching."""
    features = session["network"].features(0, np.arange(len(session["truth"])))
    predicted = (features @ functional.normalize(session["weights"].detach().cpu()).numpy().T).argmax(1)
    table = contingency_matrix(predicted, session["truth"])
    return float(100 * table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


if __name__ == "__main__":
    happy.ScoredHappy = ScoredHappy
    ROLES["trainer"]["scored-happy"] = "trainers.happy:ScoredHappy"
    epochs = dict(zip(["trainer.first_epochs", "trainer.epochs"], sys.argv[2:], strict=False))
    settings = {"trainer": "scored-happy", **epochs}
    (row,) = fac.reproduce("happy-1", store=sys.argv[1], only="Happy", seeds=1, settings=settings, jobs=0).rows
    print({name: round(row.figures[name].mean, 1) for name in ("m_all", "seen", "unseen") if name in row.figures})
    print(*row.notes, sep="\n")
