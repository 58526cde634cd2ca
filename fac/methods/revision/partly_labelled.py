"""Sessions in which some rows of a class have its label, and the others have been given it."""

from dataclasses import replace

import numpy as np

from fac.methods.protocols import RevisionTask
from fac.methods.revision.pool import LABELLED, PLACED, SETTLED


def held_by_labels(task: RevisionTask) -> np.ndarray:
    """(p + n,) the unlabelled rows that fit a class, in the session whose labels brought that class.

    The labels have sorted those better than the search would. Were they free, the class would also pass for one with
    few labels that keeps gaining rows, beside which new categories are doubted. A fixed camera's rows stay free:
    the label of its empty frames is only presumed, and would claim the animals in front of the same scene.
    """
    rows = task.rows
    is_class = np.r_[task.is_labelled, False]
    is_class[: len(task.is_protected)] &= ~task.is_protected  # what review has named may still raise a question
    is_labelled = (rows.standing == LABELLED) & is_class[rows.categories]
    first_labelled, first_seen = np.full((2, len(is_class)), np.iinfo(np.int32).max)
    np.minimum.at(first_labelled, rows.categories[is_labelled], rows.sessions[is_labelled])
    np.minimum.at(first_seen, rows.categories, rows.sessions)
    came_with_labels = (first_labelled == first_seen)[rows.categories] & (rows.sessions == first_seen[rows.categories])
    return came_with_labels & (rows.standing == PLACED) & (not task.fixed_camera)


def with_settled(task: RevisionTask, is_held: np.ndarray) -> RevisionTask:
    if not is_held.any():
        return task
    of_pool, of_batch = np.split(np.where(is_held, SETTLED, task.rows.standing).astype(np.int8), [len(task.pool)])
    return replace(task, pool=replace(task.pool, standing=of_pool), batch=replace(task.batch, standing=of_batch))
