from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from fac.core.types import State
from fac.methods.gaussians import Gaussians


@dataclass(frozen=True)
class Model:
    """All that is carried from one session to the next. A category's id is its position."""

    labels: tuple[str, ...] = ()  # of each category; empty for a discovered one
    gaussians: Gaussians | None = None
    splitter: State = field(default_factory=dict)
    counter: State = field(default_factory=dict)
    head: State = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return category_names(self.labels)

    def to_state(self) -> State:
        statistics = {part.name: getattr(self.gaussians, part.name) for part in fields(Gaussians)}
        groups = {"gaussians": statistics, "splitter": self.splitter, "counter": self.counter, "head": self.head}
        arrays = {f"{group}.{name}": array for group, state in groups.items() for name, array in state.items()}
        return {"labels": np.array(self.labels), **arrays}

    @classmethod
    def from_state(cls, state: State) -> Self:
        def group(prefix: str) -> State:
            return {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}

        parts = (group(prefix) for prefix in ("splitter.", "counter.", "head."))
        return cls(tuple(state["labels"].tolist()), Gaussians(**group("gaussians.")), *parts)


def category_names(labels: Sequence[str]) -> tuple[str, ...]:
    return tuple(label or f"new-{category}" for category, label in enumerate(labels))
