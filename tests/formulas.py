"""Small inputs, and plain loops, for checking losses and heads against their formulas."""

from math import exp, log

import numpy as np

RANDOM = np.random.default_rng(0)
COSINES = RANDOM.uniform(-0.9, 0.9, (6, 4))
OTHERS = RANDOM.uniform(-0.9, 0.9, (6, 4))
FEATURES = RANDOM.normal(size=(6, 3))
CLASSES = [0, 0, 1, 2, 2, 2]  # the last proxy has no row
ROWS, COLUMNS = range(6), range(4)


def softmax(row, temperature=1.0):
    return np.array([exp(value / temperature) / sum(exp(other / temperature) for other in row) for value in row])


def cross_entropy(target, predicted):
    return -sum(q * log(p) for q, p in zip(target, predicted, strict=True))
