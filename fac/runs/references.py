"""How a decision speaks of a category, so that it means the same images in any run."""

import secrets
from dataclasses import replace

import numpy as np

from fac.core.decisions import CategoryReference, key_of_label
from fac.runs.assignments import Assignments
from fac.runs.said import FREE, JUDGED

_SAMPLE_SIZE = 64  # bounds the hashes that are kept of a category that is only mentioned
_LABELLED_IN_A_SAMPLE = 5


def reference_to(assignments: Assignments, category: int, without: np.ndarray | None = None) -> CategoryReference:
    """To a category, less the rows ``without``. It says nothing of those images."""
    rows = assignments.members(category)
    if without is not None:
        rows = np.setdiff1d(rows, without)
    key = assignments.keys[category]
    said, labelled = assignments.said, rows[assignments.given[rows] >= 0]
    labelled = labelled[said.levels[labelled] < JUDGED]
    labels = (key_of_label(assignments.given_labels[each]) for each in np.unique(assignments.given[labelled]).tolist())
    aliases = {*said.namesakes(key), *(label for label in labels if label not in said.classes)} - {key}
    # A few labelled images show what has become of a label that is spelt otherwise later.
    sample = {*sample_of(assignments, rows), *sample_of(assignments, labelled)[:_LABELLED_IN_A_SAMPLE]}
    return CategoryReference(
        id=category,
        label=assignments.labels[category],
        size=len(rows),
        images=tuple(sorted(sample)),
        key=key,
        aliases=tuple(sorted(aliases)),
        is_junk=category in assignments.junk,
    )


def reference_to_whole(assignments: Assignments, category: int, *, unless_labelled: bool) -> CategoryReference:
    """With the images that a word about the whole category is about. A class that has labels may rest on those."""
    reference, rows = reference_to(assignments, category), assignments.members(category)
    is_labelled = assignments.status[rows] == "labelled"
    if unless_labelled and is_labelled.any():
        return reference
    # Images that another decision has brought are left to that one, so that undoing it takes them away again.
    said, rows = assignments.said, rows[~is_labelled]
    spoken = said.classes.get(reference.key)
    is_own = said.held_in[rows] == (spoken.position if spoken else -1)
    members = rows[(said.levels[rows] == FREE) | (is_own & (said.levels[rows] < JUDGED))]
    members = members if len(members) or is_labelled.any() else rows
    return replace(reference, members=assignments.hashes_of(members))


def reference_to_part(assignments: Assignments, rows: np.ndarray, name: str, *, is_vouched: bool) -> CategoryReference:
    """To the class that these rows are to found."""
    members = assignments.hashes_of(rows) if is_vouched else ()
    sample = sample_of(assignments, rows)
    return CategoryReference(assignments.next_id.shown, name, len(rows), sample, secrets.token_hex(6), members=members)


def sample_of(assignments: Assignments, rows: np.ndarray) -> tuple[str, ...]:
    """Hashes are in no order that has a meaning, so the first are a fair sample."""
    return tuple(np.unique(assignments.hashes[rows])[:_SAMPLE_SIZE].astype(str).tolist())
