"""``--layout``: what each level of folders stands for."""

from dataclasses import dataclass, replace
from typing import Self

from fac.core.errors import FacError, unknown
from fac.core.text import as_name
from fac.core.types import Item

_MEANINGS = ("site", "label", "group", "*")


@dataclass(frozen=True)
class Levels:
    meanings: tuple[str, ...]

    @classmethod
    def parse(cls, layout: str) -> Self:
        meanings = tuple(layout.replace("\\", "/").strip("/").lower().split("/"))
        for meaning in meanings:
            if meaning not in _MEANINGS:
                raise unknown("level of --layout", meaning, _MEANINGS)
        if meanings.count("label") > 1:
            raise FacError(f"--layout {layout} has two levels of labels; write * for one of them")
        return cls(meanings)

    def applied(self, item: Item) -> Item:
        """With what its folders say, where it has nothing else. Several levels of sites are joined by ``/``."""
        folders = item.id.split("/")[:-1]
        levels = list(zip(self.meanings, folders, strict=False))
        site, label = ("/".join(name for meaning, name in levels if meaning == wanted) for wanted in ("site", "label"))
        # Each parent folder may number its groups from 1.
        depth = max((depth for depth, (meaning, _) in enumerate(levels, 1) if meaning == "group"), default=0)
        columns = {**item.columns, "site": as_name(site)} if site and not item.site else item.columns
        return replace(item, label=item.label or label, group=item.group or "/".join(folders[:depth]), columns=columns)
