"""Computing and saving those sessions of a run that the store lacks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fac.compute.engines import choose_engine
from fac.core.classes import given_labels
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.types import Item, Placement
from fac.learner.checks import check_room, check_session
from fac.learner.model import Model
from fac.learner.pipeline import learn_head, run_session
from fac.learner.schedules import Relay, is_usual
from fac.learner.stages.group import prepare_lesson
from fac.methods.presets import build_method
from fac.methods.protocols import Context
from fac.runs.history import History
from fac.runs.loader import Loader, check_tunable
from fac.store.root import Store
from fac.store.runs import Step
from fac.store.spaces import Space


def run_steps(
    store: Store,
    space: Space,
    history: History,
    steps: Sequence[Step],
    missing: Sequence[int],
    ended: Callable[[int], None],
    device: str,
    progress: Progress,
) -> None:
    """``ended`` is told the number of each session once it is saved."""
    if not missing:
        return
    for session in missing:
        _check(space, session, steps[session])
    engine, model, method = choose_engine(device), Model(), build_method(steps[-1].method, steps[-1].settings)
    loader, is_reviewed = (
        Loader(store, space, method.trainer.tune, engine.device, progress),
        any(s.reviews for s in steps),
    )
    with Relay(ended) as relay:
        for session in missing:
            step, table = steps[session], space.session(session)
            items, context = table.items(), Context(step.seed, session, engine)
            if session and session - 1 not in missing:
                relay.finish()
                model = Model.from_state(store.results.state(steps[:session]))
            keep = partial(_keep, store, step, items, context, model)
            labels = given_labels(items, supervised=bool(step.truth))
            if is_reviewed and session:
                labels = history.reach(steps, session).current_labels(labels)
                model = history.revised(method, model, device)
            given = loader.images(items, table.features(items), step.views), labels, [item.group for item in items]
            # Review needs each session whole before the next can start.
            if not is_reviewed and is_usual(method, model, len(items), context):
                relay.begin()
                lesson = prepare_lesson(method, model, *given, k=step.k, novel_only=step.novel_only, context=context)
                head = relay.hand_over(session, partial(learn_head, method, lesson, model.head, context), keep)
                model = replace(lesson.model, head=head)
            else:
                relay.finish()
                model, placed = run_session(
                    method, model, *given, k=step.k, novel_only=step.novel_only, context=context
                )
                keep(model, placed)
                ended(session)


def _check(space: Space, session: int, step: Step) -> None:
    if not (table := space.session(session)).exists:
        raise FacError(
            f"these settings need session {session} to be run again, but its features are gone; "
            "extract or import it again, or keep the run's settings"
        )
    summary, method = table.summary(), build_method(step.method, step.settings)
    classes = len({item.truth or item.label for item in table.items()} - {""}) if step.truth else summary.classes
    check_tunable(space, method.trainer.tune)
    check_session(method, session, classes=classes, distinct=summary.distinct, k=step.k)
    check_room(method, session, rows=summary.images, width=space.origin().width, categories=classes, k=step.k)


def _keep(
    store: Store, step: Step, items: Sequence[Item], context: Context, before: Model, after: Model, placed: Placement
) -> None:
    earlier = before.to_state() if before.gaussians else {}
    store.results.write(step, items, placed, context.notes, context.evidence, earlier, after.to_state())
