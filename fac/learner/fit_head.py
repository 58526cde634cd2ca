"""The last stage: fitting the classifier, and giving each of the session's images its confidence and status."""

from dataclasses import dataclass, field, replace

import numpy as np

from fac.core.types import Reassignments, SessionAssignment, State
from fac.learner.classification import assign
from fac.learner.model import Model
from fac.learner.stages.embed import Embedded
from fac.learner.stages.group import Groups
from fac.learner.stages.train import Representation
from fac.methods.memory.replay_cache import ReplayCache
from fac.methods.protocols import Head, TrainingSet
from fac.methods.seeds import Seed


@dataclass(frozen=True)
class ImageRows:
    """A session's n images one by one, in the order of `Embedded`."""

    order: np.ndarray  # (n,) where each stood in the batch
    features: np.ndarray  # (n, d)
    groups: np.ndarray  # (n,)
    categories: np.ndarray  # (n,) its group's, or -1 where it is for the head to say
    is_labelled: np.ndarray  # (n,)
    presumed: np.ndarray  # (n,) as in `Embedded`


@dataclass(frozen=True)
class PseudoLabelledSession:
    """All of a session that comes before its head, and so can be shared between heads."""

    seed: Seed
    model: Model  # still with the head of the session before
    training_set: TrainingSet | None  # None where no row has a category
    images: ImageRows | SessionAssignment  # the latter where the method needs no head to assign them
    notes: list[str]
    reassignments: Reassignments = field(default_factory=Reassignments)
    evidence: State = field(default_factory=dict)
    is_whole: bool = False  # whether the training set is of all the sessions, so that the head starts afresh

    @property
    def number(self) -> int:
        return self.seed.session


@dataclass(frozen=True)
class SessionResult:
    session: int
    model: Model
    assignment: SessionAssignment  # in the batch's order
    reassignments: Reassignments
    notes: list[str]
    evidence: State  # how the count was reached


def list_image_rows(embedded: Embedded, groups: Groups, trained: Representation) -> ImageRows:
    of_row = groups.of_row
    categories, is_labelled = trained.categories[of_row], groups.is_labelled[of_row]
    return ImageRows(embedded.order, trained.features, of_row, categories, is_labelled, embedded.presumed)


def fit_head(head: Head, session: PseudoLabelledSession, replay_cache: ReplayCache | None = None) -> SessionResult:
    model = session.model
    if session.training_set:
        data = replace(session.training_set, replay_cache=replay_cache)
        model = replace(model, head=head.fit({} if session.is_whole else model.head, data, session.seed.child("head")))
    images = session.images
    assignment = images if isinstance(images, SessionAssignment) else _assign_images(head, model, images)
    notes = list(dict.fromkeys(session.notes))
    return SessionResult(session.number, model, assignment, session.reassignments, notes, session.evidence)


def _assign_images(head: Head, model: Model, images: ImageRows) -> SessionAssignment:
    is_in_a_burst = np.bincount(images.groups)[images.groups] > 1
    assigned = assign(head, model, images.features, images.categories, is_in_a_burst & ~images.is_labelled)
    confidence = np.where(images.is_labelled, np.float32(1), assigned.confidence)
    status = np.where(images.is_labelled, "labelled", assigned.status)
    to_batch_order = np.argsort(images.order)
    return SessionAssignment(
        assigned.categories[to_batch_order],
        np.where(images.presumed > 0, images.presumed, confidence)[to_batch_order],
        np.where(images.presumed > 0, "confident", status)[to_batch_order],
        pseudo_labels=np.array([*model.ids, -1])[images.categories][to_batch_order],
        groups=images.groups[to_batch_order],
    )
