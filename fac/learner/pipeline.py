"""Learning one session: its lesson, then its head."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from fac.compute.threads import in_halves
from fac.core.types import Placement, State
from fac.learner.classification import judge
from fac.learner.model import Model
from fac.learner.schedules import is_usual
from fac.learner.stages.group import Lesson, prepare_lesson
from fac.methods.presets import Method
from fac.methods.protocols import Context
from fac.methods.trainers.images import Images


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
    # The number of threads can change the rounding, so a session gets the same whether or not it is in a relay.
    with in_halves() if is_usual(method, model, len(labels), context) else nullcontext():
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
