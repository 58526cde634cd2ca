"""Combining a run's own assignments with the annotations. Where the two differ, the person is right."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from fac.core.decisions import key_of_label
from fac.core.types import StoredCorrections
from fac.runs.concluded.applied_log import AppliedLog
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.own_assignments import OwnAssignments, map_ids, most_common
from fac.runs.decided.annotations import BY_IMAGE, FREE, OVER_LABEL, Annotations

_DISPUTED_CONFIDENCE = 0.5


def reconcile(applied: AppliedLog) -> Assignments:
    """Give each image its final category and status, with the ids of the run's results."""
    own, annotations, classes = applied.own, applied.annotations, _ClassCategories(applied)
    result = Assignments(own, annotations)

    # Each category goes to its class as a whole. Then each annotated or labelled image goes to its own class.
    targets = {category: classes.find_or_open(classes.keys[category]) for category in own.labels}
    as_wholes = map_ids(own.categories, targets)
    result.categories = as_wholes.copy()
    keys, annotated = list(annotations.classes), np.flatnonzero(annotations.levels > FREE)
    result.categories[annotated] = classes.categories_of(annotations.class_of[annotated], keys)
    labelled, label_keys, positions = _find_labelled(own, annotations)
    label_holds = annotations.levels[labelled] < OVER_LABEL
    result.categories[labelled[label_holds]] = classes.categories_of(positions[label_holds], label_keys)

    # An image whose label a person has only confirmed keeps the status "labelled".
    is_judged = annotations.levels == BY_IMAGE
    of_labels = np.array([classes.find(key) for key in label_keys], np.int64)[positions]
    is_with_label = result.categories[labelled] == of_labels
    is_judged[labelled[is_with_label]] = False
    _set_statuses(result, applied, is_judged, labelled[~is_with_label])
    _set_categories(result, own, classes, targets)
    _set_marks(result, applied, classes)

    successors = {category: result.successor(category) for category in own.labels}
    result.predicted = map_ids(own.categories, successors)
    moved = np.flatnonzero(annotations.subcluster_class >= 0)
    category_of_class = np.array([classes.find(key) for key in keys], np.int64)
    result.predicted[moved] = category_of_class[annotations.subcluster_class[moved]]
    _set_pseudo_labels(result, map_ids(own.pseudo_labels, successors), is_judged | (result.categories != as_wholes))
    return result


def list_corrections(assignments: Assignments, own: OwnAssignments) -> StoredCorrections:
    """List what review has changed. The next session's result stores it, since the log may change afterwards."""
    rows = np.flatnonzero((assignments.categories != own.categories) | (assignments.pseudo_labels != own.pseudo_labels))
    merges = [(category, assignments.successor(category)) for category in assignments.merges.keys() - own.merges.keys()]
    classes = assignments.annotations.classes
    keys = [
        key
        for key in classes
        if key in assignments.class_categories or key in own.class_categories or classes[key].has_images
    ]
    keys.sort(key=lambda key: bool(classes[key].merged_into))
    return StoredCorrections(
        rows=rows,
        categories=assignments.categories[rows],
        pseudo_labels=assignments.pseudo_labels[rows],
        discarded=np.flatnonzero(assignments.is_discarded),
        opened=np.array(sorted(assignments.first_sessions.keys() - own.first_sessions.keys()), np.int64),
        merges=np.array(sorted(merges), np.int64).reshape(-1, 2),
        keys=np.array(keys, str),
        class_categories=np.array([assignments.class_categories.get(key, -1) for key in keys], np.int64),
    )


class _ClassCategories:
    """The category that stands for each class. A class that has images but no category is given a new one."""

    def __init__(self, applied: AppliedLog) -> None:
        own, annotations = applied.own, applied.annotations
        self.root = cache(annotations.root)
        self.issued = own.issued
        self.opened: list[int] = []  # the new categories
        self.keys = _keys_of_categories(applied)

        # A class that several categories stand for keeps the largest.
        sizes = np.bincount(own.categories, minlength=own.issued)
        ids: dict[str, int] = {}
        for category in sorted(self.keys, key=lambda category: -sizes[category]) if applied.matches else self.keys:
            ids.setdefault(self.keys[category], category)

        # An id is set aside even for a class that has since been emptied, or the later ones would shift.
        in_use = set(np.unique(annotations.class_of[annotations.levels > FREE]).tolist())
        with_category = {self.root(key) for key in ids}
        for key, each in annotations.classes.items():
            is_needed = each.position in in_use and self.root(key) not in with_category
            if key not in ids and each.has_images and (key not in own.class_categories or is_needed):
                ids[key] = self._open(key, each.new_id)

        # Of merged classes' categories, the root's comes first, unless it has only just been opened.
        def rank(key: str) -> tuple[bool, bool]:
            return ids[key] in self.opened and not annotations.classes[key].new_id, self.root(key) != key

        self._of_roots: dict[str, int] = {}
        for key in sorted(ids, key=rank):
            self._of_roots.setdefault(self.root(key), ids[key])

    def find(self, key: str) -> int:
        """Return the class's category, or -1."""
        return self._of_roots.get(self.root(key), -1)

    def find_or_open(self, key: str) -> int:
        root = self.root(key)
        if root not in self._of_roots:
            self._of_roots[root] = self._open(root, 0)
        return self._of_roots[root]

    def categories_of(self, positions: np.ndarray, keys: Sequence[str]) -> np.ndarray:
        """Find or open the category of each of these positions among the ``keys``."""
        used = np.flatnonzero(np.bincount(positions, minlength=len(keys))).tolist()
        return map_ids(positions, {position: self.find_or_open(keys[position]) for position in used})

    def _open(self, key: str, wanted: int) -> int:
        category = max(wanted, self.issued)
        self.issued = category + 1
        self.keys[category] = key
        self.opened.append(category)
        return category


