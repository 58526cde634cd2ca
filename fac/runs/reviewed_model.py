"""What review has changed since a model was learnt, in the terms in which the learner takes that in."""

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.core.decisions import HASH_DIGITS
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
    space, starts = history.space, history.placed.starts
    held, items, features = [], [], []
    for session, places in rows_by_group(history.placed.sessions[rows]).items():
        shards = space.session(session).shards
        whole_hash = {content[:HASH_DIGITS]: content for content in shards}
        hashes = {row: whole_hash.get(history.placed.hashes[row].decode(), "") for row in rows[places].tolist()}
        if here := [row for row, content in hashes.items() if content]:
            held += here
            features.append(shards.read([hashes[row] for row in here]))
            if method.trainer.tune != "none":  # only then are the photos needed, and so the session's table
                listed = history.items(session)
                items += [listed[row - starts[session]] for row in here]
    if not held:
        return rows[:0], np.zeros((0, 0), np.float32)
    loader = Loader(history.store, space, method.trainer.tune, device, silent)
    images = loader.images(items, np.vstack(features)).with_weights(model.backbone)
    return np.array(held), embed_features(method, model, images.features)


def _positions(categories: np.ndarray, position_of: dict[int, int]) -> np.ndarray:
    """Of each category id. -1 stays -1."""
    table = np.full(max(position_of) + 2, -1)
    table[list(position_of)] = list(position_of.values())
    return table[categories]
