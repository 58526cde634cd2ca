"""What one session does. `Learner`, `discover` and sweeps all call `run_session`, and differ in their `Schedule`."""

from dataclasses import replace
from functools import partial

from fac.compute.engines import Engine
from fac.learner.checks import check_batch
from fac.learner.corrections import apply_corrections
from fac.learner.fit_head import PseudoLabelledSession, fit_head, list_image_rows
from fac.learner.model import Model
from fac.learner.revisit.conclude import conclude_session
from fac.learner.schedules import Schedule, is_light
from fac.learner.session import Batch, Session
from fac.learner.stages.embed import embed
from fac.learner.stages.find_clusters import find_clusters
from fac.learner.stages.group import group
from fac.learner.stages.propagate_labels import propagate_labels
from fac.learner.stages.remember import calibrate_counter, remember
from fac.learner.stages.train import train
from fac.learner.stages.whiten import whiten
from fac.methods.presets import Method
from fac.methods.seeds import Seed


def run_session(method: Method, model: Model, batch: Batch, engine: Engine, schedule: Schedule) -> Model:
    """Learn a batch, and return the model for the next session. The session's result goes to the ``schedule``."""
    if batch.corrections:  # with the seed of the session that it follows, so that `predict` has used the same model
        model = apply_corrections(
            method.memory, method.head, model, batch.corrections, Seed(batch.seed, batch.session - 1)
        )
    session = Session(method, model.on(engine.backend), batch, engine)
    check_batch(session)
    if method.caveat:
        session.note(method.caveat)

    with schedule.threads(is_light(session)):
        reviser = method.active_reviser
        labelled = conclude_session(session, reviser) if reviser else _run_stages(session)
        # Nothing above reads the head, so it may be fitted later, or beside the next session, or more than once.
        head = schedule.submit(partial(fit_head, method.head), labelled)
    return replace(labelled.model, head=head)


def _run_stages(session: Session) -> PseudoLabelledSession:
    """Sort the batch as the papers do: against the statistics of the sessions before it, which stay as they are."""
    embedded = embed(session)
    groups = group(session, embedded)
    whitened = whiten(session, groups)
    clusters = find_clusters(session, whitened)
    pseudo_labels = propagate_labels(session, groups, whitened, clusters)
    trained = train(session, embedded, groups, pseudo_labels)
    model, training_set = remember(session, groups, pseudo_labels, trained)
    counter = calibrate_counter(session, whitened, trained, training_set)

    model = replace(model, splitter=clusters.state, counter=counter)
    images = list_image_rows(embedded, groups, trained)
    return PseudoLabelledSession(session.seed, model, training_set, images, session.notes, evidence=clusters.evidence)
