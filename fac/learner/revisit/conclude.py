"""A session of the default method: the categories follow from all images so far, and from what people have said."""

from dataclasses import replace

import numpy as np

from fac.compute.partitions import renumber_groups
from fac.core.text import counted
from fac.core.types import Reassignments, SessionAssignment
from fac.learner.classification import choose_status, confidence_factor, embed_features
from fac.learner.collection import Collection, SessionImages
from fac.learner.fit_head import PseudoLabelledSession
from fac.learner.model import Model
from fac.learner.revisit.gather import SearchImages, gather
from fac.learner.revisit.renumber import Numbering, renumber
from fac.learner.revisit.sample import recognise
from fac.learner.revisit.scope import Scope, choose_scope
from fac.learner.revisit.training_set import make_training_set, remove_earlier, select_changes
from fac.learner.session import Session
from fac.learner.stages.embed import empty_label, labels_with_empty
from fac.methods.mixture.bursts import observe
from fac.methods.mixture.confidence import CONFIDENT_FROM
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.reviser import Conclusion, SplitMerge, conclude

_NOTABLE_CHANGE = 0.05  # of an earlier image's confidence. A smaller one is not stored.


def conclude_session(session: Session, reviser: SplitMerge) -> PseudoLabelledSession:
    """Sort the batch and the earlier images together, and keep the categories' numbers as far as possible."""
    start = len(session.model.collection or ())
    collection, new_labels = _add_batch(session)
    scope = choose_scope(session, collection, reviser.growth)
    empty = _ids_of_labels(session.model, new_labels).get(empty_label(session), -1)
    gathered = gather(session, collection, scope, empty)
    found, row_of_image = _find_categories(session, reviser, scope, gathered, len(new_labels))

    numbering = _number_categories(session.model, gathered, found, start)
    model = _update_categories(session.model, numbering, gathered.classes, new_labels)
    collection = _record_bursts(collection, gathered, row_of_image, start)
    if scope.is_sampled:
        gathered, found = select_changes(session, collection, gathered, found)
    kept = remove_earlier(session, collection, gathered) if scope.is_sampled else scope.absent
    positions = np.searchsorted(model.ids, numbering.ids)
    training_set = make_training_set(session, collection, gathered, found, positions, kept)
    model = replace(model, gaussians=training_set.gaussians)

    found = replace(found, confidence=found.confidence * confidence_factor(model))
    collection, reassignments = _record_categories(collection, gathered, found, numbering, start)
    ids, confidence, status = collection.categories[start:], collection.confidence[start:], collection.status[start:]
    assignment = SessionAssignment(ids, confidence, status, ids, collection.sessions[-1].bursts)
    model = replace(model, collection=collection)
    return PseudoLabelledSession(
        session.seed, model, training_set, assignment, session.notes, reassignments, is_whole=kept is None
    )


def _find_categories(
    session: Session, reviser: SplitMerge, scope: Scope, gathered: SearchImages, new_labels: int
) -> tuple[Conclusion, np.ndarray]:
    """Run the search. Returns its result for the n images, and the (n,) row that stood for each in it."""
    method, model, absent = session.method, session.model, scope.absent
    variance = absent.variance if absent else None
    observed, row_of_image = observe(gathered.images, method.grouper, session.engine, variance)
    k = _count_new_classes(session, new_labels, observed)
    labelled = np.flatnonzero(np.array(model.labels) != "") if any(model.labels) else np.arange(len(model.ids))
    observed = replace(observed, k=k, absent=absent, absent_labelled=labelled)
    recognised = None
    if scope.is_sampled:
        own_rows = np.unique(row_of_image[gathered.numbers >= len(model.collection or ())])
        recognised = recognise(session, observed, own_rows, gathered.classes)
    search = reviser.search(method.metric, method.splitter, session.engine)
    evidence = search(observed, session.seed.child("search").generator())
    return conclude(evidence, search.networks, gathered.images, row_of_image, recognised), row_of_image


