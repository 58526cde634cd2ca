"""All of a session that comes before its head, and so can be shared between heads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fac.compute.partitions import group_means
from fac.compute.vectors import distinct_rows
from fac.learner.checks import check_room, check_session
from fac.learner.classification import prepared
from fac.learner.model import Model
from fac.learner.stages.find_clusters import only, sample, sort_rows
from fac.learner.stages.propagate_labels import claim
from fac.methods.presets import Method
from fac.methods.protocols import Context, Learning, Task
from fac.methods.trainers.images import Images


@dataclass(frozen=True)
class Lesson:
    model: Model  # with the head of the session before
    # What the head learns from: rows, their categories, and which are labelled. None where no row was placed.
    material: tuple[np.ndarray, np.ndarray, np.ndarray] | None
    # For each image, in an order of their own:
    rows: np.ndarray
    categories: np.ndarray  # -1 where it is for the head to say
    labelled: np.ndarray
    in_company: np.ndarray  # whether it was placed as one of a burst or group
    units: np.ndarray  # equal for those of one burst or group
    order: np.ndarray  # where it stood in the session


def prepare_lesson(
    method: Method,
    model: Model,
    images: Images,
    labels: Sequence[str],
    groups: Sequence[str],
    *,
    k: int | None,
    novel_only: bool,
    context: Context,
) -> Lesson:
    """Group the bursts, sort them into categories, train what is trained, and update the statistics."""
    distinct, (count, width) = distinct_rows(images.features) if k else len(labels), images.features.shape
    check_session(method, context.session, classes=len(set(labels) - {""}), distinct=distinct, k=k)
    check_room(method, context.session, rows=count, width=width, categories=len(model.labels), k=k)
    # The rows are put in an order of their own, so that the one they came in matters only for ties.
    order = np.argsort(images.features.sum(1, dtype=np.float64), kind="stable")
    model, arrays = model.on(context.engine.backend), context.engine.backend
    images, every_label = images.under(model.backbone), np.array(labels)[order]
    every_view = prepared(method, model, images.views[:, order])
    bursts = method.grouper.group(every_view[0], [groups[row] for row in order], model.gaussians, context)
    unit_of, unit_labels = _units(bursts, every_label)
    are_single, labelled = np.array_equal(unit_of, np.arange(len(unit_of))), unit_labels != ""
    views = every_view if are_single else np.stack([group_means(rows, unit_of) for rows in every_view])

    category_of = {label: category for category, label in enumerate(model.labels) if label}
    categories = np.array([category_of.get(label, -1) for label in unit_labels.tolist()])
    is_open, context = categories < 0, replace(context, prototypes=model.trainer.get("prototypes"))
    split = sort_rows(
        method, model, views if is_open.all() else views[:, is_open], unit_labels[is_open], k, novel_only, context
    )
    names, categories[is_open] = claim(split.seen, split.categories, unit_labels[is_open], model.labels)
    model, material, every_row, rows = replace(model, splitter=split.state), None, every_view[0], views[0]

    if (placed := categories >= 0).any():
        firsts = np.unique(unit_of, return_index=True)[1][placed]
        guessed = (categories >= len(model.labels)) & (np.array(names)[categories] == "")
        if trains := isinstance(method.trainer, Learning):
            given = images.take(order[firsts]), categories[placed], guessed[placed]
            task = Task(*given, model.gaussians, method.clusterer)
            trained = method.trainer.train(model.trainer, task, context.within("train"))
            model = replace(model, trainer=trained.state, backbone=images.network.weights() if images.network else {})
            every_row = prepared(method, model, images.under(model.backbone, plain_only=True).features[order])
            rows, categories[placed] = group_means(every_row, unit_of), trained.categories

        taught, targets, trusted = only(rows, placed), categories[placed], labelled[placed]
        # The rows that waited for a category are gone, and their mean stands in for each.
        for cluster, (count, mean) in split.earlier.items():
            category = np.bincount(categories[is_open][split.categories == cluster]).argmax()
            taught, targets = np.vstack([taught, *[mean] * count]), np.r_[targets, [category] * count]
            trusted = np.r_[trusted, [False] * count]
        model = replace(
            model.with_labels(names), gaussians=method.memory.update(model.gaussians, taught, targets, arrays)
        )
        if context.session == 0 and labelled.any():
            seen = method.metric.projection(model.gaussians, taught)(taught) if trains else only(split.seen, placed)
            drawn, own = sample(len(seen), context.within("count"))
            model = replace(model, counter=method.counter.calibrate(seen[drawn], targets[drawn], own))
        material = taught, targets, trusted

    in_company = (np.bincount(unit_of) > 1) & ~labelled
    by_image = categories[unit_of], labelled[unit_of], in_company[unit_of]
    return Lesson(model, material, every_row, *by_image, unit_of, order)


def _units(bursts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What counts as one: the rows of a burst that have the same label. Each row's unit, and each unit's label."""
    names, numbers = np.unique(labels, return_inverse=True)
    keys, unit_of = np.unique(bursts * len(names) + numbers, return_inverse=True)
    return unit_of, names[keys % len(names)]
