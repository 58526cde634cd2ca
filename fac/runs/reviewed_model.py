"""What review has changed since a model was learnt, in the terms in which the learner takes that in."""

import numpy as np

from fac.core.progress import silent
from fac.learner.batch import Revision
from fac.learner.classification import embed_features
from fac.learner.model import Model
from fac.methods.presets import Method
from fac.runs.history import History
from fac.runs.loader import Loader


def revision_of(history: History, method: Method, model: Model, device: str) -> Revision:
    """``model`` is that of the history's newest session, and ``device`` is for its backbone."""
    assignments = history.own
    old_position = {category: position for position, category in enumerate(model.ids)}
    new_position = {category: position for position, category in enumerate(assignments.labels)}
    successors = np.array([new_position[assignments.successor(category)] for category in model.ids])
    origins = np.array([old_position[assignments.parents.get(category, category)] for category in new_position])
    before = _positions(assignments.as_learnt, old_position)
    after = _positions(assignments.taught, new_position)

    # Merges need no rows. Any other change needs all the rows of the categories that lost or gained some.
    if_only_merged = np.r_[successors, -1][before]
    has_moved = if_only_merged != after
    touched = np.setdiff1d(np.r_[if_only_merged[has_moved], after[has_moved]], -1)
    rows = np.flatnonzero(np.isin(if_only_merged, touched) | np.isin(after, touched))
    rows, features = _features(history, rows, method, model, device)
    return Revision(
        ids=tuple(assignments.labels),
        labels=tuple(assignments.labels.values()),
        issued=assignments.issued,
        successors=successors,
        origins=origins,
        features=features,
        groups=assignments.groups[rows],
        before=before[rows],
        after=after[rows],
    )


def _features(
    history: History, rows: np.ndarray, method: Method, model: Model, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the rows whose features are still in the store, and the features as the model sees them."""
    space = history.space
    if len(rows):
        every = history.items()
        rows = rows[space.holds([every[row] for row in rows])]
    if not len(rows):
        return rows, np.zeros((0, 0), np.float32)
    items = [every[row] for row in rows]
    loader = Loader(history.store, space, method.trainer.tune, device, silent)
    images = loader.images(items, space.features(items)).with_weights(model.backbone)
    return rows, embed_features(method, model, images.features)


def _positions(categories: np.ndarray, position_of: dict[int, int]) -> np.ndarray:
    """Of each category id. -1 stays -1."""
    table = np.full(max(position_of) + 2, -1)
    table[list(position_of)] = list(position_of.values())
    return table[categories]
