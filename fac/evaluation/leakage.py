"""Refuses to score a backbone on what it was adapted on: classes that count as new, and test images."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from fac.core.errors import FacError
from fac.core.text import abridge, counted, fold_name
from fac.core.types import Item
from fac.store.spaces import Space

# Public data sets have a few photos in both halves. So few can move a figure by one point at most.
_TOLERATED_SHARE = 0.01
_ADAPT_ANEW = "run fac reembed to adapt it on the present session 0, or extract into another --space"
_folded = cache(fold_name)


def check_leakage(space: Space, sessions: Sequence[Sequence[Item]], test: Sequence[Item]) -> list[str]:
    """Return notes on what is too little to refuse, or cannot be checked. Session 0's classes are the old ones."""
    adapted_on = space.adapted_on()
    if adapted_on is None:
        return [
            f"the space {space.name!r} was adapted on other labels than session 0's, by a release that did not record "
            f"which; if some of them count as new here, the figures are too high, so {_ADAPT_ANEW}"
        ]
    if not adapted_on:
        return []

    # A class is followed by most of its images, so that neither a new name nor a corrected label misleads.
    class_of = {item.hash: name for items in [*sessions, test] for item in items if (name := _class_of(item))}
    learnt: set[str] = set()
    learnt_images: set[str] = set()
    for label, hashes in adapted_on.items():
        votes = Counter(class_of.get(content, _folded(label)) for content in hashes)
        name = votes.most_common(1)[0][0] if votes else _folded(label)
        learnt.add(name)
        learnt_images.update(content for content in hashes if class_of.get(content) == name)

    learnt_yet_new = learnt - set(map(_class_of, sessions[0]))
    leaked = {item.truth or item.label for items in sessions for item in items if _class_of(item) in learnt_yet_new}
    if leaked:
        some = abridge(list(map(repr, sorted(leaked))))
        raise FacError(
            f"the backbone of the space {space.name!r} was adapted on {counted(len(leaked), 'class')} that would be "
            f"scored as new ({some}), so the figures would be too high; {_ADAPT_ANEW}"
        )

    seen = [item for item in test if item.hash in learnt_images]
    if not seen:
        return []
    fault = (
        f"the backbone of the space {space.name!r} was adapted on {len(seen):,} of the "
        f"{counted(len(test), 'image')} to be scored, such as {seen[0].id}"
    )
    if len(seen) <= _TOLERATED_SHARE * len(test):
        return [fault]
    raise FacError(f"{fault}; score other images, or see that session 0 lacks these and {_ADAPT_ANEW}")


def _class_of(item: Item) -> str:
    return _folded(item.truth or item.label)
