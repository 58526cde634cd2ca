"""What the review decisions add up to: the classes that they mention, and which images are of each.

Nothing here knows of a run's categories, so it is the same whatever the method, the seed or the backbone.
"""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple, Self, assert_never

import numpy as np

from fac.core.decisions import CategoryReference, Decision, key_of_label, label_of_key
from fac.core.text import fold_name

# The levels of an image's annotation, from the weakest. A label ranks just above `BY_CATEGORY`.
FREE = 0  # it has none
INFERRED = 1  # it resembles an image that was judged. That holds until the next session has been learnt.
BY_CATEGORY = 2  # it was in a category when a person decided on that as a whole
OVER_LABEL = 3  # it has a label, but was taken along as a lookalike, and so has left its label's class
BY_IMAGE = 4  # a person decided on this very image

JUNK = "junk"  # in the place of a class's key


@dataclass
class AnnotatedClass:
    position: int  # in the order of first mention
    name: str = ""
    merged_into: str = ""  # the key of the class that it has become part of
    is_junk: bool = False
    is_confirmed: bool = False
    has_images: bool = False  # whether any of the images was ever put in it
    new_id: int = 0  # the id that it had when it was split off
    sizes_when_renamed: tuple[int, ...] = ()  # of the sessions, for a labelled class


class Verdict(NamedTuple):
    """A part of a decision that another person's could contradict."""

    images: tuple[str, ...]
    level: int
    key: str  # of the class, or `JUNK`, or empty where it only takes back their annotations


