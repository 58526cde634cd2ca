"""Learning one session: its lesson, then its head."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Placement, State
from fac.loop.judging import judge
from fac.loop.lesson import Lesson, prepare_lesson
from fac.loop.model import Model
from fac.methods.images import Images
from fac.methods.presets import Method
from fac.methods.protocols import Context


def check_session(method: Method, session: int, *, classes: int, distinct: int, k: int | None) -> None:
    """Refuse a session that cannot be run, given how many labelled classes and distinct rows it has."""
    if session == 0 and (classes == 1 or (classes == 0 and method.counter.needs_labels)):
        raise FacError(
            f"session 0 has {counted(classes, 'labelled class')}; give it labels for 2 classes or more"
            + ", or use the default method, which needs none" * (classes == 0)
        )
    if k is not None and k < 0:
        raise FacError(f"k cannot be {k}; give the number of new classes in session {session}")
    if k is not None and k > distinct:
        raise FacError(
            f"k is {k}, but session {session} has only {counted(distinct, 'distinct image')}; "
            "lower --k, or leave it out to estimate it"
        )


def run_session(
    method: Method,
    model: Model,
    images: Images,
    labels: Sequence[str],
    groups: Sequence[str],
    *,
    k: int | None,
    novel_only: bool,
    context: Context,
) -> tuple[Model, Placement]:
    """Learn n images whose labels and groups are empty where unknown, and which hold k new classes."""
    check_session(method, context.session, classes=len(set(labels) - {""}), distinct=len(labels), k=k)
    lesson = prepare_lesson(method, model, images, labels, groups, k=k, novel_only=novel_only, context=context)
    return learn_head(method, lesson, model.head, context)


def learn_head(method: Method, lesson: Lesson, previous: State, context: Context) -> tuple[Model, Placement]:
    """Fit the head, which was ``previous`` until now, and let it judge the session's images."""
    model = replace(lesson.model, head=previous)
    if lesson.material and model.gaussians:
        own = replace(context.within("head"), prototypes=model.trainer.get("prototypes"))
        model = replace(model, head=method.head.fit(previous, model.gaussians, *lesson.material, own))
    judged = judge(method, model, lesson.rows, lesson.categories, lesson.in_company)
    confidence = np.where(lesson.labelled, np.float32(1), judged.confidence)
    status, back = np.where(lesson.labelled, "labelled", judged.status), np.argsort(lesson.order)
    taught = np.array([*model.ids, -1])[lesson.categories]
    return model, Placement(*(column[back] for column in (judged.categories, confidence, status, taught, lesson.units)))
