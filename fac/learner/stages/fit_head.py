"""The last stage: fitting the classifier, and giving each of the session's images its confidence and status."""

from dataclasses import dataclass, replace

import numpy as np

from fac.core.types import Amendment, Assignment, Placement, State
from fac.learner.classification import assign, status_of
from fac.learner.model import Model
from fac.learner.stages.embed import Embedded
from fac.learner.stages.group import Groups
from fac.learner.stages.look_back import Changes
from fac.learner.stages.revise import refitted
from fac.learner.stages.train import Representation
from fac.methods.memory.replay_cache import ReplayCache
from fac.methods.protocols import Head, RevisableHead, TrainingSet
from fac.methods.seeds import Seed

_RIGHT_IF_PRESUMED = np.float32(0.9)  # of the frames that seem empty, as measured on one camera trap


@dataclass(frozen=True)
class ImageRows:
    """A session's n images one by one, in the order of `Embedded`."""

    order: np.ndarray  # (n,) where each stood in the batch
    features: np.ndarray  # (n, d)
    groups: np.ndarray  # (n,)
    categories: np.ndarray  # (n,) its group's, or -1 where it is for the head to say
    is_labelled: np.ndarray  # (n,)
    is_presumed: np.ndarray  # (n,) as in `Embedded`


@dataclass(frozen=True)
class PseudoLabelledSession:
    """All of a session that comes before its head, and so can be shared between heads."""

    seed: Seed
    model: Model  # still with the head of the session before
    training_set: TrainingSet | None  # None where no row has a category
    images: ImageRows
    changes: Changes
    notes: list[str]
    evidence: State

    @property
    def number(self) -> int:
        return self.seed.session


@dataclass(frozen=True)
class SessionResult:
    session: int
    model: Model
    placement: Placement  # in the batch's order
    amendment: Amendment
    notes: list[str]
    evidence: State  # how the count was reached


def image_rows(embedded: Embedded, groups: Groups, trained: Representation) -> ImageRows:
    of_row = groups.of_row
    categories, is_labelled = trained.categories[of_row], groups.is_labelled[of_row]
    return ImageRows(embedded.order, trained.features, of_row, categories, is_labelled, embedded.is_presumed)


def fit_head(head: Head, session: PseudoLabelledSession, replay_cache: ReplayCache | None = None) -> SessionResult:
    model = session.model
    if session.training_set:
        data = replace(session.training_set, replay_cache=replay_cache)
        model = replace(model, head=head.fit(_previous(head, session), data, session.seed.child("head")))
    placement = _placement(head, model, session)
    moved, amendment = session.changes.moved, session.changes.amendment
    if len(moved):
        assigned = assign(head, model, moved.features, moved.categories)
        amendment = replace(amendment, confidence=assigned.confidence, status=assigned.status)
    notes = list(dict.fromkeys(session.notes))
    return SessionResult(session.number, model, placement, amendment, notes, session.evidence)


def _previous(head: Head, session: PseudoLabelledSession) -> State:
    """The head of the session before, for the categories that this one has left."""
    model, survivors = session.model, session.changes.survivors
    if survivors is None:
        return model.head
    if isinstance(head, RevisableHead):
        return head.revise(model.head, survivors, np.array(model.labels[: len(survivors)]) != "")
    assert model.gaussians is not None
    return refitted(head, model.gaussians, model.proxies, session.seed.child("joined"))


def _placement(head: Head, model: Model, session: PseudoLabelledSession) -> Placement:
    images = session.images
    is_in_a_burst = np.bincount(images.groups)[images.groups] > 1
    assigned = assign(head, model, images.features, images.categories, is_in_a_burst & ~images.is_labelled)
    if session.changes.earlier:
        assigned = _with_settled_frames(head, session, assigned)
    confidence = np.where(images.is_labelled, np.float32(1), assigned.confidence)
    status = np.where(images.is_labelled, "labelled", assigned.status)
    to_batch_order = np.argsort(images.order)
    return Placement(
        assigned.categories[to_batch_order],
        np.where(images.is_presumed, _RIGHT_IF_PRESUMED, confidence)[to_batch_order],
        np.where(images.is_presumed, "confident", status)[to_batch_order],
        taught=np.array([*model.ids, -1])[images.categories][to_batch_order],
        units=images.groups[to_batch_order],
    )


def _with_settled_frames(head: Head, session: PseudoLabelledSession, assigned: Assignment) -> Assignment:
    """Each frame of a settled burst is classified by itself, since a burst may end in empty frames.

    A model that has learnt from a guess is sure of it, so the one before is asked. Its confidence is multiplied by
    the share of the burst that agrees.
    """
    changes, images = session.changes, session.images
    assert changes.earlier is not None
    rows = changes.is_settled[images.groups]
    guessed = assign(head, replace(changes.earlier, head=session.model.head), images.features[rows])
    for category, successor in changes.amendment.joins:
        guessed.categories[guessed.categories == category] = successor
    bursts = images.groups[rows]
    _, verdicts, votes = np.unique(np.c_[bursts, guessed.categories], axis=0, return_inverse=True, return_counts=True)
    confidence = guessed.confidence * votes[verdicts] / np.bincount(bursts)[bursts]

    assigned.categories[rows] = guessed.categories
    assigned.confidence[rows] = confidence
    assigned.status[rows] = status_of(confidence, guessed.status == "unfamiliar")
    return assigned
