"""What one session does. `Learner`, `discover` and sweeps all call `run_session`, and differ in their `Schedule`."""

from dataclasses import replace
from functools import partial

from fac.compute.engines import Engine
from fac.core.types import Amendment
from fac.learner.batch import Batch
from fac.learner.checks import check_batch
from fac.learner.model import Model
from fac.learner.schedules import Schedule, is_light
from fac.learner.stages.conclude import conclude_session
from fac.learner.stages.embed import embed
from fac.learner.stages.find_clusters import find_clusters
from fac.learner.stages.fit_head import PseudoLabelledSession, fit_head, image_rows
from fac.learner.stages.group import group
from fac.learner.stages.propagate_labels import propagate_labels
from fac.learner.stages.remember import calibrate_counter, remember
from fac.learner.stages.revise import revise
from fac.learner.stages.train import train
from fac.learner.stages.whiten import whiten
from fac.methods.presets import Method
from fac.methods.seeds import Seed


def run_session(method: Method, model: Model, batch: Batch, engine: Engine, schedule: Schedule) -> Model:
    """Learn a batch, and return the model for the next session. The session's result goes to the ``schedule``."""
    seed = Seed(batch.seed, batch.session)
    notes = [method.caveat] if method.caveat and batch.session == 0 else []

    if batch.revision:  # with the seed of the session that it follows, so that `predict` has used the same model
        model = revise(method.memory, method.head, model, batch.revision, Seed(batch.seed, batch.session - 1))
    check_batch(method, model, batch)
    model = model.on(engine.backend)

    with schedule.threads(is_light(method, model, batch, engine)):
        if reviser := method.active_reviser:
            session = conclude_session(method, reviser, model, batch, engine, seed, notes)
        else:
            session = _chained_session(method, model, batch, engine, seed, notes)
        # Nothing above reads the head, so it may be fitted later, or beside the next session, or more than once.
        return replace(session.model, head=schedule.submit(partial(fit_head, method.head), session))


def _chained_session(
    method: Method, model: Model, batch: Batch, engine: Engine, seed: Seed, notes: list[str]
) -> PseudoLabelledSession:
    """The papers' way: the batch is sorted against the statistics of the sessions before it, which stay as they are."""
    embedded = embed(method, model, batch)
    groups = group(method.grouper, model, embedded, engine)
    whitened = whiten(method.metric, method.memory, model, groups, engine.backend)

    # Tell new from known, count the new classes and cluster them.
    clusters = find_clusters(method, model, whitened, batch.k, batch.novel_only, engine, seed, notes.append)
    pseudo_labels = propagate_labels(model.labels, groups, whitened, clusters)
    model = replace(model, splitter=clusters.state)

    model, trained = train(method, model, embedded, groups, pseudo_labels, engine, seed, notes.append)
    model, training_set = remember(method.memory, model, groups, pseudo_labels, trained, engine.backend)
    if batch.session == 0 and training_set:
        model = calibrate_counter(method, model, training_set, whitened, trained, engine, seed)
    images = image_rows(embedded, groups, trained)
    return PseudoLabelledSession(seed, model, training_set, images, Amendment(), notes, clusters.evidence)
