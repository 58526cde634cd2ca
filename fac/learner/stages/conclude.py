"""A session of the default method: the categories follow from all images so far, and from what people have said.

``--novel-only`` says that the batch shares no class with the earlier images, which then have no bearing on it beyond
their statistics. ``--k`` counts new classes beside the earlier categories, so those are taken as given for the session.
A small batch of a large collection is sorted beside a sample of the earlier images, as `sample` explains.
"""

from dataclasses import replace

import numpy as np

from fac.compute.engines import Engine
from fac.compute.partitions import group_means, renumbered
from fac.core.text import counted
from fac.core.types import Amendment, Placement
from fac.learner.batch import Batch
from fac.learner.classification import embed_features, status_of, trust_in
from fac.learner.collection import Collection, Seen
from fac.learner.model import Model
from fac.learner.stages.embed import empty_label, labels_with_empty
from fac.learner.stages.fit_head import PseudoLabelledSession
from fac.learner.stages.gather import Gathered, gather
from fac.learner.stages.number import Numbering, number
from fac.learner.stages.sample import changes_alone, is_small_batch, recognise, sample_earlier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.mixture.bursts import observe
from fac.methods.mixture.confidence import CONFIDENT_FROM
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.reviser import Conclusion, SplitMerge, conclude
from fac.methods.presets import Method
from fac.methods.protocols import Memory, Note, TrainingSet
from fac.methods.seeds import Seed

_NOTABLE_CHANGE = 0.05  # of an earlier image's confidence. A smaller one is not stored.


def conclude_session(
    method: Method, reviser: SplitMerge, model: Model, batch: Batch, engine: Engine, seed: Seed, notes: list[str]
) -> PseudoLabelledSession:
    start = len(model.collection or ())
    collection, new_labels = _with_batch(method, model, batch)
    is_apart = batch.novel_only and batch.k != 0 and model.gaussians is not None
    is_told = is_apart or batch.k is not None or any(batch.labels)
    is_sampled = not is_told and is_small_batch(start, len(batch.labels), reviser.growth)
    is_earlier = np.arange(len(collection)) < start
    is_wanted, is_given = ~(is_earlier & is_apart), collection.is_given | (is_earlier & (batch.k is not None))
    if is_sampled:
        sample = sample_earlier(method.head, model, collection, seed)
        is_wanted, is_given = ~is_earlier | sample.is_fixed | sample.is_unsure, is_given | sample.is_fixed
    empty = _ids_of_labels(model, new_labels).get(empty_label(model, batch), -1)
    gathered = gather(model, collection, is_wanted, is_given, seed, notes.append, empty)

    absent = model.gaussians if is_apart else None
    seen, row_of_image = observe(gathered.sightings, method.grouper, engine, absent.variance if absent else None)
    k = _count(batch.k, len(new_labels), seen, notes.append)
    labelled = np.flatnonzero(np.array(model.labels) != "") if any(model.labels) else np.arange(len(model.ids))
    seen = replace(seen, k=k, absent=absent, absent_labelled=labelled)
    search, random = reviser.search(method.metric, method.splitter, engine), seed.child("search").generator()
    recognised = None
    if is_sampled:
        own_rows = np.unique(row_of_image[gathered.numbers >= start])
        recognised = recognise(method.head, model, seen, own_rows, gathered.classes)
    found = conclude(search(seen, random), search.networks.confidence, gathered.sightings, row_of_image, recognised)
    del seen  # as large as the collection

    numbering = _numbered(model, gathered, found, start)
    collection = _with_units(collection, gathered, row_of_image, start)
    kept = absent  # the statistics that the gathered images are added to
    if recognised:
        gathered, found = changes_alone(collection, gathered, found, recognised.classes)
        kept = _without_earlier(method.memory, model, collection, gathered)
    model = _with_categories(model, numbering, gathered.classes, new_labels)
    positions = np.searchsorted(model.ids, numbering.ids)
    features, categories, is_labelled = _as_taught(collection, gathered, positions[found.categories])
    model = replace(model, gaussians=method.memory.update(kept, features, categories, engine.backend))
    assert model.gaussians is not None
    looks = replace(found.looks, categories=positions[found.looks.categories])
    soundness = {int(positions[category]): row for category, row in found.soundness.items()}
    training_set = TrainingSet(features, categories, is_labelled, model.gaussians, looks=looks, soundness=soundness)

    confidence = found.confidence * trust_in(model)
    collection, amendment = _sorted(collection, gathered, replace(found, confidence=confidence), numbering, start)
    own = slice(start, None)
    ids = collection.categories[own]
    placement = Placement(ids, collection.confidence[own], collection.status[own], ids, collection.sessions[-1].units)
    model = replace(model, collection=collection)
    return PseudoLabelledSession(seed, model, training_set, placement, amendment, notes, {}, is_whole=kept is None)


