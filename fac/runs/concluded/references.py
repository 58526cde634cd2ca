"""How a decision refers to a category, so that it means the same images in any run."""

import secrets
from dataclasses import replace

import numpy as np

from fac.core.decisions import CategoryReference, key_of_label
from fac.runs.concluded.assignments import Assignments
from fac.runs.decided.annotations import FREE, OVER_LABEL

_SAMPLE_SIZE = 64  # bounds the hashes that are kept of a category that is only mentioned
_LABELLED_IN_A_SAMPLE = 5


def reference_to(assignments: Assignments, category: int, without: np.ndarray | None = None) -> CategoryReference:
    """Refer to a category, less the rows ``without``. Its images are not annotated by this."""
    rows = assignments.members(category)
    if without is not None:
        rows = np.setdiff1d(rows, without)
    key = assignments.keys[category]
    annotations, labelled = assignments.annotations, rows[assignments.given[rows] >= 0]
    labelled = labelled[annotations.levels[labelled] < OVER_LABEL]
    labels = (key_of_label(assignments.given_labels[each]) for each in np.unique(assignments.given[labelled]).tolist())
    aliases = {*annotations.namesakes(key), *(label for label in labels if label not in annotations.classes)} - {key}
    # A few labelled images show what has become of a label that is spelt otherwise later.
    sample = {*sample_hashes(assignments, rows), *sample_hashes(assignments, labelled)[:_LABELLED_IN_A_SAMPLE]}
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
    """Refer to a category and annotate its members. With ``unless_labelled``, labelled images make that needless."""
    reference, rows = reference_to(assignments, category), assignments.members(category)
    is_labelled = assignments.status[rows] == "labelled"
    if unless_labelled and is_labelled.any():
        return reference
    # Images that another decision has brought are left to that one, so that undoing it takes them away again.
    annotations, rows = assignments.annotations, rows[~is_labelled]
    annotated = annotations.classes.get(reference.key)
    is_own = annotations.class_of[rows] == (annotated.position if annotated else -1)
    members = rows[(annotations.levels[rows] == FREE) | (is_own & (annotations.levels[rows] < OVER_LABEL))]
    members = members if len(members) or is_labelled.any() else rows
    return replace(reference, members=assignments.hashes_of(members))


def reference_to_part(assignments: Assignments, rows: np.ndarray, name: str, *, is_vouched: bool) -> CategoryReference:
    """Refer to a new class of these rows, which are annotated as its members if ``is_vouched``."""
    members = assignments.hashes_of(rows) if is_vouched else ()
    sample = sample_hashes(assignments, rows)
    return CategoryReference(assignments.next_id.shown, name, len(rows), sample, secrets.token_hex(6), members=members)


def sample_hashes(assignments: Assignments, rows: np.ndarray) -> tuple[str, ...]:
    """Sample the rows' hashes. Their order has no meaning, so the first are a fair sample."""
    return tuple(np.unique(assignments.hashes[rows])[:_SAMPLE_SIZE].astype(str).tolist())