def _keys_of_categories(applied: AppliedLog) -> dict[int, str]:
    """Give every category the key of a class, whether or not a decision has used it yet."""
    own, classes = applied.own, applied.annotations.classes
    learnt: dict[int, list[str]] = {}
    for key, category in own.class_categories.items():
        if category >= 0:
            learnt.setdefault(category, []).append(key)
    keys = {}
    for category, label in own.labels.items():
        default = f"{applied.step[:12]}-{category}"
        if category in learnt:  # then its label is a name from review, which may have been undone
            keys[category] = next((key for key in learnt[category] if key in classes), learnt[category][0])
        elif label:
            keys[category] = key_of_label(label)
        elif default not in classes and category in applied.matches:
            keys[category] = applied.matches[category].key
        else:
            keys[category] = default
    return keys


def _find_labelled(own: OwnAssignments, annotations: Annotations) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Return the labelled rows, the keys of their classes, and each row's position among those."""
    rows, keys = np.flatnonzero(own.given >= 0), list(map(key_of_label, own.given_labels))
    positions = own.given[rows]
    for position, label in enumerate(own.given_labels):
        labelled = annotations.classes.get(keys[position])
        if labelled and labelled.sizes_when_renamed and (namesake := annotations.find_by_name(label)):
            # The name has passed to another class, which is the one that labels have meant since.
            positions[(positions == position) & ~own.were_there(labelled.sizes_when_renamed)[rows]] = len(keys)
            keys.append(namesake)
    return rows, keys, positions


def _set_statuses(result: Assignments, applied: AppliedLog, is_judged: np.ndarray, relabelled: np.ndarray) -> None:
    """``relabelled`` are the labelled rows that are no longer in their label's class."""
    disputed = result.rows_of(image for dispute in applied.disputes for image in dispute.images)
    disputed = disputed[result.given[disputed] < 0]
    result.status, result.confidence = result.status.copy(), result.confidence.copy()
    result.status[relabelled], result.status[disputed] = "confident", "doubtful"
    result.confidence[disputed] = result.confidence[disputed].clip(max=_DISPUTED_CONFIDENCE)
    result.status[is_judged], result.confidence[is_judged] = "reviewed", 1
    result.status[applied.annotations.is_discarded] = "junk"
    result.is_judged = is_judged | applied.annotations.is_discarded


def _set_categories(
    result: Assignments, own: OwnAssignments, classes: _ClassCategories, targets: dict[int, int]
) -> None:
    """List the categories that have images. One that has been emptied is merged into that which most went to."""
    result.issued = classes.issued
    sizes, before = (np.bincount(each.categories, minlength=classes.issued) for each in (result, own))
    result.first_sessions = own.first_sessions | dict.fromkeys(classes.opened, own.newest)
    result.merges, result.labels = dict(own.merges), {}
    for category, key in classes.keys.items():
        target = classes.find_or_open(key)
        if sizes[category] or (targets.get(category) == category and not before[category]):
            result.labels[category], result.keys[category] = result.annotations.name(key), classes.root(key)
        elif sizes[target] or (category in targets and not before[category]):
            result.merges[category] = target
            result.first_sessions[target] = min(result.first_sessions[target], result.first_sessions[category])
        elif before[category]:
            result.merges[category] = most_common(result.categories[own.categories == category])
    for category in result.labels.keys() & set(classes.opened):
        result.parents[category] = most_common(own.categories[result.categories == category])


def _set_marks(result: Assignments, applied: AppliedLog, classes: _ClassCategories) -> None:
    """Pass what is annotated of each class on to its category."""
    annotations = applied.annotations
    result.class_categories = {
        key: category for key in annotations.classes if (category := classes.find(key)) in result.labels
    }
    annotated = {
        category: annotations.classes[key] for category, key in result.keys.items() if key in annotations.classes
    }
    result.junk = {category for category in annotated if annotations.is_junk(result.keys[category])}
    result.confirmed = {category for category, each in annotated.items() if each.is_confirmed}
    pairs = (frozenset(result.class_categories.get(key, -1) for key in pair) for pair in annotations.distinct)
    result.distinct = {pair for pair in pairs if len(pair) == 2 and -1 not in pair}
    result.disputes = [
        dispute
        for dispute in applied.disputes
        if (
            len(result.rows_of(dispute.images))
            if dispute.images
            else result.class_categories.keys() >= set(dispute.keys)
        )
    ]
    result.former_names = {
        name: result.class_categories[key]
        for name, key in annotations.former_names.items()
        if key in result.class_categories
    }


def _set_pseudo_labels(result: Assignments, pseudo_labels: np.ndarray, is_moved: np.ndarray) -> None:
    """Junk is not learnt from. But every category must have statistics, and one of nothing but junk is junk itself."""
    is_junk = result.annotations.is_discarded
    is_moved[result.left_out] = True
    pseudo_labels[is_moved] = result.categories[is_moved]
    pseudo_labels[is_junk] = -1
    counts = np.bincount(pseudo_labels + 1, minlength=result.issued + 1)[1:]
    for category in (category for category in result.labels if not counts[category]):
        rows = result.members(category)
        if len(rows) and is_junk[rows].all():
            result.junk.add(category)
        pseudo_labels[rows if is_junk[rows].all() else rows[~is_junk[rows]]] = category
    result.pseudo_labels = pseudo_labels
