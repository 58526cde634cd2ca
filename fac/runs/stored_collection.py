"""Putting a run's collection together from the store: the sessions' features, and the assignments after review."""

from functools import cache, partial
from itertools import pairwise

import numpy as np

from fac.core.groups import item_groups
from fac.core.types import item_times
from fac.learner.collection import Collection, Seen, Stored
from fac.methods.presets import Method
from fac.runs.history import History
from fac.store.spaces import Space


def stored_collection(space: Space, history: History, method: Method) -> Collection:
    assignments, placed = history.own, history.placed

    def read(session: int, units: np.ndarray) -> Seen:
        items, table = history.items(session), space.session(session)
        if not all(item.hash in table.shards for item in items):
            return Seen.without_features(units)
        features = table.features(items)
        sites, presence = [item.site for item in items], space.presence(items, features)
        return Seen.of(method.memory.prepare(features), item_groups(items), sites, item_times(items), units, presence)

    sessions = []
    for session, (start, stop) in enumerate(pairwise(assignments.starts)):
        if start < stop:
            units = assignments.groups[start:stop] - start
            sessions.append(Stored(units, cache(partial(read, session, units))))
    categories = np.where(assignments.is_discarded, -1, assignments.categories)
    return Collection(tuple(sessions), categories, assignments.is_given, placed.confidence.copy(), placed.status.copy())
