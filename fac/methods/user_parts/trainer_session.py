"""What a user's trainer learns from. torch is imported only once it asks for a tensor."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Note, TrainingTask
from fac.methods.seeds import Seed
from fac.methods.user_parts.adapter import CategoryStatistics, as_array

if TYPE_CHECKING:
    from torch import Tensor

    from fac.methods.descent.sgd import Minibatches


class TrainerSession(CategoryStatistics):
    """This session's n images, and the statistics of the categories before it."""

    def __init__(self, task: TrainingTask, seed: Seed, note: Note) -> None:
        images = task.images
        super().__init__(task.gaussians or Gaussians.empty(images.features.shape[1]), seed)
        self.views = np.array(images.views)  # (1 + augmented views, n, d) from the backbone as the session found it
        self.features = self.views[0]
        self.categories = np.array(task.categories)  # (n,) labels or pseudo-labels
        self.is_labelled = np.array(task.is_labelled)  # (n,)
        self.known = len(self.counts)
        self.total = max(self.known, int(task.categories.max()) + 1)
        self.device = task.device
        self.parameters = list(images.network.parameters) if images.network else []
        self._task, self._seed, self._note = task, seed, note

    @cached_property
    def _data(self) -> "Minibatches":
        from fac.methods.descent.sgd import Minibatches

        return Minibatches(self._task.images, self.device, self._seed.child("batches"))

    def tensor(self, array: np.ndarray) -> "Tensor":
        """Copy an array to the device, in float32 unless it holds whole numbers."""
        return self._data.tensor(as_array(array))

    def batches(self, epochs: int, size: int) -> Iterator["Minibatch"]:
        """Each epoch has every image once, in a new order."""
        for progress, rows in self._data.batches(epochs, size):
            yield Minibatch(self._data, self._task, rows, progress, self._note)

    def forward(self, rows: np.ndarray, view: int = 0) -> "Tensor":
        """Compute the (rows, d) features from the backbone as it is now, with gradients."""
        return self._data.embed(view, np.arange(len(self.categories))[as_array(rows)])

    def current_features(self) -> "Tensor":
        """Compute the (n, d) features of the plain images, from the backbone as it is now, without gradients."""
        return self._data.plain_features().clone()


class Minibatch:
    """Some b images. A view passes through the backbone when it is first read, so one that is not read is free."""

    def __init__(self, data: "Minibatches", task: TrainingTask, rows: np.ndarray, progress: float, note: Note) -> None:
        self.rows = rows  # (b,) their numbers in the session
        self.progress = progress  # the share of the training that is done
        self.categories = data.tensor(task.categories[rows])
        self.is_labelled = data.tensor(task.is_labelled[rows])
        self._data, self._view, self._note = data, data.draw_view(), note

    @cached_property
    def first(self) -> "Tensor":
        """The (b, d) features in one view, with gradients."""
        return self._data.embed(self._view, self.rows)

    @cached_property
    def second(self) -> "Tensor":
        """The (b, d) features in another view."""
        return self._data.embed_other_view(self._view, self.rows, self.first, self._note)[1]

    @property
    def earlier(self) -> "Tensor":
        """The (b, d) features in the first view, from the backbone as the session found it."""
        return self._data.untrained[self._view, self.rows]
