"""What is carried from one session to the next, and its form as named arrays."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fac.compute.arrays import NUMPY, Backend
from fac.compute.thin import ThinMatrix
from fac.core.types import State
from fac.learner.collection import Collection
from fac.methods.memory.gaussians import STATISTICS, Gaussians

_STATES = ("splitter", "counter", "trainer", "backbone", "head")


@dataclass(frozen=True)
class Model:
    """Parts know a category by its position. That is also its id, until review merges one away."""

    labels: tuple[str, ...] = ()  # of each category; empty for a discovered one
    ids: tuple[int, ...] = ()
    issued: int = 0  # how many ids have been given out
    gaussians: Gaussians | None = None
    splitter: State = field(default_factory=dict)
    counter: State = field(default_factory=dict)
    trainer: State = field(default_factory=dict)
    backbone: State = field(default_factory=dict)  # the parameters that a trainer has tuned
    head: State = field(default_factory=dict)
    collection: Collection | None = None  # for the method that reads earlier images again; it is no part of the state

    @property
    def names(self) -> tuple[str, ...]:
        taken = set(self.labels)
        return tuple(category_name(*category, taken) for category in zip(self.ids, self.labels, strict=True))

    @property
    def proxies(self) -> np.ndarray | None:
        """(C, d) the trainer's direction for each category, if there is a trainer."""
        return self.trainer.get("prototypes")

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Labels beyond the known categories' are of new ones."""
        issued = self.issued + len(labels) - len(self.labels)
        return replace(self, labels=tuple(labels), ids=(*self.ids, *range(self.issued, issued)), issued=issued)

    def on(self, backend: Backend) -> Self:
        return replace(self, gaussians=self.gaussians and replace(self.gaussians, backend=backend))

    def to_state(self) -> State:
        """Under the names that a store holds, such as ``gaussians.means`` and ``head.weights``."""
        state = {"labels": np.array(self.labels), "ids": np.array(self.ids), "issued": np.array(self.issued)}
        state |= {f"gaussians.{name}": getattr(self.gaussians, name) for name in STATISTICS}
        if isinstance(scatter := state["gaussians.scatter"], ThinMatrix):
            del state["gaussians.scatter"]
            state |= {"gaussians.scatter_axes": scatter.axes.T.copy(), "gaussians.scatter_values": scatter.values}
        for owner in _STATES:
            state |= {f"{owner}.{name}": array for name, array in getattr(self, owner).items()}
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        def arrays_of(owner: str) -> State:
            prefix = f"{owner}."
            return {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}

        statistics: dict[str, Any] = dict(arrays_of("gaussians"))
        if "scatter_axes" in statistics:
            axes = np.ascontiguousarray(statistics.pop("scatter_axes").T)
            statistics["scatter"] = ThinMatrix(axes, statistics.pop("scatter_values"))
        if "doubted" in state and "head.purity" in state:  # format 2 kept this factor of the confidence apart
            state = {
                **state,
                "head.purity": state["head.purity"]
                * np.where(np.isin(state["ids"], state["doubted"]), np.float32(0.49), np.float32(1)),
            }
        return cls(
            labels=tuple(state["labels"].tolist()),
            ids=tuple(state["ids"].tolist()),
            issued=int(state["issued"]),
            gaussians=Gaussians(**statistics, backend=NUMPY),
            collection=None,
            **{owner: arrays_of(owner) for owner in _STATES},
        )


def category_name(category: int, label: str, labels: Container[str]) -> str:
    """Its label, or else a name that is none of the ``labels`` in use."""
    name = label or f"new-{category}"
    while not label and name in labels:
        name += " (unnamed)"
    return name
