"""Computing and saving those sessions of a run that the store lacks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fac.compute.engines import choose_engine
from fac.core.classes import given_labels
from fac.core.errors import FacError
from fac.core.groups import item_groups
from fac.core.progress import Progress
from fac.core.types import item_times
from fac.learner.checks import check_room, check_session
from fac.learner.corrections import refit_head
from fac.learner.fit_head import SessionResult
from fac.learner.model import Model
from fac.learner.pipeline import run_session
from fac.learner.schedules import InBackground
from fac.learner.session import Batch
from fac.methods.presets import build_method
from fac.methods.seeds import Seed
from fac.runs.computing.learner_inputs import corrections_for_model, load_collection
from fac.runs.computing.loader import Loader, check_tunable
from fac.runs.concluded.history import History
from fac.runs.concluded.reconcile import list_corrections
from fac.runs.empty_class import first_empty_label
from fac.store.runs import Step
from fac.store.spaces import Space


def compute_sessions(
    history: History,
    steps: Sequence[Step],
    missing: Sequence[int],
    on_saved: Callable[[int], None],
    device: str,
    progress: Progress,
) -> None:
    """Compute the ``missing`` sessions in order, each while the one before is being finished and saved."""
    if not missing:
        return
    store, space = history.store, history.space
    sessions = [session for session, step in enumerate(steps) if not step.is_gap]  # the learner counts only these
    for session in missing:
        _check_session_early(space, session, steps[session], is_first=session == sessions[0])
    engine = choose_engine(device)
    method = build_method(steps[missing[0]].method, steps[missing[0]].settings)
    loader = Loader(store, space, method.trainer.tune, engine.device, progress)
    unsaved: dict[int, tuple[Callable[..., None], Model]] = {}  # by position: how to write it, and the model before

    def save(result: SessionResult) -> None:
        write, before = unsaved.pop(result.session)
        state_before = before.to_state() if before.gaussians else {}
        write(
            result.assignment,
            result.reassignments,
            result.notes,
            result.evidence,
            state_before,
            result.model.to_state(),
        )

    model, first_label = Model(), first_empty_label(space)
    with InBackground(save, lambda position: on_saved(sessions[position])) as schedule:
        for session in missing:
            step, table, position = steps[session], space.session(session), sessions.index(session)
            if position and sessions[position - 1] not in missing:
                schedule.wait()
                model = Model.from_state(store.results.state(steps[:session]))
            stored = model  # a result holds only what differs from this
            if position and step.settings["head"] != steps[sessions[position - 1]].settings["head"]:
                model = refit_head(method.head, model, Seed(step.seed, position - 1))  # an earlier release had another

            # Review may have renamed this batch's labels, and corrected the sessions before it.
            items = table.items()
            given = labels = given_labels(items, supervised=bool(step.truth))
            corrections, stored_corrections, empty_label = None, None, first_label
            is_reviewed = bool(position) and any(earlier.reviews for earlier in steps[: session + 1])
            if is_reviewed:
                schedule.wait()  # the log is applied to the saved sessions
                reviewed = history.advance(steps, session).model_assignments
                names = {label: reviewed.annotations.current_label(label) for label in {*given, first_label}}
                labels, empty_label = [names[label] for label in given], names[first_label]
                corrections = corrections_for_model(history, method, model, engine.device)
                stored_corrections = list_corrections(reviewed, history.own)
            unsaved[position] = partial(store.results.write, step, items, given, stored_corrections), stored

            # The default method sorts the earlier images again, unless only new classes are still to come.
            is_read_again = not all(later.is_gap or (later.novel_only and later.k != 0) for later in steps[session:])
            if method.active_reviser and position and (is_reviewed or model.collection is None):
                so_far = history if is_reviewed else history.advance(steps, session)
                model = replace(model, collection=load_collection(so_far, method))
            if model.collection and not is_read_again:
                model = replace(model, collection=model.collection.without_features())
            images = loader.images(items, table.features(items), step.views)
            batch = Batch(
                session=position,
                images=images,
                labels=labels,
                groups=item_groups(items),
                sites=[item.site for item in items],
                k=step.k,
                novel_only=step.novel_only,
                seed=step.seed,
                corrections=corrections,
                times=item_times(items) if step.times else None,
                p_animal=space.p_animal(items, images.features),
                empty_label=empty_label,
            )
            model = run_session(method, model, batch, engine, schedule)


def _check_session_early(space: Space, session: int, step: Step, *, is_first: bool) -> None:
    """Refuse what a session's summary shows to be impossible, so that no earlier session is computed in vain."""
    table = space.session(session)
    if not table.exists:
        raise FacError(
            f"these settings need session {session} to be run again, but its features are gone; "
            "extract or import it again, or keep the run's settings"
        )
    summary, method = table.summary(), build_method(step.method, step.settings)
    classes = len({item.truth or item.label for item in table.items()} - {""}) if step.truth else summary.classes
    check_tunable(space, method.trainer.tune)
    check_session(method, 0 if is_first else session, classes=classes, distinct=summary.distinct, k=step.k)
    check_room(method, session, rows=summary.images, width=space.origin().width, categories=classes, k=step.k)
