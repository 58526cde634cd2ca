"""The pipeline on plain arrays, for Python users."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from fac.compute.engines import choose_engine
from fac.core.arrays import as_classes, as_features, as_views, check_width
from fac.core.classes import name_doubts
from fac.core.errors import FacError
from fac.core.groups import groups_within
from fac.core.types import Assignment
from fac.learner.batch import Batch
from fac.learner.classification import classify
from fac.learner.model import Model
from fac.learner.pipeline import run_session
from fac.learner.placements import Placements
from fac.learner.schedules import AtOnce
from fac.learner.stages.fit_head import SessionResult
from fac.methods.presets import DEFAULT_METHOD, build_method
from fac.methods.trainers.images import Images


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
        self._method = build_method(method, settings or {})
        if self._method.trainer.tune != "none":
            raise FacError(f"the method {method} tunes a backbone, which arrays lack; set trainer.tune to 'none'")
        self._seed = int(seed)
        self._engine = choose_engine(device)
        self._model = Model()
        self._placements = Placements()
        self._sessions = self._width = 0
        self._notes: list[str] = []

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

    def learn(
        self,
        features: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        sites: ArrayLike | None = None,
        views: ArrayLike | None = None,
        k: int | None = None,
        novel_only: bool | None = None,
    ) -> Assignment:
        """Take the next session: (n, d) features, with n labels, n groups and n sites if there are any.

        None, NaN, -1 or "" leaves a row without a label, group or site. ``k`` is the number of new
        classes, and is estimated when absent. ``novel_only`` says that no known class is among the rows.
        ``views`` is (n, v, d): the features of v augmented views of each image, for the methods that use them.
        """
        features = self._checked(features)
        empty = [""] * len(features)
        label_texts = empty if labels is None else as_classes(labels, len(features), "labels")
        group_names = empty if groups is None else as_classes(groups, len(features), "groups")
        site_names = empty if sites is None else as_classes(sites, len(features), "sites")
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
        )
        known = set(self._model.labels)
        results: list[SessionResult] = []
        self._model = run_session(self._method, self._model, batch, self._engine, AtOnce(results.append))
        (result,) = results
        self._placements.place(result.placement, result.amendment, self._model.issued)
        self._sessions += 1
        self._width = features.shape[1]
        self._notes = [*name_doubts(set(label_texts), known), *result.notes]
        return Assignment(result.placement.categories, result.placement.confidence, result.placement.status)

    def predict(self, features: ArrayLike) -> Assignment:
        """Classify (n, d) features among the categories so far. Nothing is learnt."""
        if not self._sessions:
            raise FacError("nothing has been learnt yet; call learn() first")
        return classify(self._method, self._model, self._checked(features))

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
