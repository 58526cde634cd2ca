"""Finding the class of a fixed camera's empty frames. People give it all sorts of names, and rename it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fac.core.groups import item_groups
from fac.core.types import EMPTY, Item, is_empty_name
from fac.learner.model import Model
from fac.runs.concluded.history import History
from fac.store.spaces import Space

_FEWEST_BURSTS, _EMPTY_SHARE = 5, 0.7  # round numbers


def empty_category(space: Space, history: History, model: Model) -> int | None:
    """Return the id of the empty frames' category, if the model has one."""
    label = history.assignments.annotations.current_label(first_empty_label(space))
    return dict(zip(model.labels, model.ids, strict=True)).get(next(filter(is_empty_name, model.labels), label))


def first_empty_label(space: Space) -> str:
    """Return the label that the empty frames had before any review."""
    items = space.session(0).items() if space.backgrounds else []
    named = sorted(filter(is_empty_name, {item.label for item in items}))
    return next(iter(named or _labels_without_animals(items)), EMPTY)


def _labels_without_animals(items: Sequence[Item]) -> list[str]:
    """List the labels in most of whose bursts no frame seems to show an animal, the commonest first."""
    highest: dict[str, dict[str, float]] = defaultdict(dict)
    for item, group in zip(items, item_groups(items), strict=True):
        if item.label and item.p_animal is not None:
            of_bursts, burst = highest[item.label], group or item.hash
            of_bursts[burst] = max(of_bursts.get(burst, 0), item.p_animal)
    are_empty = {label: np.array(list(of_bursts.values())) < 0.5 for label, of_bursts in highest.items()}
    found = [label for label, each in are_empty.items() if len(each) >= _FEWEST_BURSTS and each.mean() > _EMPTY_SHARE]
    return sorted(found, key=lambda label: -len(are_empty[label]))
