"""Which rows a group's name binds together. Cameras and their software number bursts from 1, each by itself."""

from collections.abc import Hashable, Sequence

from fac.core.text import MISSING
from fac.core.types import Item


def groups_within(names: Sequence[str], scopes: Sequence[Hashable]) -> list[str]:
    """Make a name that recurs in another scope distinct there. R's ``NA`` and its like are no name.

    Parting one group in two costs little, and taking two species for one image a great deal.
    """
    numbers: dict[str, dict[Hashable, int]] = {}
    distinct = []
    for name, scope in zip(names, scopes, strict=True):
        if not name or name in MISSING:
            distinct.append("")
            continue
        seen = numbers.setdefault(name, {})
        number = seen.setdefault(scope, len(seen))
        distinct.append(f"{name}\n{number}" if number else name)
    return distinct


def first_rows(names: Sequence[str]) -> list[int]:
    """Return, for each row, the first row with its group's name, or the row itself if it has none."""
    first_of: dict[str, int] = {}
    return [first_of.setdefault(name, row) if name else row for row, name in enumerate(names)]


def item_groups(items: Sequence[Item]) -> list[str]:
    """Return the items' groups. A group holds within one source file and one site."""
    return groups_within([item.group for item in items], [(item.source, item.site) for item in items])
