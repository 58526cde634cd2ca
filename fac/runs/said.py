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
        """The class that this one is now part of, or itself. A label that nobody has spoken of goes by its name."""
        if key not in self.classes:
            return self.called(label_of_key(key)) or key
        while joined := self.classes[key].joined:
            key = joined
        return key

    def name(self, key: str) -> str:
        root = self.root(key)
        return self.classes[root].name if root in self.classes else label_of_key(root)

    def called(self, name: str) -> str:
        """The key of the class with just that name, or empty."""
        return next((key for key, each in self.classes.items() if name and each.name == name and not each.joined), "")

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
                    self.classes[self.root(self._known(subject))].is_junk = False
                return [Verdict(decision.images, JUDGED, "")]
            case "carry":
                assert subject is not None
                is_spoken_of = subject.key in self.classes and (self.name(subject.key) or self.is_junk(subject.key))
                return [self._speak_of(subject, VOUCHED, is_learnt=is_learnt)] if is_spoken_of else []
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
        spoken = self.classes.get(self.root(key))
        return bool(spoken and spoken.is_junk)

    def _about_classes(self, decision: Decision, sizes: tuple[int, ...]) -> None:
        key, *others = (self.root(reference.key) for reference in decision.references)
        if decision.action == "name":
            self._rename(key, decision.name, sizes)
        elif decision.action == "merge":
            self._join(key, others[0], sizes)
            if not self.name(key) and (name := decision.references[1].label or decision.references[0].label):
                self._rename(self.root(key), name, sizes)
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
            self._rename(self.root(part.key), decision.name, sizes)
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
            self._rename(key, target.label, ())
        return key

    def _known(self, reference: CategoryReference) -> str:
        for label in reference.labels:
            self._class(key_of_label(label))
        return self._class(reference.key)

    def _class(self, key: str) -> str:
        if key not in self.classes:
            label = label_of_key(key)
            self.classes[key] = SpokenClass(len(self.classes), label, joined=self.called(label))
        return key

    def _rename(self, key: str, name: str, sizes: tuple[int, ...]) -> None:
        """Two classes of one name are one."""
        spoken = self.classes[key]
        alike = (other for other, each in self.classes.items() if not each.joined and folded(each.name) == folded(name))
        namesake = self.called(name) or (key if folded(spoken.name) == folded(name) else next(alike, key))
        if namesake != key:
            self._join(key, namesake, sizes)
        elif name != spoken.name:
            self._give_up_name(key, sizes)
            spoken.name = name

    def _join(self, key: str, target: str, sizes: tuple[int, ...]) -> None:
        if key != target:
            self._give_up_name(key, sizes)
            self.classes[target].name = self.classes[target].name or self.classes[key].name
            self.classes[key].joined = target

    def _give_up_name(self, key: str, sizes: tuple[int, ...]) -> None:
        if name := self.classes[key].name:
            self.former[name] = key
            if labelled := self.classes.get(key_of_label(name)):
                labelled.sizes_when_renamed = labelled.sizes_when_renamed or sizes
