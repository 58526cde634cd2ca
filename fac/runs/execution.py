"""Computing and saving those sessions of a run that the store lacks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fac.compute.engines import choose_engine
from fac.core.classes import given_labels
from fac.core.errors import FacError
from fac.core.groups import item_groups
from fac.core.progress import Progress
from fac.core.types import EMPTY, Item, item_times
from fac.learner.batch import Batch
from fac.learner.checks import check_room, check_session
from fac.learner.model import Model
from fac.learner.pipeline import run_session
from fac.learner.schedules import InBackground
from fac.learner.stages.fit_head import SessionResult
from fac.learner.stages.revise import with_new_head
from fac.methods.presets import build_method
from fac.methods.seeds import Seed
from fac.runs.history import History
from fac.runs.loader import Loader, check_tunable
from fac.runs.stored_collection import stored_collection
from fac.store.root import Store
from fac.store.runs import Step
from fac.store.spaces import Space


def compute_sessions(
    store: Store,
    space: Space,
    history: History,
    steps: Sequence[Step],
    missing: Sequence[int],
    ended: Callable[[int], None],
    device: str,
    progress: Progress,
) -> None:
    """``ended`` is told the number of each of the ``missing`` sessions once it is saved."""
    if not missing:
        return
    for session in missing:
        _check(space, session, steps[session])
    engine = choose_engine(device)
    method = build_method(steps[missing[0]].method, steps[missing[0]].settings)
    loader = Loader(store, space, method.trainer.tune, engine.device, progress)
    is_reviewed = any(step.reviews for step in steps)
    unsaved: dict[int, tuple[list[Item], Model]] = {}  # each session's images, and the model before it

    def save(result: SessionResult) -> None:
        items, before = unsaved.pop(result.session)
        earlier = before.to_state() if before.gaussians else {}
        later = result.model.to_state()
        store.results.write(
            steps[result.session],
            items,
            result.placement,
            result.amendment,
            result.notes,
            result.evidence,
            earlier,
            later,
        )

    model = Model()
    with InBackground(save, ended) as schedule:
        for session in missing:
            step, table = steps[session], space.session(session)
            items = table.items()
            if session and session - 1 not in missing:
                schedule.wait()
                model = Model.from_state(store.results.state(steps[:session]))
                if step.settings["head"] != steps[session - 1].settings["head"]:  # a default that has changed since
                    model = with_new_head(method.head, model, Seed(step.seed, session - 1))
            unsaved[session] = items, model

            labels, revision = given_labels(items, supervised=bool(step.truth)), None
            if is_reviewed and session:
                schedule.wait()  # the log is replayed over the saved sessions
                labels = history.reach(steps, session).current_labels(labels)
                revision = history.revision(method, model, engine.device)
            is_read = not all(later.novel_only and later.k != 0 for later in steps[session:])  # any earlier image
            if method.active_reviser and session and (is_reviewed or model.collection is None):
                collection = stored_collection(space, history.reach(steps, session), method, with_features=is_read)
                model = replace(model, collection=collection)
            if model.collection and not is_read:
                model = replace(model, collection=model.collection.without_features())
            images = loader.images(items, table.features(items), step.views)
            batch = Batch(
                session=session,
                images=images,
                labels=labels,
                groups=item_groups(items),
                sites=[item.site for item in items],
                k=step.k,
                novel_only=step.novel_only,
                seed=step.seed,
                revision=revision,
                times=item_times(items) if step.times else None,
                seems_empty=loader.empty_frames(images),
                empty_label=history.assignments.current_name(EMPTY),
            )
            model = run_session(method, model, batch, engine, schedule)


def _check(space: Space, session: int, step: Step) -> None:
    """What can be refused from a session's summary, so that no earlier session is computed in vain."""
    table = space.session(session)
    if not table.exists:
        raise FacError(
            f"these settings need session {session} to be run again, but its features are gone; "
            "extract or import it again, or keep the run's settings"
        )
    summary, method = table.summary(), build_method(step.method, step.settings)
    classes = len({item.truth or item.label for item in table.items()} - {""}) if step.truth else summary.classes
    check_tunable(space, method.trainer.tune)
    check_session(method, session, classes=classes, distinct=summary.distinct, k=step.k)
    check_room(method, session, rows=summary.images, width=space.origin().width, categories=classes, k=step.k)
