"""The user's own labels. The pipeline knows a class by its text, and gives back what was handed in."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fac.core.types import Assignment
from fac.learner.model import Model

Label = bool | int | float | str


def own_label(value: object, text: str) -> Label:
    """A number stays one, and anything else is known by its text."""
    value = value.item() if hasattr(value, "item") else value
    return value if isinstance(value, int | float) else text


def labels_of_categories(model: Model, own: Mapping[str, Label]) -> np.ndarray:
    """(C,) by position. A discovered category has its name or, where all labels are numbers, -2 less its id."""
    if not own or not all(isinstance(label, Real) for label in own.values()):
        return np.array(model.names)
    numbers: list[Any] = []
    for category, text in zip(model.ids, model.labels, strict=True):
        number = own[text] if text else -2 - category
        while not text and (number in own.values() or number in numbers):
            number = int(number) - model.issued
        numbers.append(number)
    return np.array(numbers)


class LabelledAssignment(NDArrayOperatorsMixin, Assignment):
    """An `Assignment` that also serves as the (n,) array of its rows' labels."""

    __slots__ = ("_labels",)  # not among its `vars`, which are its three fields
    _labels: np.ndarray

    @classmethod
    def of(cls, assignment: Assignment, labels: np.ndarray) -> "LabelledAssignment":
        labelled = cls(**vars(assignment))
        labelled._labels = labels
        return labelled

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._labels, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.categories)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __getitem__(self, rows: Any) -> Any:
        return self._labels[rows]

    def __getattr__(self, name: str) -> Any:
        """Such as ``shape``, ``dtype`` and ``tolist``."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._labels, name)