def _add_batch(session: Session) -> tuple[Collection, list[str]]:
    """The collection with the batch at its end, and the labels that are new. Those have ids from `Model.issued` on."""
    model, batch = session.model, session.batch
    earlier = model.collection or Collection()
    labels, presumed = labels_with_empty(session)
    new_labels = sorted(set(labels.tolist()) - {"", *model.labels})
    id_of = _ids_of_labels(model, new_labels)
    categories = np.array([id_of[label] if label else -1 for label in labels.tolist()])
    features = embed_features(session.method, model, batch.images.features)
    times, p_animal = (np.full(len(labels), np.nan) if each is None else each for each in (batch.times, batch.p_animal))
    images = SessionImages.of(features, list(batch.groups), list(batch.sites), times, np.arange(len(labels)), p_animal)
    collection = Collection(
        sessions=(*earlier.sessions, images),
        categories=np.r_[earlier.categories, categories],
        is_supervised=np.r_[earlier.is_supervised, categories >= 0],
        confidence=np.r_[earlier.confidence, np.where(presumed > 0, presumed, np.float32(1))],
        status=np.r_[earlier.status, np.where(presumed > 0, "confident", "labelled")],
    )
    return collection, new_labels


def _ids_of_labels(model: Model, new_labels: list[str]) -> dict[str, int]:
    new_ids = {label: model.issued + place for place, label in enumerate(new_labels)}
    return dict(zip(model.labels, model.ids, strict=True)) | new_ids


def _count_new_classes(session: Session, new_labels: int, observed: Observations) -> int | None:
    """How many categories are to be found. A class that the batch brings a label for is one of its k."""
    k = session.batch.k
    if k is None or not (k or observed.classes):
        return None
    wanted = max(k - new_labels, 0)
    if wanted > len(observed.unlabelled):
        images = counted(len(observed.unlabelled), "image")
        session.note(f"k is {k}, but once bursts and copies count as one, only {images} could be new")
    return min(wanted, len(observed.unlabelled))


def _number_categories(model: Model, gathered: SearchImages, found: Conclusion, start: int) -> Numbering:
    """New labels get their ids first, in their order, and then the other new categories, from the largest."""
    sizes, labelled = np.bincount(found.categories), len(gathered.classes)
    fixed = np.r_[np.where(gathered.classes < model.issued, gathered.classes, -1), np.full(len(sizes) - labelled, -1)]
    order = np.r_[:labelled, labelled + np.argsort(-sizes[labelled:], kind="stable")].astype(int)
    is_earlier = gathered.numbers < start
    return renumber(fixed, order, gathered.images.previous[is_earlier], found.categories[is_earlier], model.issued)


def _update_categories(model: Model, numbering: Numbering, classes: np.ndarray, new_labels: list[str]) -> Model:
    label_of = dict.fromkeys(numbering.ids.tolist(), "") | dict(zip(model.ids, model.labels, strict=True))
    label_of |= zip(numbering.ids[: len(classes)][classes >= model.issued].tolist(), new_labels, strict=True)
    ids = sorted(label_of.keys() - set(numbering.merges[:, 0].tolist()))
    labels = tuple(label_of[category] for category in ids)
    return replace(model, ids=tuple(ids), labels=labels, issued=max(model.issued, ids[-1] + 1))


def _record_bursts(collection: Collection, gathered: SearchImages, row_of_image: np.ndarray, start: int) -> Collection:
    *earlier, batch = collection.sessions
    is_own = gathered.numbers >= start
    bursts = np.empty_like(batch.bursts)
    bursts[gathered.numbers[is_own] - start] = renumber_groups(row_of_image[is_own])
    return replace(collection, sessions=(*earlier, batch.read()._replace(bursts=bursts)))


def _record_categories(
    collection: Collection, gathered: SearchImages, found: Conclusion, numbering: Numbering, start: int
) -> tuple[Collection, Reassignments]:
    """The collection as it is now concluded, and how that differs for the images before ``start``."""
    is_real, is_unlabelled = gathered.numbers >= 0, gathered.images.labels < 0
    categories, confidence, status = map(np.copy, (collection.categories, collection.confidence, collection.status))
    categories[gathered.numbers[is_real]] = numbering.ids[found.categories[is_real]]
    unlabelled = gathered.numbers[is_unlabelled]
    statuses = choose_status(found.confidence[is_unlabelled], found.is_unfamiliar[is_unlabelled], CONFIDENT_FROM)
    is_changed = (categories != collection.categories)[unlabelled] | (statuses != status[unlabelled])
    is_changed |= np.abs(found.confidence[is_unlabelled] - confidence[unlabelled]) > _NOTABLE_CHANGE
    changed = unlabelled[is_changed]
    confidence[changed], status[changed] = found.confidence[is_unlabelled][is_changed], statuses[is_changed]

    rows = np.sort(changed[changed < start])
    reassignments = Reassignments(rows, categories[rows], confidence[rows], status[rows], numbering.merges)
    return replace(collection, categories=categories, confidence=confidence, status=status), reassignments
