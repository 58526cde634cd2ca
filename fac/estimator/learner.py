"""The pipeline on plain arrays, for Python users."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from fac.compute.arrays import NUMPY
from fac.compute.engines import choose_engine
from fac.core.arrays import as_classes, as_column, as_dates, as_features, as_views, check_width
from fac.core.classes import check_class_names
from fac.core.errors import FacError
from fac.core.groups import groups_within
from fac.core.times import clock_seconds, parse_time
from fac.core.types import Assignment, StrPath
from fac.estimator.files import Label, LearnerCard, read_learner, write_learner
from fac.learner.assignment_table import AssignmentTable
from fac.learner.classification import classify, predict_probabilities
from fac.learner.corrections import refit_head
from fac.learner.fit_head import SessionResult
from fac.learner.model import Model
from fac.learner.pipeline import run_session
from fac.learner.schedules import AtOnce
from fac.learner.session import Batch
from fac.methods.inputs.images import Images
from fac.methods.presets import DEFAULT_METHOD, build_method
from fac.methods.seeds import Seed
from fac.methods.upgrades import drop_retired_settings, upgrade_settings


class Learner:
    """The continual loop on plain arrays, with no store. It gives what `discover` gives.

    ``method``, ``seed``, ``settings`` and ``device`` mean what they do there.
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        *,
        seed: int = 0,
        settings: Mapping[str, object] | None = None,
        device: str = "auto",
    ) -> None:
        self.method, self.seed, self.settings = method, int(seed), settings
        self.width = 0  # the number of feature columns, once a session has been learnt
        self._method = build_method(method, settings or {})
        if self._method.trainer.tune != "none":
            raise FacError(f"the method {method} tunes a backbone, which arrays lack; set trainer.tune to 'none'")
        self._learnt_with = self._method  # which differs for a file of an earlier release, until the next session
        self._saved_settings = self._method.settings
        self._engine = choose_engine(device)
        self._model = Model()
        self._table = AssignmentTable()
        self._notes: list[str] = []
        self._given_labels: dict[str, Label] = {}  # by their text, which is all that the pipeline knows of them

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each category so far, by id. One that has been merged into another has that one's name."""
        return tuple(self._model.names[position] for position in self._positions_by_id())

    @property
    def labels(self) -> np.ndarray:
        """The label of each category so far, by id, so ``labels[categories]`` can be compared with your own.

        A discovered category's label is its name, such as ``new-7``. If your labels are numbers, it is -2 less its id.
        """
        return self._labels_by_position()[self._positions_by_id()]

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        """For each session, what `learn` returned, as the later sessions have revised it."""
        return tuple(map(self._table.select, range(len(self._table.sizes))))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the method had to say about the last session's result, such as a step that it cut short."""
        return tuple(self._notes)

    def learn(
        self,
        features: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        sites: ArrayLike | None = None,
        times: ArrayLike | None = None,
        views: ArrayLike | None = None,
        k: int | None = None,
        novel_only: bool | None = None,
    ) -> Assignment:
        """Take the next session: (n, d) features, with n labels, groups, sites and times if there are any.

        None, NaN, -1 or "" leaves a row without a label, group or site. A time is a date, as text or as NumPy and
        pandas have it. ``k`` is the number of new classes, and is estimated when absent. ``novel_only`` says that no
        known class is among the rows.
        ``views`` is (n, v, d): the features of v augmented views of each image, for the methods that use them.
        """
        features = self._check_features(features)
        empty = [""] * len(features)
        label_texts = empty if labels is None else as_classes(labels, len(features), "labels")
        group_names = empty if groups is None else as_classes(groups, len(features), "groups")
        site_names = empty if sites is None else as_classes(sites, len(features), "sites")
        dates = empty if times is None else as_dates(times, len(features), "times")
        augmented = as_views(views, features, "the array") if views is not None and self._method.uses_views else []
        batch = Batch(
            session=len(self._table.sizes),
            images=Images(np.stack([features, *augmented])),
            labels=label_texts,
            groups=groups_within(group_names, site_names),
            sites=site_names,
            k=_as_count(k),
            novel_only=self._method.novel_only if novel_only is None else novel_only,
            seed=self.seed,
            times=np.array([clock_seconds(parse_time(date)) for date in dates]),
        )
        model, known = self._model, set(self._model.labels)
        if self._learnt_with.settings["head"] != self._method.settings["head"]:
            model = refit_head(self._method.head, model.on(NUMPY), Seed(self.seed, 0))
        results: list[SessionResult] = []
        self._model = run_session(self._method, model, batch, self._engine, AtOnce(results.append))
        self._learnt_with, self._saved_settings = self._method, self._method.settings
        (result,) = results
        self._table.add_session(result.assignment, result.reassignments, self._model.issued)
        if labels is not None:
            given = dict(zip(label_texts, as_column(labels, len(features), "labels"), strict=True))
            new = {text: _as_label(value, text) for text, value in given.items() if text}
            self._given_labels = new | self._given_labels
        self.width = features.shape[1]
        self._notes = [*check_class_names(set(label_texts), known), *result.notes]
        return Assignment(result.assignment.categories, result.assignment.confidence, result.assignment.status)

    def predict(self, features: ArrayLike) -> Assignment:
        """Classify (n, d) features among the categories so far. Nothing is learnt."""
        self._check_learnt()
        return classify(self._learnt_with, self._model, self._check_features(features))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give the head's (n, C) probabilities, in the order of the sorted ``labels``.

        Unlike the confidence, they ignore that a category may be impure.
        """
        self._check_learnt()
        probabilities = predict_probabilities(self._learnt_with, self._model, self._check_features(X))
        return probabilities[:, np.argsort(self._labels_by_position())]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy, from 0 to 1, on the rows that have a class in ``y``.

        Discovered categories are first matched one to one with the classes that no label has named.
        """
        positions = np.searchsorted(self._model.ids, self.predict(X).categories)
        truth = np.array(as_classes(y, len(positions), "y"))
        weights = (truth != "").astype(float)
        if sample_weight is not None:
            weights *= as_column(sample_weight, len(truth), "sample_weight").astype(float)
        if not weights.any():
            raise FacError("no row of y has a class, so there is nothing to score")
        classes, class_of_row = np.unique(truth, return_inverse=True)
        overlaps = np.zeros((len(self._model.ids), len(classes)))
        np.add.at(overlaps, (positions, class_of_row), weights)
        labels = np.array(self._model.labels)[:, None]
        overlaps *= np.where(labels == "", ~np.isin(classes, labels), labels == classes)
        return float(overlaps[linear_sum_assignment(overlaps, maximize=True)].sum() / weights.sum())

    def save(self, path: StrPath) -> None:
        """Write one HDF5 file, with no pickle. Under the default method, it holds the features of every row."""
        self._check_learnt()
        settings = dict(self._saved_settings)
        card = LearnerCard(self._method.name, self.seed, settings, self.width, self._given_labels, self._notes)
        write_learner(Path(path), card, self._model, self._table)

    @classmethod
    def load(cls, path: StrPath, *, device: str = "auto") -> Self:
        """Read a file that `save` wrote. The learner goes on as the saved one would have."""
        card, model, table = read_learner(Path(path))
        # With the digests of the user's code, an edit to it would put the defaults in place of the saved settings.
        saved = {name: value for name, value in card.settings.items() if not name.endswith(".code")}
        learner = cls(card.method, seed=card.seed, settings=upgrade_settings(card.method, saved), device=device)
        learner._learnt_with, learner._saved_settings = (
            build_method(card.method, drop_retired_settings(saved)),
            card.settings,
        )
        learner._model, learner._table = model.on(learner._engine.backend), table
        learner.width, learner._given_labels, learner._notes = card.width, card.labels, card.notes
        return learner

    def _positions_by_id(self) -> list[int]:
        """For each id that was ever issued, the position in the model of its category, or of its successor."""
        position_of = {category: position for position, category in enumerate(self._model.ids)}
        return [position_of[self._table.successor(category)] for category in range(self._model.issued)]

    def _labels_by_position(self) -> np.ndarray:
        model, given = self._model, self._given_labels
        if not given or any(isinstance(label, str) for label in given.values()):
            return np.array(model.names)
        numbers: list[Any] = []
        for category, text in zip(model.ids, model.labels, strict=True):
            number = given[text] if text else -2 - category
            while not text and (number in given.values() or number in numbers):
                number = int(number) - model.issued
            numbers.append(number)
        return np.array(numbers)

    def _check_learnt(self) -> None:
        if not self.width:
            raise FacError("nothing has been learnt yet; call learn() first")

    def _check_features(self, features: ArrayLike) -> np.ndarray:
        checked = as_features(features, "the array")
        if self.width:
            check_width(checked, self.width, "the array", "use the same backbone throughout")
        return checked


def _as_label(value: object, text: str) -> Label:
    """A number stays one, and anything else is known by its text."""
    value = value.item() if hasattr(value, "item") else value
    return value if isinstance(value, int | float) else text


def _as_count(k: object) -> int | None:
    """Read a whole number, however it is written. None means that it is to be estimated."""
    if k is None or (isinstance(k, str) and k == "auto"):
        return None
    number = np.asarray(k).item() if np.size(np.asarray(k)) == 1 else None
    if not (whole := re.fullmatch(r"(-?[0-9]+)(\.0)?", str(number))):
        raise FacError(f"k cannot be {k!r}; give a whole number, or leave it out to have it estimated")
    return int(whole[1])
