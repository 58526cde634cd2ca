"""A name or a junk mark rests on the images that were annotated with it. Before those go, it passes to the others."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fac.batches.removal_plan import RemovalPlan
from fac.core.decisions import BY_REMOVAL, Decision, label_of_key
from fac.core.errors import FacError
from fac.core.text import counted
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.references import reference_to
from fac.runs.decided.annotations import FREE
from fac.runs.finished_run import FinishedRun
from fac.store.root import Store


def carry_names_over(store: Store, plan: RemovalPlan, affected: Collection[str]) -> list[str]:
    """Log that, as the current run sees the categories, or else another ``affected`` one. Returns notes."""
    names = sorted(affected, key=lambda name: name != store.current_run)
    for name in (name for name in names if store.existing_run(name)[1].reviewed):
        try:
            history = FinishedRun(store.folder, name).history()
        except FacError:  # it has lost its results
            continue
        assignments = history.assignments
        is_leaving = assignments.sessions == plan.session
        if plan.session is None:
            is_leaving[assignments.rows_of(plan.hashes)] = True
        if decisions := _carry_decisions(assignments, is_leaving):
            history.log.append(history.next_entry(BY_REMOVAL, decisions=tuple(decisions)))
        return _note_lost_labels(assignments, is_leaving)
    return []


def _carry_decisions(assignments: Assignments, is_leaving: np.ndarray) -> list[Decision]:
    """Make a decision for each class that loses most of its annotated images. A label goes with its images."""
    marked, decisions = assignments.junk | assignments.disputed_categories, []
    is_supervised = assignments.is_supervised | (assignments.annotations.levels > FREE)
    for category in np.unique(assignments.categories[is_leaving]).tolist():
        name, key, rows = assignments.labels[category], assignments.keys[category], assignments.members(category)
        is_annotated = category in marked or name not in ("", label_of_key(key))
        remaining = rows[~is_leaving[rows] & ~assignments.is_judged[rows] & (assignments.given[rows] < 0)]
        if (
            is_annotated
            and len(remaining)
            and 2 * (is_supervised & is_leaving)[rows].sum() >= is_supervised[rows].sum()
        ):
            reference = reference_to(assignments, category, without=np.flatnonzero(is_leaving))
            text = f"Kept {counted(len(remaining), 'image')} as {assignments.name(category)}, when others were removed"
            decisions.append(Decision("carry", text, replace(reference, members=assignments.hashes_of(remaining))))
    return decisions


def _note_lost_labels(assignments: Assignments, is_leaving: np.ndarray) -> list[str]:
    lost = np.setdiff1d(assignments.given[is_leaving], np.r_[-1, assignments.given[~is_leaving]]).tolist()
    if not lost:
        return []
    example = assignments.given_labels[lost[0]]
    return [f"no labelled image is left of {counted(len(lost), 'class')}, such as {example!r}"]
