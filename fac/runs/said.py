"""What people have said, summed up: the classes that they speak of, and which images are of each.

Nothing here knows of a run's categories. So it is the same whatever the method, the seed or the backbone.
"""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self, assert_never

import numpy as np

from fac.core.decisions import CategoryReference, Decision, key_of_label, label_of_key
from fac.core.text import folded

# How firmly an image is held in a class. A label comes between the last two.
FREE = 0
FOLLOWS = 1  # it looks like one that was judged. That holds until the next session has been learnt.
VOUCHED = 2  # it was in the category when a person spoke of that as a whole
JUDGED = 3  # a person spoke of this very image

JUNK = "junk"  # in the place of a class's key


@dataclass
class SpokenClass:
    position: int  # in the order of first mention
    name: str = ""
    joined: str = ""  # the key of the class that it has become part of
    is_junk: bool = False
    is_kept: bool = False  # said to be right as it is
    has_images: bool = False  # whether any of these was ever put in it
    new_id: int = 0  # the id that it had when it was split off
    sizes_when_renamed: tuple[int, ...] = ()  # of the sessions, for a labelled class


class Verdict(NamedTuple):
    """A part of a decision that another person's could contradict."""

    images: tuple[str, ...]
    level: int
    key: str  # of the class, or `JUNK`, or empty where it only takes back what was said of them


