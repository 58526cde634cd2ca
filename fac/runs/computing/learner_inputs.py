"""What the learner needs of a run's history: the corrections to its model, and the collection of earlier images."""

from functools import cache, partial
from itertools import pairwise

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.core.decisions import HASH_DIGITS
from fac.core.groups import item_groups
from fac.core.progress import silent
from fac.core.types import item_times
from fac.learner.classification import embed_features
from fac.learner.collection import Collection, SessionImages, StoredSession
from fac.learner.corrections import Corrections
from fac.learner.model import Model
from fac.methods.presets import Method
from fac.runs.computing.loader import Loader
from fac.runs.concluded.history import History
from fac.runs.concluded.own_assignments import map_ids


def corrections_for_model(history: History, method: Method, model: Model, device: str) -> Corrections:
    """List what review has changed since the ``model`` of the newest session. ``device`` is for its backbone."""
    assignments = history.model_assignments
    old_position = {category: position for position, category in enumerate(model.ids)}
    new_position = {category: position for position, category in enumerate(assignments.labels)}
    successors = np.array([new_position[assignments.successor(category)] for category in model.ids])
    origins = np.array([old_position[assignments.parents.get(category, category)] for category in new_position])
    before = map_ids(assignments.own_pseudo_labels, old_position)
    after = map_ids(assignments.pseudo_labels, new_position)

    # Merges need no rows. Any other change needs all the rows of the categories that lost or gained some.
    if_only_merged = np.r_[successors, -1][before]
    has_moved = if_only_merged != after
    touched = np.setdiff1d(np.r_[if_only_merged[has_moved], after[has_moved]], -1)
    rows = np.flatnonzero(np.isin(if_only_merged, touched) | np.isin(after, touched))
    rows, features = _embed_rows(history, rows, method, model, device)
    return Corrections(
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


def _embed_rows(
    history: History, rows: np.ndarray, method: Method, model: Model, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return those of the rows whose features are still in the store, and the features as the model sees them."""
    space, starts = history.space, history.own.starts
    found, items, features = [], [], []
    for session, places in rows_by_group(history.own.sessions[rows]).items():
        shards = space.session(session).shards
        whole_hash = {content[:HASH_DIGITS]: content for content in shards}
        hashes = {row: whole_hash.get(history.own.hashes[row].decode(), "") for row in rows[places].tolist()}
        if here := [row for row, content in hashes.items() if content]:
            found += here
            features.append(shards.read([hashes[row] for row in here]))
            if method.trainer.tune != "none":  # only then are the photos needed, and so the session's table
                listed = history.items(session)
                items += [listed[row - starts[session]] for row in here]
    if not found:
        return rows[:0], np.zeros((0, 0), np.float32)
    loader = Loader(history.store, space, method.trainer.tune, device, silent)
    images = loader.images(items, np.vstack(features)).with_weights(model.backbone)
    return np.array(found), embed_features(method, model, images.features)


def load_collection(history: History, method: Method) -> Collection:
    """Gather all images so far, with their assignments after review. Features are read when they are needed."""
    space, assignments, own = history.space, history.model_assignments, history.own

    def read(session: int, bursts: np.ndarray) -> SessionImages:
        items, table = history.items(session), space.session(session)
        if not all(item.hash in table.shards for item in items):
            return SessionImages.without_features(bursts)
        features = table.features(items)
        sites, p_animal = [item.site for item in items], space.p_animal(items, features)
        return SessionImages.of(
            method.memory.prepare(features), item_groups(items), sites, item_times(items), bursts, p_animal
        )

    sessions = []
    for session, (start, stop) in enumerate(pairwise(assignments.starts)):
        if start < stop:
            bursts = assignments.groups[start:stop] - start
            sessions.append(StoredSession(bursts, cache(partial(read, session, bursts))))
    categories = np.where(assignments.is_discarded, -1, assignments.categories)
    return Collection(tuple(sessions), categories, assignments.is_supervised, own.confidence.copy(), own.status.copy())