@dataclass(eq=False)
class Annotations:
    """The annotations of N images. A class is known by its key, which is the same in every run."""

    class_of: np.ndarray  # (N,) the position of each image's class, or -1
    levels: np.ndarray  # (N,)
    is_discarded: np.ndarray  # (N,)
    subcluster_class: np.ndarray  # (N,) the position of the class to which the image's subcluster was moved, or -1
    classes: dict[str, AnnotatedClass] = field(default_factory=dict)  # by key
    distinct: list[tuple[str, str]] = field(default_factory=list)  # the keys of classes that must not be merged
    former_names: dict[str, str] = field(default_factory=dict)  # the key of the class that had each replaced name

    @classmethod
    def empty(cls, count: int) -> Self:
        no_class = np.full(count, -1, np.int32)
        return cls(no_class, np.zeros(count, np.int8), np.zeros(count, bool), no_class.copy())

    def attach(self, rows_of: Callable[[Iterable[str]], np.ndarray]) -> None:
        """Say how images are found by their hashes. This comes before any other use."""
        self._rows_of = rows_of
        self._by_name: dict[str, list[str]] | None = None

    def copy(self) -> Self:
        twin = copy(self)
        vars(twin).update({name: copy(value) for name, value in vars(self).items()})
        twin.classes = {key: copy(annotated) for key, annotated in self.classes.items()}
        return twin

    def root(self, key: str) -> str:
        """Return the key that stands for this class after all merges. Classes that share a name count as merged."""
        if key not in self.classes:  # as is a label that no decision mentions
            return self.find_by_name(label_of_key(key)) or key
        key = self._follow_merges(key)
        return self._namesakes()[key][0] if self.classes[key].name else key

    def namesakes(self, key: str) -> list[str]:
        """List the classes that share this root's name, with itself. They are one only while they share it."""
        return self._namesakes().get(key, [key])

    def shared_names(self) -> set[str]:
        return {self.classes[group[0]].name for group in self._namesakes().values() if len(group) > 1}

    def name(self, key: str) -> str:
        root = self.root(key)
        return self.classes[root].name if root in self.classes else label_of_key(root)

    def find_by_name(self, name: str) -> str:
        """Return the root of the class with exactly this name, or an empty string."""
        return next((group[0] for key, group in self._namesakes().items() if self.classes[key].name == name), "")

    def current_label(self, label: str) -> str:
        """Translate a new image's label. A renamed class takes its old label, unless another now has that name."""
        return label if self.find_by_name(label) or not label else self.name(key_of_label(label)) or label

    def apply(self, decision: Decision, sizes: tuple[int, ...], *, is_learnt: bool) -> list[Verdict]:
        """Apply a decision that was made when the sessions had these ``sizes``.

        Once a session has been learnt with it, the images that merely followed are left to the model.
        """
        subject, target = decision.category, decision.target
        level = INFERRED if decision.is_inferred else BY_CATEGORY
        match decision.action:
            case "name" | "merge" | "distinct" | "junk" | "keep":
                verdicts = [self._annotate_whole(each, level, is_learnt=is_learnt) for each in decision.references]
                self._apply_to_classes(decision, sizes)
                return verdicts if level == BY_CATEGORY else []
            case "move" | "follow":
                assert target is not None
                return self._move(decision, self._destination(target), is_learnt=is_learnt)
            case "split":
                return self._split(decision, sizes, is_learnt=is_learnt)
            case "discard":
                self.is_discarded[self._rows_of(decision.images)] = True
                return [Verdict(decision.images, BY_IMAGE, JUNK)]
            case "restore":
                self.is_discarded[self._rows_of(decision.images)] = False
                if subject:
                    self.classes[self._follow_merges(self._register(subject))].is_junk = False
                return [Verdict(decision.images, BY_IMAGE, "")]
            case "carry":
                assert subject is not None
                if subject.key in self.classes:  # or else the decisions on it have been undone
                    level = BY_CATEGORY if self.name(subject.key) or self.is_junk(subject.key) else INFERRED
                    self._annotate_whole(subject, level, is_learnt=is_learnt)
                return []
            case _:
                assert_never(decision.action)

    def mention(self, decision: Decision) -> None:
        """Register the classes of a disputed decision, so that they can be asked about, without applying it."""
        for reference in decision.references:
            self._annotate_whole(reference, INFERRED, is_learnt=False)

    def release(self, images: Iterable[str]) -> None:
        rows = self._rows_of(images)
        self.levels[rows], self.is_discarded[rows] = FREE, False

    def is_junk(self, key: str) -> bool:
        return key in self.classes and all(self.classes[each].is_junk for each in self.namesakes(self.root(key)))

    def relabel(self, key: str, label: str) -> None:
        """Merge a labelled class with that of the ``label`` which its images have been given since."""
        annotated = self.classes[self._ensure_class(key)]
        if annotated.name == label_of_key(key):
            annotated.name, self._by_name = label, None
        self._merge(self._follow_merges(self._ensure_class(key_of_label(label))), self._follow_merges(key), ())

    def _apply_to_classes(self, decision: Decision, sizes: tuple[int, ...]) -> None:
        key, *others = (self._follow_merges(reference.key) for reference in decision.references)
        if decision.action == "name":
            self._rename(key, decision.name, sizes)
        elif decision.action == "merge":
            self._merge(key, others[0], sizes)
            if not self.name(key):
                self._rename(others[0], decision.references[1].label or decision.references[0].label, sizes)
        elif decision.action == "distinct":
            self.distinct.append((key, others[0]))
        else:
            self.classes[key].is_junk = decision.action == "junk"
            self.classes[key].is_confirmed |= decision.action == "keep"

    def _split(self, decision: Decision, sizes: tuple[int, ...], *, is_learnt: bool) -> list[Verdict]:
        part, rest = decision.target, decision.category
        assert part is not None
        if rest:
            self.distinct.append((self._register(rest), part.key))
        self.classes[self._register(part)].new_id = decision.new_id
        if decision.name:
            self._rename(self._follow_merges(part.key), decision.name, sizes)
        verdicts = self._move(decision, part.key, is_learnt=is_learnt)
        return [*verdicts, self._annotate_whole(part, BY_CATEGORY, is_learnt=is_learnt)]

    def _move(self, decision: Decision, key: str, *, is_learnt: bool) -> list[Verdict]:
        followers, rows = self._rows_of(decision.followers), self._rows_of(decision.images)
        followers = followers[(self.levels[followers] < BY_IMAGE) & ~self.is_discarded[followers]]
        is_relabelled = np.isin(followers, self._rows_of(decision.relabelled)) | (self.levels[followers] == OVER_LABEL)
        self._assign(followers[~is_relabelled], key, FREE if is_learnt else INFERRED)
        self._assign(followers[is_relabelled], key, OVER_LABEL)
        self._assign(rows, key, BY_IMAGE)
        self.is_discarded[rows] = False
        if len(followers) and decision.action != "follow" and not is_learnt:
            self.subcluster_class[np.r_[rows, followers]] = self.classes[key].position
        return [Verdict(decision.followers, BY_CATEGORY, ""), Verdict(decision.images, BY_IMAGE, key)]

    def _annotate_whole(self, reference: CategoryReference, level: int, *, is_learnt: bool) -> Verdict:
        """Annotate a category's members. That never outweighs a decision on a single image."""
        key = self._register(reference)
        if level == BY_CATEGORY or not is_learnt:
            rows = self._rows_of(reference.members)
            self._assign(rows[self.levels[rows] <= (BY_CATEGORY if level == BY_CATEGORY else FREE)], key, level)
        return Verdict(reference.members, level, key)

    def _assign(self, rows: np.ndarray, key: str, level: int) -> None:
        self.class_of[rows], self.levels[rows] = self.classes[key].position, level
        self.classes[key].has_images |= bool(len(rows))

    def _destination(self, target: CategoryReference) -> str:
        """Return the class that a move goes to. If its naming was undone, the moved images alone keep the name."""
        if not target.label or self.name(target.key):
            return self._register(target)
        key = self._ensure_class(f"{target.key}/{target.label}")
        if not self.name(key):
            self._rename(self._follow_merges(key), target.label, ())
        return key

    def _register(self, reference: CategoryReference) -> str:
        """Record a reference's class. Namesakes that a person has treated as one stay so, whatever their next name."""
        key = self._ensure_class(reference.key)
        for alias in (each for each in reference.aliases if each in self.classes or label_of_key(each)):
            if self.root(self._ensure_class(alias)) == self.root(key):
                self._merge(self._follow_merges(alias), self._follow_merges(key), ())
        return key

    def _ensure_class(self, key: str) -> str:
        if key not in self.classes:
            self.classes[key] = AnnotatedClass(len(self.classes), label_of_key(key))
            self._by_name = None
        return key

    def _follow_merges(self, key: str) -> str:
        while target := self.classes[key].merged_into:
            key = target
        return key

    def _namesakes(self) -> dict[str, list[str]]:
        """Group the named classes by name. Case does not matter, except between labels."""
        if self._by_name is None:
            names = {key: each.name for key, each in self.classes.items() if each.name and not each.merged_into}
            labels = {name for key, name in names.items() if name == label_of_key(key)}
            by_name: dict[tuple[bool, str], list[str]] = {}
            self._by_name = {}
            for key, name in names.items():
                self._by_name[key] = by_name.setdefault(
                    (True, name) if name in labels else (False, fold_name(name)), []
                )
                self._by_name[key].append(key)
        return self._by_name

    def _rename(self, key: str, name: str, sizes: tuple[int, ...]) -> None:
        if name != self.classes[key].name:
            self._retire_name(key, sizes)
            self.classes[key].name = name

    def _merge(self, key: str, target: str, sizes: tuple[int, ...]) -> None:
        if key != target:
            self._retire_name(key, sizes)
            self.classes[target].name = self.classes[target].name or self.classes[key].name
            self.classes[key].merged_into = target

    def _retire_name(self, key: str, sizes: tuple[int, ...]) -> None:
        self._by_name = None
        if name := self.classes[key].name:
            self.former_names[name] = key
            if labelled := self.classes.get(key_of_label(name)):
                labelled.sizes_when_renamed = labelled.sizes_when_renamed or sizes
