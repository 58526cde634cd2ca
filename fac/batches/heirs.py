"""A name or a junk mark rests on the images of which it was said. Before those go, it passes to the others."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fac.batches.departure import Departure
from fac.core.decisions import BY_REMOVAL, Decision, label_of_key
from fac.core.errors import FacError
from fac.core.text import counted
from fac.runs.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.runs.references import reference_to
from fac.runs.said import FREE
from fac.store.root import Store


def pass_names_on(store: Store, departure: Departure, affected: Collection[str]) -> list[str]:
    """As the current run sees the categories, or else another that is ``affected``. Returns notes."""
    names = sorted(affected, key=lambda name: name != store.current_run)
    for name in (name for name in names if store.existing_run(name)[1].reviewed):
        history = None
        with suppress(FacError):  # it has lost its results
            history = FinishedRun(store.folder, name).history()
        if history:
            assignments = history.assignments
            is_leaving = assignments.sessions == departure.session
            if departure.session is None:
                is_leaving[assignments.rows_of(departure.hashes)] = True
            if decisions := _carried(assignments, is_leaving):
                history.log.append(history.next_entry(BY_REMOVAL, decisions=tuple(decisions)))
            return _notes(assignments, is_leaving)
    return []


def _carried(assignments: Assignments, is_leaving: np.ndarray) -> list[Decision]:
    """For each class that loses most of the images that people have put in it. A label goes with its images."""
    marked, decisions = assignments.junk | assignments.disputed_categories, []
    is_given = assignments.is_given | (assignments.said.levels > FREE)
    for category in np.unique(assignments.categories[is_leaving]).tolist():
        name, key, rows = assignments.labels[category], assignments.keys[category], assignments.members(category)
        is_spoken_of = category in marked or name not in ("", label_of_key(key))
        heirs = rows[~is_leaving[rows] & ~assignments.is_judged[rows] & (assignments.given[rows] < 0)]
        if is_spoken_of and len(heirs) and 2 * (is_given & is_leaving)[rows].sum() >= is_given[rows].sum():
            reference = reference_to(assignments, category, without=np.flatnonzero(is_leaving))
            text = f"Kept {counted(len(heirs), 'image')} as {assignments.name(category)}, when others were removed"
            decisions.append(Decision("carry", text, replace(reference, members=assignments.hashes_of(heirs))))
    return decisions


def _notes(assignments: Assignments, is_leaving: np.ndarray) -> list[str]:
    lost = np.setdiff1d(assignments.given[is_leaving], np.r_[-1, assignments.given[~is_leaving]]).tolist()
    if not lost:
        return []
    example = assignments.given_labels[lost[0]]
    return [f"no labelled image is left of {counted(len(lost), 'class')}, such as {example!r}"]
