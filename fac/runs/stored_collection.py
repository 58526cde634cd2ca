"""Putting a run's collection together from the store: the sessions' features, and the assignments after review."""

from collections.abc import Sequence

import numpy as np

from fac.core.groups import item_groups
from fac.core.subjects import SURELY_EMPTY
from fac.core.types import Item, item_times
from fac.learner.collection import Collection, Seen
from fac.methods.presets import Method
from fac.runs.history import History
from fac.store.spaces import Space


def stored_collection(space: Space, history: History, method: Method, *, with_features: bool) -> Collection:
    assignments, placed = history.own, history.placed
    is_given = assignments.is_given
    sessions = []
    for session, (start, stop) in enumerate(zip(assignments.starts, assignments.starts[1:], strict=False)):
        if start == stop:
            continue
        units = assignments.groups[start:stop] - start
        items = history.items(session) if with_features else []
        if not (items and _has_features(space, session, items)):
            sessions.append(Seen.without_features(units))
            continue
        features = space.session(session).features(items)
        presence = space.presence(items, features)
        is_given[start:stop] |= presence < SURELY_EMPTY
        sites = [item.site for item in items]
        prepared = method.memory.prepare(features)
        sessions.append(Seen.of(prepared, item_groups(items), sites, item_times(items), units, presence))
    categories = np.where(assignments.is_discarded, -1, assignments.categories)
    return Collection(tuple(sessions), categories, is_given, placed.confidence.copy(), placed.status.copy())


def _has_features(space: Space, session: int, items: Sequence[Item]) -> bool:
    shards = space.session(session).shards
    return all(item.hash in shards for item in items)
