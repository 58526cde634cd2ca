"""Which category stands for each class that people have spoken of."""

import numpy as np

from fac.core.decisions import key_of_label
from fac.runs.reading import Reading
from fac.runs.said import FREE


class Homes:
    """Every category has a key, whether or not anybody has used it yet. A class without a category is given one."""

    def __init__(self, reading: Reading) -> None:
        self._said, placed = reading.said, reading.placed
        self.issued = placed.issued
        self.opened: list[int] = []
        self._roots: dict[str, str] = {}
        self.keys = _keys(reading)  # by category

        # A class that several categories stand for keeps the largest.
        sizes = np.bincount(placed.categories, minlength=placed.issued)
        self.ids: dict[str, int] = {}
        for category in sorted(self.keys, key=lambda category: -sizes[category]) if reading.claims else self.keys:
            self.ids.setdefault(self.keys[category], category)

        # An id is set aside even for a class that has since been emptied, or the later ones would shift.
        held = set(np.unique(self._said.held_in[self._said.levels > FREE]).tolist())
        placed_roots = {self.root(key) for key in self.ids}
        for key, spoken in self._said.classes.items():
            is_needed = spoken.position in held and self.root(key) not in placed_roots
            if key not in self.ids and spoken.has_images and (key not in placed.homes or is_needed):
                self._open(key, spoken.new_id)
        # Of a class's categories, its root's own comes first, unless that would only now be made in another's place.
        self._of_roots: dict[str, int] = {}
        for key, category in sorted(self.ids.items(), key=lambda each: self._rank(*each)):
            self._of_roots.setdefault(self.root(key), category)

    def _rank(self, key: str, category: int) -> tuple[bool, bool]:
        return category in self.opened and not self._said.classes[key].new_id, self.root(key) != key

    def root(self, key: str) -> str:
        if key not in self._roots:
            self._roots[key] = self._said.root(key)
        return self._roots[key]

    def find(self, key: str) -> int:
        """-1 where it has none."""
        return self._of_roots.get(self.root(key), -1)

    def of(self, key: str) -> int:
        root = self.root(key)
        if root not in self._of_roots:
            self._of_roots[root] = self._open(root, 0)
        return self._of_roots[root]

    def _open(self, key: str, wanted: int) -> int:
        category = self.ids[key] = max(wanted, self.issued)
        self.issued = category + 1
        self.keys[category] = key
        self.opened.append(category)
        return category


def _keys(reading: Reading) -> dict[int, str]:
    placed, classes = reading.placed, reading.said.classes
    learnt: dict[int, list[str]] = {}
    for key, category in placed.homes.items():
        if category >= 0:
            learnt.setdefault(category, []).append(key)
    keys = {}
    for category, label in placed.labels.items():
        own = f"{reading.step[:12]}-{category}"
        if category in learnt:  # then its label is a name from review, which may have been taken back
            keys[category] = next((key for key in learnt[category] if key in classes), learnt[category][0])
        elif label:
            keys[category] = key_of_label(label)
        elif own not in classes and category in reading.claims:
            keys[category] = reading.claims[category].key
        else:
            keys[category] = own
    return keys
