"""One session in; its assignments and the new model out. Earlier sessions' rows are never seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Assignment, State
from fac.methods.gaussians import Gaussians
from fac.methods.presets import Method
from fac.methods.protocols import Context

_DOUBTFUL_BELOW = 0.5
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Model:
    """All that is carried from one session to the next. A category's id is its position."""

    labels: tuple[str, ...] = ()  # of each category; empty for a discovered one
    gaussians: Gaussians | None = None
    counter: State = field(default_factory=dict)
    head: State = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return category_names(self.labels)

    def to_state(self) -> State:
        groups = {"gaussians": vars(self.gaussians), "counter": self.counter, "head": self.head}
        arrays = {f"{group}.{name}": array for group, state in groups.items() for name, array in state.items()}
        return {"labels": np.array(self.labels), **arrays}

    @classmethod
    def from_state(cls, state: State) -> Self:
        def group(prefix: str) -> State:
            return {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}

        return cls(tuple(state["labels"].tolist()), Gaussians(**group("gaussians.")), group("counter."), group("head."))


def category_names(labels: Sequence[str]) -> tuple[str, ...]:
    return tuple(label or f"new-{category}" for category, label in enumerate(labels))


def check_session(session: int, *, classes: int, unlabelled: int, k: int | None) -> None:
    """Refuse a session that cannot be run, given how many labels and distinct unlabelled rows it has."""
    if session == 0 and classes < 2:
        raise FacError(f"session 0 has {counted(classes, 'labelled class')}; give it labels for 2 classes or more")
    if k is not None and k < 0:
        raise FacError(f"k cannot be {k}; give the number of new classes in session {session}")
    if k is not None and session > 0 and k > unlabelled > 0:
        raise FacError(
            f"k is {k}, but session {session} has only {counted(unlabelled, 'distinct unlabelled image')}; "
            "lower --k, or leave it out to estimate it"
        )


def run_session(
    method: Method, model: Model, features: np.ndarray, labels: Sequence[str], *, k: int | None, context: Context
) -> tuple[Model, Assignment]:
    """Learn (n, d) features whose n labels are empty where unknown.

    Labelled rows join the category of that label. After session 0, the others form k new categories.
    Where none is to be formed (session 0, or k = 0) they are classified, and teach nothing.
    """
    known = [*model.labels, *sorted(set(labels) - {"", *model.labels})]
    category_of = {label: category for category, label in enumerate(known) if label}
    categories = np.array([category_of.get(label, -1) for label in labels])
    labelled = categories >= 0
    check_session(context.session, classes=len(category_of), unlabelled=int((~labelled).sum()), k=k)

    counter, clusterer = model.counter, method.clusterer
    if context.session == 0:
        counter = method.counter.calibrate(features[labelled], categories[labelled], clusterer, context.within("count"))
    elif k != 0 and not labelled.all():
        novel = features[~labelled]
        k = k or method.counter.count(counter, novel, clusterer, context.within("count"))
        categories[~labelled] = len(known) + clusterer.cluster(novel, k, context.within("cluster"))
        known += [""] * k

    if (placed := categories >= 0).any():
        gaussians = method.memory.update(model.gaussians, features[placed], categories[placed])
        head = method.head.fit(model.head, gaussians, features[placed], categories[placed], context.within("head"))
        model = Model(tuple(known), gaussians, counter, head)
    judged = classify(method, model.head, features, categories)
    confidence = np.where(labelled, np.float32(1), judged.confidence)
    return model, Assignment(judged.categories, confidence, np.where(labelled, "labelled", judged.status))


def classify(method: Method, head: State, features: np.ndarray, fixed: np.ndarray | None = None) -> Assignment:
    """Each row's likeliest category, or its ``fixed`` one where that is not -1, with the head's belief in it."""
    categories = np.full(len(features), -1) if fixed is None else fixed.copy()
    confidence = np.empty(len(features), np.float32)
    for start in range(0, len(features), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        probabilities = method.head.probabilities(head, features[rows])
        categories[rows] = np.where(categories[rows] < 0, probabilities.argmax(1), categories[rows])
        confidence[rows] = probabilities[np.arange(len(probabilities)), categories[rows]]
    return Assignment(categories, confidence, np.where(confidence < _DOUBTFUL_BELOW, "doubtful", "confident"))
