"""Which level of a labelled folder has the classes, where no ``--layout`` says."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from fac.core.errors import FacError
from fac.core.types import Item

_SPLIT = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)([ _-]?(set|data|images))?", re.IGNORECASE)
# A camera's own folders, and dates.
_NO_CLASS = re.compile(r"DCIM|[0-9]{3}[0-9A-Z_]{5}|(19|20)[0-9]{2}([-_.]?[0-9]{2}){0,2}")


def with_classes(items: Sequence[Item], folder: Path) -> list[Item]:
    """The items are labelled by their top folders. Where those are ``train``, ``val`` and the like, by the next."""
    inner: dict[str, set[str]] = defaultdict(set)
    for item in items:
        if item.label:
            inner[item.label].update(item.id.split("/")[1:-1][:1])
    splits = sorted(filter(_SPLIT.fullmatch, inner))
    if splits and len(splits) == len(inner):
        if not any(inner.values()):
            raise FacError(
                f"{folder} has the folders {_some(splits)}, with no folders of classes in them; "
                "add those, pass --unlabelled, or pass --layout label if these are the classes"
            )
        return [replace(item, label="".join(item.id.split("/")[1:-1][:1])) for item in items]

    candidates = {top: {name for name in names if _may_be_a_class(name)} for top, names in inner.items()}
    shared = set.intersection(*candidates.values()) if len(inner) > 1 else set()
    nested_splits = [top for top in splits if candidates[top]]
    if len(shared) > 1 or (nested_splits and (len(splits) > 1 or candidates[nested_splits[0]] & inner.keys())):
        within = shared if len(shared) > 1 else candidates[nested_splits[0]]
        raise FacError(
            f"the classes in {folder} may be the top folders, such as {_some(inner)}, or those within them, such as "
            f"{_some(within)}; pass --layout label for the first, and --layout site/label or '*/label' for the second"
        )
    return list(items)


def _may_be_a_class(name: str) -> bool:
    return not (_SPLIT.fullmatch(name) or _NO_CLASS.fullmatch(name))


def _some(names: Collection[str]) -> str:
    return " and ".join(map(repr, sorted(names)[:2]))
