from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fac.compute.arrays import HOST, Backend
from fac.core.types import State
from fac.methods.memory.gaussians import STATISTICS, Gaussians

_GROUPS = ("splitter", "counter", "trainer", "backbone", "head")


@dataclass(frozen=True)
class Model:
    """All that is carried from one session to the next.

    Parts know a category by its position. That is also its id, until review merges one away.
    """

    labels: tuple[str, ...] = ()  # of each category; empty for a discovered one
    ids: tuple[int, ...] = ()
    issued: int = 0  # how many ids have been given out
    gaussians: Gaussians | None = None
    splitter: State = field(default_factory=dict)
    counter: State = field(default_factory=dict)
    trainer: State = field(default_factory=dict)
    backbone: State = field(default_factory=dict)  # the parameters that a trainer has tuned
    head: State = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(category_name, self.ids, self.labels))

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Labels beyond the known categories' are of new ones."""
        issued = self.issued + len(labels) - len(self.labels)
        return replace(self, labels=tuple(labels), ids=(*self.ids, *range(self.issued, issued)), issued=issued)

    def on(self, backend: Backend) -> Self:
        return replace(self, gaussians=self.gaussians and replace(self.gaussians, backend=backend))

    def to_state(self) -> State:
        statistics = {name: getattr(self.gaussians, name) for name in STATISTICS}
        groups = {"gaussians": statistics, **{group: getattr(self, group) for group in _GROUPS}}
        arrays = {f"{group}.{name}": array for group, state in groups.items() for name, array in state.items()}
        return {"labels": np.array(self.labels), "ids": np.array(self.ids), "issued": np.array(self.issued), **arrays}

    @classmethod
    def from_state(cls, state: State) -> Self:
        def group(prefix: str) -> State:
            return {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}

        parts = {name: group(f"{name}.") for name in _GROUPS}
        labels, ids = (tuple(state[name].tolist()) for name in ("labels", "ids"))
        return cls(labels, ids, int(state["issued"]), Gaussians(**group("gaussians."), backend=HOST), **parts)


def category_name(category: int, label: str) -> str:
    return label or f"new-{category}"
