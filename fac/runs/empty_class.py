"""Which class is that of a fixed camera's empty frames. People call it all sorts of things, and rename it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fac.core.groups import item_groups
from fac.core.types import EMPTY, Item, is_empty_name
from fac.learner.model import Model
from fac.runs.history import History
from fac.store.spaces import Space

_FEWEST_BURSTS, _STILL_SHARE = 5, 0.7  # round numbers


def empty_category(space: Space, history: History, model: Model) -> int | None:
    """Its id, if the model has it."""
    label = history.assignments.said.label_now(first_empty_label(space))
    return dict(zip(model.labels, model.ids, strict=True)).get(next(filter(is_empty_name, model.labels), label))


def first_empty_label(space: Space) -> str:
    """The label that the empty frames had before any review."""
    items = space.session(0).items() if space.backgrounds else []
    named = sorted(filter(is_empty_name, {item.label for item in items}))
    return next(iter(named or _labels_without_animals(items)), EMPTY)


def _labels_without_animals(items: Sequence[Item]) -> list[str]:
    """Those in most of whose bursts no frame seems to show one, the commonest first."""
    liveliest: dict[str, dict[str, float]] = defaultdict(dict)
    for item, group in zip(items, item_groups(items), strict=True):
        if item.label and item.presence:
            of_bursts, burst = liveliest[item.label], group or item.hash
            of_bursts[burst] = max(of_bursts.get(burst, 0), float(item.presence))
    are_still = {label: np.array(list(of_bursts.values())) < 0.5 for label, of_bursts in liveliest.items()}
    found = [label for label, each in are_still.items() if len(each) >= _FEWEST_BURSTS and each.mean() > _STILL_SHARE]
    return sorted(found, key=lambda label: -len(are_still[label]))