class Said:
    """Of N images, which ``rows_of`` finds by their hashes."""

    def __init__(self, count: int, rows_of: Callable[[Iterable[str]], np.ndarray]) -> None:
        self._rows_of = rows_of
        self.classes: dict[str, SpokenClass] = {}  # by key
        self.distinct: list[tuple[str, str]] = []
        self.former: dict[str, str] = {}  # the key of the class that had each name which was replaced
        self._groups: dict[str, list[str]] | None = None
        self.held_in = np.full(count, -1, np.int32)  # a class's position
        self.levels = np.zeros(count, np.int8)
        self.is_discarded = np.zeros(count, bool)
        self.moved_with = np.full(count, -1, np.int32)  # the class to which its subcluster was sent

    def copy(self) -> Self:
        twin = copy(self)
        vars(twin).update({name: copy(value) for name, value in vars(self).items()})
        twin.classes = {key: copy(spoken) for key, spoken in self.classes.items()}
        return twin

    def root(self, key: str) -> str:
        """The class that stands for this one: the first to have its name, of those that have been merged into none."""
        if key not in self.classes:  # as is a label that nobody has spoken of
            return self.called(label_of_key(key)) or key
        key = self._merged_into(key)
        return self._namesakes()[key][0] if self.classes[key].name else key

    def namesakes(self, key: str) -> list[str]:
        """The classes that are one with this root for as long as they have its name, and itself."""
        return self._namesakes().get(key, [key])

    def shared_names(self) -> set[str]:
        return {self.classes[group[0]].name for group in self._namesakes().values() if len(group) > 1}

    def name(self, key: str) -> str:
        root = self.root(key)
        return self.classes[root].name if root in self.classes else label_of_key(root)

    def called(self, name: str) -> str:
        """The root of the class with just that name, or empty."""
        return next((group[0] for key, group in self._namesakes().items() if self.classes[key].name == name), "")

    def label_now(self, label: str) -> str:
        """For a new image. A class that was renamed goes on taking its old label, unless another now has that name."""
        return label if self.called(label) or not label else self.name(key_of_label(label)) or label

    def apply(self, decision: Decision, sizes: tuple[int, ...], *, is_learnt: bool) -> list[Verdict]:
        """``sizes`` are the sessions' at the time. Once it ``is_learnt``, its followers are for the model to place."""
        subject, target = decision.category, decision.target
        level = FOLLOWS if decision.is_inferred else VOUCHED
        match decision.action:
            case "name" | "merge" | "distinct" | "junk" | "keep":
                verdicts = [self._speak_of(each, level, is_learnt=is_learnt) for each in decision.references]
                self._about_classes(decision, sizes)
                return verdicts if level == VOUCHED else []
            case "move" | "follow":
                assert target is not None
                return self._send(decision, self._destination(target), is_learnt=is_learnt)
            case "split":
                return self._split(decision, sizes, is_learnt=is_learnt)
            case "discard":
                self.is_discarded[self._rows_of(decision.images)] = True
                return [Verdict(decision.images, JUDGED, JUNK)]
            case "restore":
                self.is_discarded[self._rows_of(decision.images)] = False
                if subject:
                    self.classes[self._merged_into(self._known(subject))].is_junk = False
                return [Verdict(decision.images, JUDGED, "")]
            case "carry":
                assert subject is not None
                if subject.key in self.classes:  # or else what was said of it has been undone
                    level = VOUCHED if self.name(subject.key) or self.is_junk(subject.key) else FOLLOWS
                    self._speak_of(subject, level, is_learnt=is_learnt)
                return []
            case _:
                assert_never(decision.action)

    def mention(self, decision: Decision) -> None:
        """For a decision that is in dispute. Its classes are there to be asked about, and nothing is said of them."""
        for reference in decision.references:
            self._speak_of(reference, FOLLOWS, is_learnt=False)

    def release(self, images: Iterable[str]) -> None:
        rows = self._rows_of(images)
        self.levels[rows], self.is_discarded[rows] = FREE, False

    def is_junk(self, key: str) -> bool:
        return key in self.classes and all(self.classes[each].is_junk for each in self.namesakes(self.root(key)))

    def relabel(self, key: str, label: str) -> None:
        """The images that had this key's label have another now, so what is said of the one is said of the other."""
        spoken = self.classes[self._class(key)]
        if spoken.name == label_of_key(key):
            spoken.name, self._groups = label, None
        self._join(self._merged_into(self._class(key_of_label(label))), self._merged_into(key), ())

    def _about_classes(self, decision: Decision, sizes: tuple[int, ...]) -> None:
        key, *others = (self._merged_into(reference.key) for reference in decision.references)
        if decision.action == "name":
            self._rename(key, decision.name, sizes)
        elif decision.action == "merge":
            self._join(key, others[0], sizes)
            if not self.name(key):
                self._rename(others[0], decision.references[1].label or decision.references[0].label, sizes)
        elif decision.action == "distinct":
            self.distinct.append((key, others[0]))
        else:
            self.classes[key].is_junk = decision.action == "junk"
            self.classes[key].is_kept |= decision.action == "keep"

    def _split(self, decision: Decision, sizes: tuple[int, ...], *, is_learnt: bool) -> list[Verdict]:
        part, rest = decision.target, decision.category
        assert part is not None
        if rest:
            self.distinct.append((self._known(rest), part.key))
        self.classes[self._known(part)].new_id = decision.new_id
        if decision.name:
            self._rename(self._merged_into(part.key), decision.name, sizes)
        verdicts = self._send(decision, part.key, is_learnt=is_learnt)
        return [*verdicts, self._speak_of(part, VOUCHED, is_learnt=is_learnt)]

    def _send(self, decision: Decision, key: str, *, is_learnt: bool) -> list[Verdict]:
        followers, rows = self._rows_of(decision.followers), self._rows_of(decision.images)
        followers = followers[(self.levels[followers] < JUDGED) & ~self.is_discarded[followers]]
        self._hold(followers, key, FREE if is_learnt else FOLLOWS)
        self._hold(rows, key, JUDGED)
        self.is_discarded[rows] = False
        if len(followers) and decision.action != "follow" and not is_learnt:
            self.moved_with[np.r_[rows, followers]] = self.classes[key].position
        return [Verdict(decision.followers, VOUCHED, ""), Verdict(decision.images, JUDGED, key)]

    def _speak_of(self, reference: CategoryReference, level: int, *, is_learnt: bool) -> Verdict:
        """As a whole. That never outweighs what was said of a single image."""
        key = self._known(reference)
        if level == VOUCHED or not is_learnt:
            rows = self._rows_of(reference.members)
            self._hold(rows[self.levels[rows] <= (VOUCHED if level == VOUCHED else FREE)], key, level)
        return Verdict(reference.members, level, key)

    def _hold(self, rows: np.ndarray, key: str, level: int) -> None:
        self.held_in[rows], self.levels[rows] = self.classes[key].position, level
        self.classes[key].has_images |= bool(len(rows))

    def _destination(self, target: CategoryReference) -> str:
        """If the naming of the target has been undone, the images are still of that name, and no others are."""
        if not target.label or self.name(target.key):
            return self._known(target)
        key = self._class(f"{target.key}/{target.label}")
        if not self.name(key):
            self._rename(self._merged_into(key), target.label, ())
        return key

    def _known(self, reference: CategoryReference) -> str:
        """Classes that a person has seen as one, and spoken of, stay one whatever they are called next."""
        key = self._class(reference.key)
        for alias in (each for each in reference.aliases if each in self.classes or label_of_key(each)):
            if self.root(self._class(alias)) == self.root(key):
                self._join(self._merged_into(alias), self._merged_into(key), ())
        return key

    def _class(self, key: str) -> str:
        if key not in self.classes:
            self.classes[key] = SpokenClass(len(self.classes), label_of_key(key))
            self._groups = None
        return key

    def _merged_into(self, key: str) -> str:
        while joined := self.classes[key].joined:
            key = joined
        return key

    def _namesakes(self) -> dict[str, list[str]]:
        """For each class that has a name. Case does not matter, except between labels."""
        if self._groups is None:
            names = {key: each.name for key, each in self.classes.items() if each.name and not each.joined}
            labels = {name for key, name in names.items() if name == label_of_key(key)}
            by_name: dict[tuple[bool, str], list[str]] = {}
            self._groups = {}
            for key, name in names.items():
                self._groups[key] = by_name.setdefault((True, name) if name in labels else (False, folded(name)), [])
                self._groups[key].append(key)
        return self._groups

    def _rename(self, key: str, name: str, sizes: tuple[int, ...]) -> None:
        if name != self.classes[key].name:
            self._give_up_name(key, sizes)
            self.classes[key].name = name

    def _join(self, key: str, target: str, sizes: tuple[int, ...]) -> None:
        if key != target:
            self._give_up_name(key, sizes)
            self.classes[target].name = self.classes[target].name or self.classes[key].name
            self.classes[key].joined = target

    def _give_up_name(self, key: str, sizes: tuple[int, ...]) -> None:
        self._groups = None
        if name := self.classes[key].name:
            self.former[name] = key
            if labelled := self.classes.get(key_of_label(name)):
                labelled.sizes_when_renamed = labelled.sizes_when_renamed or sizes