def _with_batch(method: Method, model: Model, batch: Batch) -> tuple[Collection, list[str]]:
    """The collection with the batch at its end, and the labels that are new. Those have ids from `Model.issued` on."""
    earlier = model.collection or Collection()
    labels, presumed = labels_with_empty(model, batch)
    new_labels = sorted(set(labels.tolist()) - {"", *model.labels})
    id_of = _ids_of_labels(model, new_labels)
    categories = np.array([id_of[label] if label else -1 for label in labels.tolist()])
    features = embed_features(method, model, batch.images.features)
    times, presence = (np.full(len(labels), np.nan) if each is None else each for each in (batch.times, batch.presence))
    seen = Seen.of(features, list(batch.groups), list(batch.sites), times, np.arange(len(labels)), presence)
    collection = Collection(
        sessions=(*earlier.sessions, seen),
        categories=np.r_[earlier.categories, categories],
        is_given=np.r_[earlier.is_given, categories >= 0],
        confidence=np.r_[earlier.confidence, np.where(presumed > 0, presumed, np.float32(1))],
        status=np.r_[earlier.status, np.where(presumed > 0, "confident", "labelled")],
    )
    return collection, new_labels


def _ids_of_labels(model: Model, new_labels: list[str]) -> dict[str, int]:
    new_ids = {label: model.issued + place for place, label in enumerate(new_labels)}
    return dict(zip(model.labels, model.ids, strict=True)) | new_ids


def _count(k: int | None, new_labels: int, seen: Observations, note: Note) -> int | None:
    """How many categories are to be found. A class that the batch brings a label for is one of its k."""
    if k is None or not (k or seen.classes):
        return None
    wanted = max(k - new_labels, 0)
    if wanted > len(seen.free):
        note(f"k is {k}, but once bursts and copies count as one, only {counted(len(seen.free), 'image')} could be new")
    return min(wanted, len(seen.free))


def _numbered(model: Model, gathered: Gathered, found: Conclusion, start: int) -> Numbering:
    """New labels get their ids first, in their order, and then the other new categories, from the largest."""
    sizes, given = np.bincount(found.categories), len(gathered.classes)
    fixed = np.r_[np.where(gathered.classes < model.issued, gathered.classes, -1), np.full(len(sizes) - given, -1)]
    order = np.r_[:given, given + np.argsort(-sizes[given:], kind="stable")].astype(int)
    is_earlier = gathered.numbers < start
    return number(fixed, order, gathered.sightings.previous[is_earlier], found.categories[is_earlier], model.issued)


def _with_categories(model: Model, numbering: Numbering, classes: np.ndarray, new_labels: list[str]) -> Model:
    label_of = dict.fromkeys(numbering.ids.tolist(), "") | dict(zip(model.ids, model.labels, strict=True))
    label_of |= zip(numbering.ids[: len(classes)][classes >= model.issued].tolist(), new_labels, strict=True)
    ids = sorted(label_of.keys() - set(numbering.joins[:, 0].tolist()))
    labels = tuple(label_of[category] for category in ids)
    return replace(model, ids=tuple(ids), labels=labels, issued=max(model.issued, ids[-1] + 1))


def _with_units(collection: Collection, gathered: Gathered, row_of_image: np.ndarray, start: int) -> Collection:
    *earlier, batch = collection.sessions
    is_own = gathered.numbers >= start
    units = np.empty_like(batch.units)
    units[gathered.numbers[is_own] - start] = renumbered(row_of_image[is_own])
    return replace(collection, sessions=(*earlier, batch.read()._replace(units=units)))


def _as_taught(
    collection: Collection, gathered: Gathered, categories: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of a session's burst in each category, as review takes them out; its category; and if that is given."""
    sightings, numbers = gathered.sightings, gathered.numbers
    units = np.where(numbers < 0, len(collection) + np.arange(len(numbers)), collection.units[numbers])
    _, firsts, groups = np.unique(units * (categories.max() + 1) + categories, return_index=True, return_inverse=True)
    if len(firsts) == len(groups):
        return sightings.features, categories, sightings.labels >= 0
    groups, firsts = renumbered(firsts)[groups], np.sort(firsts)
    return group_means(sightings.features, groups), categories[firsts], sightings.labels[firsts] >= 0


def _without_earlier(memory: Memory, model: Model, collection: Collection, gathered: Gathered) -> Gaussians:
    """The statistics without those of the gathered images that they hold."""
    assert model.gaussians is not None
    earlier = gathered.take(gathered.sightings.previous >= 0)
    if not len(earlier.numbers):
        return model.gaussians
    features, categories, _ = _as_taught(collection, earlier, np.searchsorted(model.ids, earlier.sightings.previous))
    return memory.remove(model.gaussians, features, categories)


def _sorted(
    collection: Collection, gathered: Gathered, found: Conclusion, numbering: Numbering, start: int
) -> tuple[Collection, Amendment]:
    """The collection as it is now concluded, and how that differs for the images before ``start``."""
    is_real, is_free = gathered.numbers >= 0, gathered.sightings.labels < 0
    categories, confidence, status = map(np.copy, (collection.categories, collection.confidence, collection.status))
    categories[gathered.numbers[is_real]] = numbering.ids[found.categories[is_real]]
    free = gathered.numbers[is_free]
    statuses = status_of(found.confidence[is_free], found.is_unfamiliar[is_free], CONFIDENT_FROM)
    is_changed = (categories != collection.categories)[free] | (statuses != status[free])
    is_changed |= np.abs(found.confidence[is_free] - confidence[free]) > _NOTABLE_CHANGE
    changed = free[is_changed]
    confidence[changed], status[changed] = found.confidence[is_free][is_changed], statuses[is_changed]

    rows = np.sort(changed[changed < start])
    amendment = Amendment(rows, categories[rows], confidence[rows], status[rows], numbering.joins)
    return replace(collection, categories=categories, confidence=confidence, status=status), amendment
