"""The pipeline on plain arrays, for Python users and scikit-learn's tools."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fac.compute.engines import choose_engine
from fac.core.arrays import as_classes, as_column, as_dates, as_features, as_views, check_width
from fac.core.classes import name_doubts
from fac.core.errors import FacError
from fac.core.groups import groups_within
from fac.core.times import parse_time, seconds
from fac.core.types import Assignment, StrPath
from fac.estimator.files import LearnerCard, read_learner, write_learner
from fac.estimator.labels import Label, LabelledAssignment, labels_of_categories, own_label
from fac.learner.batch import Batch
from fac.learner.classification import classify, probabilities_of
from fac.learner.model import Model
from fac.learner.pipeline import run_session
from fac.learner.placements import Placements
from fac.learner.schedules import AtOnce
from fac.learner.stages.fit_head import SessionResult
from fac.learner.stages.revise import with_new_head
from fac.methods.inputs.images import Images
from fac.methods.presets import DEFAULT_METHOD, build_method
from fac.methods.seeds import Seed
from fac.methods.upgrades import to_go_on_with


# Each is the error that scikit-learn's tools expect, and the one that fac's callers do.
class _UnusableError(FacError, ValueError): ...


class _UnlearntError(FacError, NotFittedError): ...


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except FacError as error:
        raise _UnusableError(str(error)) from error


class Learner(ClassifierMixin, BaseEstimator):
    """The continual loop on plain arrays, with no store. It gives what `discover` gives.

    ``method``, ``seed``, ``settings`` and ``device`` mean what they do there. It is a scikit-learn classifier, with
    ``get_params`` and ``set_params``; what they change counts from the next first session.
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        *,
        seed: int = 0,
        settings: Mapping[str, object] | None = None,
        device: str = "auto",
    ) -> None:
        self.method = method
        self.seed = seed
        self.settings = settings
        self.device = device
        self._start()

    @_as_value_errors()
    def _start(self) -> None:
        method = build_method(self.method, self.settings or {})
        if method.trainer.tune != "none":
            raise FacError(f"the method {self.method} tunes a backbone, which arrays lack; set trainer.tune to 'none'")
        self._engine = choose_engine(self.device)
        self._method, self._seed = method, int(self.seed)
        self._started_with = self.get_params(deep=False)
        self._model = Model()
        self._placements = Placements()
        self._sessions = self._width = 0
        self._notes: list[str] = []
        self._own_labels: dict[str, Label] = {}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self._sessions > 0

    @property
    def classes_(self) -> np.ndarray:
        """The labels that `predict` can give, sorted.

        A discovered category's is its name, such as ``new-7``; or where all labels are numbers, -2 less its id.
        """
        self._check_learnt()
        return np.sort(labels_of_categories(self._model, self._own_labels))

    @property
    def n_features_in_(self) -> int:
        """The number of feature columns."""
        self._check_learnt()
        return self._width

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each category so far, by id. One that has been joined to another has that one's name."""
        names = dict(zip(self._model.ids, self._model.names, strict=True))
        return tuple(names[self._placements.successor(category)] for category in range(self._model.issued))

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        """For each session, what `learn` returned, as the later sessions have revised it."""
        return tuple(map(self._placements.select, range(self._sessions)))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the method had to say about the last session's result, such as a step that it cut short."""
        return tuple(self._notes)

    @_as_value_errors()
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
        if not self._sessions and self._started_with != self.get_params(deep=False):
            self._start()
        features = self._checked(features)
        empty = [""] * len(features)
        label_texts = empty if labels is None else as_classes(labels, len(features), "labels")
        group_names = empty if groups is None else as_classes(groups, len(features), "groups")
        site_names = empty if sites is None else as_classes(sites, len(features), "sites")
        dates = empty if times is None else as_dates(times, len(features), "times")
        augmented = as_views(views, features, "the array") if views is not None and self._method.uses_views else []
        batch = Batch(
            session=self._sessions,
            images=Images(np.stack([features, *augmented])),
            labels=label_texts,
            groups=groups_within(group_names, site_names),
            sites=site_names,
            k=_as_count(k),
            novel_only=self._method.novel_only if novel_only is None else novel_only,
            seed=self._seed,
            times=np.array([seconds(parse_time(date)) for date in dates]),
        )
        known = set(self._model.labels)
        results: list[SessionResult] = []
        self._model = run_session(self._method, self._model, batch, self._engine, AtOnce(results.append))
        (result,) = results
        self._placements.place(result.placement, result.amendment, self._model.issued)
        self._sessions += 1
        if labels is not None:
            given = dict(zip(label_texts, as_column(labels, len(features), "labels"), strict=True))
            self._own_labels = {
                text: own_label(value, text) for text, value in given.items() if text
            } | self._own_labels
        self._width = features.shape[1]
        self._notes = [*name_doubts(set(label_texts), known), *result.notes]
        return Assignment(result.placement.categories, result.placement.confidence, result.placement.status)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, **options: Any) -> Self:
        """Forget all, and `learn` a first session, with any of its ``options``."""
        self._start()
        return self.partial_fit(X, y, **options)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike | None = None, classes: ArrayLike | None = None, **options: Any
    ) -> Self:
        """`learn` the next session. ``classes`` is not needed, as any session may bring more."""
        self.learn(X, y, **options)
        return self

    def predict(self, features: ArrayLike) -> Assignment:
        """Classify (n, d) features among the categories so far. Nothing is learnt.

        The result also serves as the array of the rows' labels, from ``classes_``.
        """
        self._check_learnt()
        assignment = classify(self._method, self._model, self._checked(features))
        positions = np.searchsorted(self._model.ids, assignment.categories)
        return LabelledAssignment.of(assignment, labels_of_categories(self._model, self._own_labels)[positions])

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n, C) the head's probabilities, in the order of ``classes_``. They ignore that a category may be impure."""
        self._check_learnt()
        order = np.argsort(labels_of_categories(self._model, self._own_labels))
        return probabilities_of(self._method, self._model, self._checked(X))[:, order]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that are right, from 0 to 1, of those that have a class in ``y``.

        Discovered categories are first matched one to one with the classes that no label has named.
        """
        positions = np.searchsorted(self._model.ids, self.predict(X).categories)
        truth = np.array(as_classes(y, len(positions), "y"))
        weights = (truth != "") * np.asarray(1.0 if sample_weight is None else sample_weight, float)
        if not weights.any():
            raise _UnusableError("no row of y has a class, so there is nothing to score")
        classes, class_of_row = np.unique(truth, return_inverse=True)
        overlaps = np.zeros((len(self._model.ids), len(classes)))
        np.add.at(overlaps, (positions, class_of_row), weights)
        labels = np.array(self._model.labels)[:, None]
        overlaps *= np.where(labels == "", ~np.isin(classes, labels), labels == classes)
        return float(overlaps[linear_sum_assignment(overlaps, maximize=True)].sum() / weights.sum())

    def save(self, path: StrPath) -> None:
        """Write one HDF5 file, with no pickle. Under the default method, it holds the features of every row."""
        self._check_learnt()
        method = self._started_with["method"]
        card = LearnerCard(method, self._seed, dict(self._method.settings), self._width, self._own_labels, self._notes)
        write_learner(Path(path), card, self._model, self._placements)

    @classmethod
    def load(cls, path: StrPath, *, device: str = "auto") -> Self:
        """What `save` wrote. It goes on as the learner would have."""
        card, model, placements = read_learner(Path(path))
        # With the digests of the user's code, an edit to it would put the defaults in place of the saved settings.
        saved = {name: value for name, value in card.settings.items() if not name.endswith(".code")}
        learner = cls(card.method, seed=card.seed, settings=to_go_on_with(card.method, saved), device=device)
        if learner._method.settings["head"] != card.settings["head"]:  # a default that has changed since
            model = with_new_head(learner._method.head, model, Seed(card.seed, 0))
        learner._model, learner._placements = model.on(learner._engine.backend), placements
        learner._sessions, learner._width = len(placements.sizes), card.width
        learner._own_labels, learner._notes = card.labels, card.notes
        return learner

    def _check_learnt(self) -> None:
        if not self._sessions:
            raise _UnlearntError("nothing has been learnt yet; call learn() or fit() first")

    @_as_value_errors()
    def _checked(self, features: ArrayLike) -> np.ndarray:
        checked = as_features(features, "the array")
        if self._width:
            check_width(checked, self._width, "the array", "use the same backbone throughout")
        return checked


def _as_count(k: object) -> int | None:
    """A whole number, however it is written, or None where it is to be estimated."""
    if k is None or (isinstance(k, str) and k == "auto"):
        return None
    number = np.asarray(k).item() if np.size(np.asarray(k)) == 1 else None
    if not (whole := re.fullmatch(r"(-?[0-9]+)(\.0)?", str(number))):
        raise FacError(f"k cannot be {k!r}; give a whole number, or leave it out to have it estimated")
    return int(whole[1])
