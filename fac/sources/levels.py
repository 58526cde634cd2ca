"""What the levels of a folder stand for: as ``--layout`` says, or else as their names suggest."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from fac.core.errors import FacError, unknown
from fac.core.text import as_name
from fac.core.types import Item
from fac.sources.paths import WINDOWS_ROOT

_MEANINGS = ("site", "label", "group", "*")
_SPLIT = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)([ _-]?(set|data|images))?", re.IGNORECASE)
# A camera's own folders, and dates.
_NO_CLASS = re.compile(r"DCIM|[0-9]{3}[0-9A-Z_]{5}|(19|20)[0-9]{2}([-_.]?[0-9]{2}){0,2}")


def apply_layout(items: Sequence[Item], layout: str) -> list[Item]:
    """Give each item the site, label and group that its folders say, where it has none of its own."""
    meanings = layout.replace("\\", "/").strip("/").lower().split("/")
    for meaning in meanings:
        if meaning not in _MEANINGS:
            raise unknown("level of --layout", meaning, _MEANINGS)
    if meanings.count("label") > 1:
        raise FacError(f"--layout {layout} has two levels of labels; write * for one of them")

    # A photo that lies outside its manifest's folder has its full path as its id.
    if outside := [item.id for item in items if item.id.startswith("/") or WINDOWS_ROOT.match(item.id)]:
        raise FacError(
            f"--layout needs to know where its levels start in a full path such as {outside[0]}; "
            "give --root the folder that holds the first level"
        )

    described = []
    for item in items:
        folders = item.id.split("/")[:-1]
        levels = list(zip(meanings, folders, strict=False))
        site, label = ("/".join(name for meaning, name in levels if meaning == wanted) for wanted in ("site", "label"))
        # A group is named by its whole path, since each parent folder may number its groups from 1.
        depth = max((depth for depth, (meaning, _) in enumerate(levels, 1) if meaning == "group"), default=0)
        group = "/".join(folders[:depth])
        columns = {**item.columns, "site": as_name(site)} if site and not item.site else item.columns
        described.append(replace(item, label=item.label or label, group=item.group or group, columns=columns))
    return described


def find_classes(items: Sequence[Item], folder: Path) -> list[Item]:
    """Keep the top folders as the labels or, where those are ``train``, ``val`` and the like, take the next level."""
    inner: dict[str, set[str]] = defaultdict(set)
    for item in items:
        if item.label:
            inner[item.label].update(item.id.split("/")[1:-1][:1])
    splits = sorted(filter(_SPLIT.fullmatch, inner))
    if splits and len(splits) == len(inner):
        if not any(inner.values()):
            raise FacError(
                f"{folder} has the folders {_quote(splits)}, with no folders of classes in them; "
                "add those, pass --unlabelled, or pass --layout label if these are the classes"
            )
        return [replace(item, label="".join(item.id.split("/")[1:-1][:1])) for item in items]

    candidates = {top: {name for name in names if _may_be_a_class(name)} for top, names in inner.items()}
    shared = set.intersection(*candidates.values()) if len(inner) > 1 else set()
    nested_splits = [top for top in splits if candidates[top]]
    if len(shared) > 1 or (nested_splits and (len(splits) > 1 or candidates[nested_splits[0]] & inner.keys())):
        within = shared if len(shared) > 1 else candidates[nested_splits[0]]
        raise FacError(
            f"the classes in {folder} may be the top folders, such as {_quote(inner)}, or those within them, such as "
            f"{_quote(within)}; pass --layout label for the first, and --layout site/label or '*/label' for the second"
        )
    return list(items)


def _may_be_a_class(name: str) -> bool:
    return not (_SPLIT.fullmatch(name) or _NO_CLASS.fullmatch(name))


def _quote(names: Collection[str]) -> str:
    return " and ".join(map(repr, sorted(names)[:2]))
