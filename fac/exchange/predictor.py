"""All that it takes to sort new images, from a run or from an exported model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fac.compute.engines import choose_engine
from fac.core.decisions import HASH_DIGITS
from fac.core.devices import check_device_name
from fac.core.people import is_person_name
from fac.core.types import EMPTY, Assignment, Item, State, StrPath
from fac.exchange.privacy.paths import portable_origin
from fac.exchange.privacy.people import person_categories
from fac.exchange.table import Row, make_rows
from fac.learner.frames import NO_CATEGORY, classify_images
from fac.learner.model import Model
from fac.methods.presets import Method
from fac.runs.empty_class import empty_category
from fac.runs.finished_run import FinishedRun, unedited_method
from fac.store.model_files import ModelCard, read_model, write_model
from fac.store.spaces import Origin


@dataclass(frozen=True)
class Predictor:
    run: str
    method: Method
    model: Model
    origin: Origin
    adapter: State  # the space's tuned parameters
    backgrounds: State  # of fixed cameras
    junk: Sequence[int]
    verdicts: Mapping[str, tuple[int, str]]  # as in the assignments
    people: Sequence[int]  # the categories of them
    empty: int | None  # the category of fixed cameras' empty frames

    @classmethod
    def of_run(cls, finished: FinishedRun, sessions: int | None = None) -> "Predictor":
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
            people=sorted(person_categories(history.assignments)),
            empty=empty_category(finished.space, history, model),
        )

    @classmethod
    def load(cls, path: StrPath) -> "Predictor":
        card, state, adapter, backgrounds = read_model(path)
        method = unedited_method(card.method, card.settings, f"{path} was exported; use the file that it had then")
        model = Model.from_state(state)
        named = (category for category, name in zip(model.ids, model.labels, strict=True) if is_person_name(name))
        people = sorted({*card.people, *named})  # a card before format 3 lists none
        return cls(
            card.run, method, model, card.origin, adapter, backgrounds, card.junk, card.verdicts, people, card.empty
        )

    def on(self, device: str) -> "Predictor":
        """Any device but the first CUDA card is the backbone's alone."""
        check_device_name(device)
        return replace(self, model=self.model.on(choose_engine(device).backend)) if device in ("auto", "cuda") else self

    def save(self, path: StrPath) -> None:
        origin, method = portable_origin(self.origin), self.method
        card = ModelCard(
            self.run, method.name, method.settings, origin, self.junk, self.verdicts, self.people, self.empty
        )
        # What only the next session would read stays behind.
        write_model(
            path,
            card,
            replace(self.model, splitter={}, counter={}).to_state(),
            self.adapter,
            self.backgrounds,
        )

    def rows(self, items: Sequence[Item], features: np.ndarray) -> list[Row]:
        """The model's guess for each of the (n, d) ``features``, except where a person has judged that very image."""
        guess = classify_images(self.method, self.model, items, features, self.empty)
        categories, confidence, status = guess.categories, guess.confidence, guess.status
        for row, item in enumerate(items):
            if verdict := self.verdicts.get(item.hash[:HASH_DIGITS]):
                categories[row], status[row] = verdict
                confidence[row] = 1
        status[np.isin(categories, self.junk)] = "junk"
        names = dict(zip(self.model.ids, self.model.names, strict=True)) | {NO_CATEGORY: EMPTY}
        return make_rows(items, Assignment(categories, confidence, status), names)
