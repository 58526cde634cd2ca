"""A user's own trainer: ``train(previous, session)``, and perhaps ``transform(state, features)``."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast, get_args

import numpy as np

from fac.core.errors import FacError
from fac.core.types import State
from fac.methods.inputs.images import Images
from fac.methods.protocols import Note, Trained, TrainingTask, Tune
from fac.methods.seeds import Seed
from fac.methods.user_parts.adapter import STORED_PREFIX, Adapter, as_array, copy_user_arrays
from fac.methods.user_parts.trainer_session import TrainerSession

BY_CATEGORY = f"{STORED_PREFIX}class_"  # begins the names of the arrays that have a row for each category


class UserTrainer(Adapter):
    """Its state is the user's arrays, the ``width`` of a transformed row, and any class weights as ``prototypes``."""

    needs = ("train",)

    @property
    def tune(self) -> Tune:
        tune = getattr(self.part, "tune", "none")
        if tune not in get_args(Tune):
            raise FacError(f"setting trainer.tune cannot be {tune!r}; choose from {', '.join(get_args(Tune))}")
        return cast("Tune", tune)

    @property
    def transforms(self) -> bool:
        return hasattr(self.part, "transform")

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        if not state or not self.transforms:
            return features
        rows, width = features.reshape(-1, features.shape[-1]), int(state["width"])
        result = self._call("transform", _arrays(state), rows.copy()) if len(rows) else np.zeros((0, width))
        return self._as_floats("transform", result, (len(rows), width)).reshape(*features.shape[:-1], width)

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        session = TrainerSession(task, seed, note)
        known, total, before = session.known, session.total, _sum_parameters(task.images)
        with _seed_torch(seed.child("torch")):
            learnt = dict(self._as_state("train", self._call("train", _arrays(state), session)))
        after = _sum_parameters(task.images)
        if not np.isfinite(after).all():
            raise self._fault("train", "left NaN or infinite weights in the backbone; lower its learning rate")
        if before and before == after and not state:
            note("your trainer left the backbone as it was; give session.parameters to its optimizer")

        redrawn = learnt.pop(f"{STORED_PREFIX}categories", None)
        learnt["width"] = state["width"] if state else self._width(learnt, task.images.features)
        if (weights := learnt.pop(f"{BY_CATEGORY}weights", None)) is not None:
            learnt["prototypes"] = self._as_floats("train", weights, (total, int(learnt["width"])), "class_weights")
        for name, array in learnt.items():
            if name.startswith(BY_CATEGORY) and array.shape[:1] != (total,):
                name = name.removeprefix(STORED_PREFIX)
                raise self._fault("train", f"must give {name} a row for each of {total} categories, or another name")
        if state and not (before or self.transforms) and weights is None and redrawn is None:
            note("your trainer had no effect, as it has no tune or transform, and gave no class_weights or categories")
        if redrawn is None:
            return Trained(learnt, task.categories)

        redrawn = self._as_integers("train", redrawn, len(task.categories), range(total))
        categories = task.redraw_categories(redrawn, known)
        if (categories != redrawn)[~task.is_labelled].any():
            note("your trainer would have left a new category empty, so that category kept its images")
        return Trained(learnt, categories)

    def _width(self, state: State, features: np.ndarray) -> np.ndarray:
        """It is fixed by the first session, since the categories' statistics have that many columns."""
        if not self.transforms:
            return np.array(features.shape[1])
        result = as_array(self._call("transform", _arrays(state), features.copy()))
        if result.ndim != 2 or not result.shape[1]:
            raise self._fault("transform", "must return a matrix, with a row for each row that it is given")
        return np.array(result.shape[1])


def _arrays(state: State) -> dict[str, np.ndarray]:
    weights = {"class_weights": np.array(state["prototypes"])} if "prototypes" in state else {}
    return copy_user_arrays(state) | weights


def _sum_parameters(images: Images) -> list[float]:
    """These are enough to show whether training has moved the backbone, or ruined it."""
    return [each.detach().abs().sum().item() for each in images.network.parameters] if images.network else []


@contextmanager
def _seed_torch(seed: Seed) -> Iterator[None]:
    """A user's layers and dropout draw from torch's own generator, and must follow the run's seed all the same."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    with torch.random.fork_rng(devices=range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
        torch.manual_seed(int(seed.generator().integers(2**63)))
        yield
