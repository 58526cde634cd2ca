"""Putting a run's pool together again from the store. A result lists the pool's rows, and holds none of them."""

from collections.abc import Sequence

import numpy as np

from fac.compute.partitions import group_means, renumbered
from fac.core.decisions import HASH_DIGITS
from fac.core.text import counted
from fac.learner.model import Model
from fac.learner.stages.embed import embed_features, row_order
from fac.methods.presets import Method
from fac.methods.revision.pool import LABELLED, SETTLED, STORED, Pool
from fac.runs.assignments import Assignments
from fac.store.root import Store
from fac.store.runs import Step
from fac.store.spaces import Space


def stored_pool(
    store: Store, space: Space, steps: Sequence[Step], assignments: Assignments, method: Method, model: Model
) -> tuple[Pool, list[str]]:
    """The pool after these ``steps`` and the review since, and a note if some of its features are gone.

    A group leaves the pool if review has taken it apart, or out of the statistics. But where a person has said what
    a frame of it is, the frames of that category stay.
    """
    state = store.results.state(steps[-1:], "pool.")
    sessions, groups, standing, weights = (state[f"pool.{name}"] for name in STORED)
    entry_of_group = np.full(len(assignments.groups), -1)
    entry_of_group[assignments.numbers_of(np.c_[sessions, groups])] = np.arange(len(groups))
    (rows,) = np.nonzero(entry_of_group[assignments.groups] >= 0)
    rows = _with_judged_frames(assignments, rows)
    entries = entry_of_group[assignments.groups[rows]]

    def has_a_frame(is_such: np.ndarray) -> np.ndarray:
        return np.bincount(entries, is_such, len(groups)) > 0

    taught = np.full(len(groups), -1)
    taught[entries] = assignments.taught[rows]
    standing = np.where(has_a_frame(assignments.has_followed[rows]), SETTLED, standing)
    standing = np.where(has_a_frame(assignments.is_judged[rows]), LABELLED, standing).astype(np.int8)

    features, is_held = _features(space, assignments, rows)
    is_gone = has_a_frame(~is_held)
    is_kept = (taught >= 0) & ~has_a_frame(assignments.taught[rows] != taught[entries]) & ~is_gone
    notes = [_lost_features(sessions[is_gone])] if is_gone.any() else []
    if not is_kept.any():
        return Pool.empty(features.shape[1]), notes

    # In the order in which their sessions summed them, so that the means are the same to the last bit.
    order = row_order(features)
    order = order[is_kept[entries[order]]]
    means = group_means(embed_features(method, model, features[order]), renumbered(entries[order]))
    positions = np.searchsorted(list(assignments.labels), taught)
    kept = np.flatnonzero(is_kept)
    return Pool(sessions[kept], groups[kept], standing[kept], weights[kept], positions[kept], means), notes


def _with_judged_frames(assignments: Assignments, rows: np.ndarray) -> np.ndarray:
    """Without those whose group has a reviewed frame in another category. Of several such frames, the last counts."""
    reviewed = rows[assignments.status[rows] == "reviewed"]
    said = np.full(len(assignments.groups), -1)
    said[assignments.groups[reviewed]] = assignments.taught[reviewed]
    of_group = said[assignments.groups[rows]]
    return rows[(of_group < 0) | (of_group == assignments.taught[rows])]


def _features(space: Space, assignments: Assignments, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, d) for these rows of the assignments, and (n,) whether each is still there."""
    features = np.zeros((len(rows), space.origin().width), np.float32)
    is_held = np.zeros(len(rows), bool)
    sessions = assignments.sessions[rows]
    for session in np.unique(sessions).tolist():
        (chosen,) = np.nonzero(sessions == session)
        shards = space.session(session).shards
        whole_hash = {content[:HASH_DIGITS]: content for content in shards}
        hashes = [whole_hash.get(start, "") for start in assignments.hashes[rows[chosen]].astype(str).tolist()]
        is_held[chosen] = list(map(bool, hashes))
        if any(hashes):
            features[chosen[is_held[chosen]]] = shards.read(list(filter(None, hashes)))
    return features, is_held


def _lost_features(sessions: np.ndarray) -> str:
    numbers = np.unique(sessions).tolist()
    where = f"session {numbers[0]}" if len(numbers) == 1 else f"{len(numbers)} sessions, from session {numbers[0]} on,"
    return (
        f"the features of {counted(len(sessions), 'earlier image')} of {where} are gone, so it went on from their "
        "categories' statistics, and will not move those images"
    )
