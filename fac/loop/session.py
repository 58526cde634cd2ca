"""Learning one session: group its bursts, sort them into categories, and update the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Assignment
from fac.loop.judging import judge
from fac.loop.model import Model
from fac.methods.claims import claim, homes
from fac.methods.geometry import group_means, renumbered
from fac.methods.presets import Method
from fac.methods.protocols import Context, Split
from fac.methods.view import Known


def check_session(method: Method, session: int, *, classes: int, distinct: int, k: int | None) -> None:
    """Refuse a session that cannot be run, given how many labelled classes and distinct rows it has."""
    if session == 0 and (classes == 1 or (classes == 0 and method.counter.needs_labels)):
        raise FacError(
            f"session 0 has {counted(classes, 'labelled class')}; give it labels for 2 classes or more"
            + ", or use the default method, which needs none" * (classes == 0)
        )
    if k is not None and k < 0:
        raise FacError(f"k cannot be {k}; give the number of new classes in session {session}")
    if k is not None and k > distinct:
        raise FacError(
            f"k is {k}, but session {session} has only {counted(distinct, 'distinct image')}; "
            "lower --k, or leave it out to estimate it"
        )


def run_session(
    method: Method,
    model: Model,
    features: np.ndarray,
    labels: Sequence[str],
    groups: Sequence[str],
    *,
    k: int | None,
    novel_only: bool,
    context: Context,
) -> tuple[Model, Assignment]:
    """Learn (n, d) features whose n labels and groups are empty where unknown, and which hold k new classes."""
    check_session(method, context.session, classes=len(set(labels) - {""}), distinct=len(features), k=k)
    # The rows are put in an order of their own, so that the one they came in matters only for ties.
    order = np.argsort(features.sum(1, dtype=np.float64), kind="stable")
    every_row, every_label = method.memory.prepare(features[order]), np.array(labels)[order]
    bursts = method.grouper.group(every_row, [groups[row] for row in order], model.gaussians, context)
    unit_of, unit_labels = _units(bursts, every_label)
    rows, labelled = group_means(every_row, unit_of), unit_labels != ""

    category_of = {label: category for category, label in enumerate(model.labels) if label}
    categories = np.array([category_of.get(label, -1) for label in unit_labels.tolist()])
    is_open = categories < 0
    split = _sort(method, model, rows[is_open], unit_labels[is_open], k, novel_only, context)
    names, categories[is_open] = claim(split.seen, split.categories, unit_labels[is_open], model.labels)

    if (placed := categories >= 0).any():
        taught, targets, trusted = rows[placed], categories[placed], labelled[placed]
        counter = model.counter
        if context.session == 0 and labelled.any():
            counter = method.counter.calibrate(split.seen[placed], targets, method.clusterer, context.within("count"))
        # The rows that waited for a category are gone, and their mean stands in for each.
        for cluster, (count, mean) in split.earlier.items():
            category = np.bincount(categories[is_open][split.categories == cluster]).argmax()
            taught, targets = np.vstack([taught, *[mean] * count]), np.r_[targets, [category] * count]
            trusted = np.r_[trusted, [False] * count]
        gaussians = method.memory.update(model.gaussians, taught, targets)
        head = method.head.fit(model.head, gaussians, taught, targets, trusted, context.within("head"))
        model = Model(tuple(names), gaussians, model.splitter, counter, head)
    model = replace(model, splitter=split.state)

    in_company = (np.bincount(unit_of) > 1) & ~labelled
    judged = judge(method, model, every_row, categories[unit_of], in_company[unit_of])
    confidence = np.where(labelled[unit_of], np.float32(1), judged.confidence)
    status, back = np.where(labelled[unit_of], "labelled", judged.status), np.argsort(order)
    return model, Assignment(judged.categories[back], confidence[back], status[back])


def _units(bursts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What counts as one: the rows of a burst that have the same label. Each row's unit, and each unit's label."""
    names, numbers = np.unique(labels, return_inverse=True)
    keys, unit_of = np.unique(bursts * len(names) + numbers, return_inverse=True)
    return unit_of, names[keys % len(names)]


@dataclass(frozen=True)
class _Sorted(Split):
    seen: np.ndarray  # the rows in the metric's view


def _sort(
    method: Method,
    model: Model,
    rows: np.ndarray,
    labels: np.ndarray,
    k: int | None,
    novel_only: bool,
    context: Context,
) -> _Sorted:
    """Sort rows into known categories and new clusters, without regard to what their labels are."""

    def propose(seen: np.ndarray, count: int | None) -> np.ndarray:
        count = count or method.counter.count(model.counter, seen, method.clusterer, context.within("count"))
        return method.clusterer.cluster(seen, count, context.within("cluster"))

    nowhere, labelled, gaussians = np.full(len(rows), -1), labels != "", model.gaussians
    if not len(rows):
        return _Sorted(nowhere, model.splitter, {}, rows)
    if gaussians is None and labelled.any():
        gaussians = method.memory.update(None, rows[labelled], renumbered(labels[labelled]))
    view = method.metric.view(gaussians, rows)
    seen = view(rows)
    if labelled.all():
        found = nowhere if model.gaussians is None or novel_only else homes(seen, Known.of(model.gaussians, view))
        return _Sorted(found, model.splitter, {}, seen)
    if (context.session == 0 and method.counter.needs_labels) or (k == 0 and novel_only and gaussians is not None):
        return _Sorted(nowhere, model.splitter, {}, seen)
    if model.gaussians is None or novel_only:
        return _Sorted(len(model.labels) + propose(seen, k or None), model.splitter, {}, seen)
    split = method.splitter.split(model.splitter, rows, model.gaussians, view, propose, k)
    # The splitter leaves a lone row in its likeliest category, however poor the fit.
    claiming, found = labelled & (split.categories < len(model.labels)), split.categories.copy()
    found[claiming] = homes(seen[claiming], Known.of(model.gaussians, view))
    return _Sorted(found, split.state, split.earlier, seen)
