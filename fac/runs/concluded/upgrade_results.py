"""Results of formats 1 and 2 do not say what review had changed before them, so that is worked out from the log."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fac.core.types import State, StoredCorrections
from fac.runs.concluded.applied_log import AppliedLog
from fac.runs.concluded.own_assignments import most_common
from fac.runs.concluded.reconcile import list_corrections, reconcile
from fac.store.runs import SessionRecord


def rebuild_corrections(
    record: SessionRecord, applied: AppliedLog, read_state: Callable[[str], State]
) -> StoredCorrections:
    """Those releases could fail to take a decision over, so only the categories that the result has are used."""
    own, reviewed = applied.own, reconcile(applied)
    kept = {*record.labels, *record.reassignments.merges[:, 0].tolist()}
    kept -= {each for each in reviewed.parents if reviewed.labels[each] != record.labels.get(each, "")}
    if unnamed := {each for each in reviewed.parents if each in kept and not reviewed.labels[each]}:
        kept -= unnamed & _find_discovered(record, read_state("gaussians.counts")["gaussians.counts"])
    kept -= reviewed.first_sessions.keys() - reviewed.labels.keys() - own.labels.keys()
    categories = np.where(np.isin(reviewed.categories, list(kept)), reviewed.categories, own.categories)
    merges = {each: reviewed.successor(each) for each in reviewed.merges.keys() - own.merges.keys() - kept}
    for category in own.labels.keys() - kept:
        went = categories[(own.categories == category) & (categories != category)]
        merges[category] = most_common(went) if len(went) else min(kept)
        categories[categories == category] = merges[category]

    is_changed = categories != reviewed.categories
    reviewed.pseudo_labels = np.where(
        np.isin(reviewed.pseudo_labels, [-1, *kept]) & ~is_changed, reviewed.pseudo_labels, categories
    )
    reviewed.categories = categories
    reviewed.merges = own.merges | {each: target for each, target in merges.items() if target in kept}
    corrections = list_corrections(reviewed, own)
    opened = corrections.opened[np.isin(corrections.opened, [*kept, *reviewed.merges])]
    is_kept = np.isin(corrections.class_categories, list(kept))
    return replace(corrections, opened=opened, class_categories=np.where(is_kept, corrections.class_categories, -1))


def _find_discovered(record: SessionRecord, counts: np.ndarray) -> set[int]:
    """Find the categories whose statistics hold only groups that this session gave them. Review did not open those.

    ``counts`` are how many groups the statistics of each of the record's categories hold.
    """
    discovered = set()
    for category, count in zip(record.labels, counts.tolist(), strict=True):
        groups = np.unique(record.assignment.groups[record.assignment.pseudo_labels == category])
        if count <= len(groups) + np.count_nonzero(record.reassignments.categories == category):
            discovered.add(category)
    return discovered
