"""All that it takes to sort new images, from a run or from an exported model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from fac.compute.engines import choose_engine
from fac.core.decisions import HASH_DIGITS
from fac.core.devices import check_device_name
from fac.core.errors import FacError
from fac.core.people import is_person_name
from fac.core.types import EMPTY, Item, State, StrPath
from fac.exchange.privacy.people import find_person_categories
from fac.exchange.table import Result, list_results
from fac.learner.frames import NO_CATEGORY, classify_images
from fac.learner.model import Model
from fac.methods.presets import Method
from fac.runs.empty_class import empty_category
from fac.runs.finished_run import FinishedRun, build_unedited_method
from fac.store.model_files import MODEL_FILE, ModelCard
from fac.store.root import Store
from fac.store.spaces import Origin


def is_onnx(path: StrPath | None) -> bool:
    return path is not None and Path(path).suffix.lower() == ".onnx"


@dataclass(frozen=True)
class Predictor:
    run: str
    method: Method
    model: Model
    origin: Origin
    adapter: State  # the space's tuned parameters
    backgrounds: State  # of fixed cameras
    junk: Sequence[int]
    verdicts: Mapping[str, tuple[int, str]]  # by hash, the category and status of each labelled or judged image
    people: Sequence[int]  # the categories of people
    empty: int | None  # the category of fixed cameras' empty frames

    @classmethod
    def from_run(cls, finished: FinishedRun, sessions: int | None = None) -> "Predictor":
        history = finished.history(sessions)
        model = finished.model(history, "cpu")
        return cls(
            run=finished.name,
            method=finished.method(history),
            model=model,
            origin=finished.space.origin(),
            adapter=finished.space.adapter(),
            backgrounds=finished.space.backgrounds,
            junk=sorted(history.assignments.junk),
            verdicts=history.assignments.verdicts(),
            people=sorted(find_person_categories(history.assignments)),
            empty=empty_category(finished.space, history, model),
        )

    @classmethod
    def load(cls, path: StrPath) -> "Predictor":
        """A model of fac's own is known by its content, and may have any name."""
        if is_onnx(path) and Path(path).is_file() and not h5py.is_hdf5(path):
            raise FacError(f"{path} is for onnxruntime; for fac predict, export a model with a name such as model.fac")
        card, (state, adapter, backgrounds) = MODEL_FILE.read(Path(path))
        method = build_unedited_method(
            card.method, card.settings, f"{path} was exported; use the file that it had then"
        )
        model = Model.from_state(state)
        named = (category for category, name in zip(model.ids, model.labels, strict=True) if is_person_name(name))
        people = sorted({*card.people, *named})  # a card before format 3 lists none
        return cls(
            card.run, method, model, card.origin, adapter, backgrounds, card.junk, card.verdicts, people, card.empty
        )

    def on(self, device: str) -> "Predictor":
        """Move the classifier. Any device but the first CUDA card is used by the backbone alone."""
        check_device_name(device)
        return replace(self, model=self.model.on(choose_engine(device).backend)) if device in ("auto", "cuda") else self

    @property
    def portable_origin(self) -> Origin:
        """The origin with only its checkpoint's file name, since a full path names its maker's account."""
        recipe = self.origin.recipe
        if recipe is None or recipe.weights_path is None:
            return self.origin
        return replace(self.origin, recipe=replace(recipe, weights_path=recipe.weights_name))

    def save(self, path: StrPath) -> None:
        origin, method = self.portable_origin, self.method
        card = ModelCard(
            self.run, method.name, method.settings, origin, self.junk, self.verdicts, self.people, self.empty
        )
        model = replace(self.model, splitter={}, counter={})  # which only a next session would read
        MODEL_FILE.write(Path(path), card, [model.to_state(), self.adapter, self.backgrounds], compress=True)

    def find_checkpoint(self, model_file: Path, store: Store) -> Path | None:
        """Look for the backbone's checkpoint beside the model's file, and then wherever the store has the same one."""
        recipe = self.origin.recipe
        if recipe is None or recipe.weights_path is None:
            return None
        if (beside := model_file.parent / recipe.weights_path).is_file():
            return beside
        recipes = filter(None, (space.origin().recipe for space in store.spaces()))
        paths = (other.weights_path for other in recipes if other.weights_sha256 == recipe.weights_sha256)
        return next((Path(path) for path in paths if path and Path(path).is_file()), None)

    def classify(self, items: Sequence[Item], features: np.ndarray) -> list[Result]:
        """Classify the (n, d) ``features``. An image that a person has judged keeps that verdict."""
        guess = classify_images(self.method, self.model, items, features, self.empty)
        for row, item in enumerate(items):
            if verdict := self.verdicts.get(item.hash[:HASH_DIGITS]):
                guess.categories[row], guess.status[row] = verdict
                guess.confidence[row] = 1
        guess.status[np.isin(guess.categories, self.junk)] = "junk"
        names = dict(zip(self.model.ids, self.model.names, strict=True)) | {NO_CATEGORY: EMPTY}
        return list_results(items, guess, names)
