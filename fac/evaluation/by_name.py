"""Accuracy by the categories' names. A match would give a wrongly named category its images' true class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fac.core.text import folded
from fac.runs.assignments import Assignments


class ByName(NamedTuple):
    """Percentages. The rest are in categories without a name."""

    rightly_named: float
    wrongly_named: float


def by_name(
    truth: Sequence[Sequence[str]], assignments: Assignments, test_truth: Sequence[str], predicted: np.ndarray
) -> ByName:
    """On the images that `figures_of` scores, with its arguments. ``predicted`` is after the last session."""
    met = set().union(*truth)
    pairs = zip(assignments.successors(predicted).tolist(), test_truth, strict=True)
    scored = [(assignments.labels[category], true) for category, true in pairs if true in met]
    right = sum(folded(name) == folded(true) for name, true in scored)
    named = sum(bool(name) for name, _ in scored)
    return ByName(100 * right / len(scored), 100 * (named - right) / len(scored))
