"""Conflicts between the decisions of two people, neither of whom had seen the other's.

Neither wins. A decision on a class is suspended, and a single image is left to the model, until somebody who knows
of both has answered the question. It all follows from the log, so undoing either side ends the dispute too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import NamedTuple

from fac.core.decisions import Decision, Entry
from fac.core.text import fold_name
from fac.runs.decided.annotations import BY_IMAGE, JUNK, Annotations, Verdict

DecisionId = tuple[int, int]  # an entry's number, and the position of one of its decisions

_NAMED, _NOT_JUNK, _SAME, _DIFFERENT = "named", "not junk", "the same", "different"


@dataclass(frozen=True)
class Dispute:
    """A conflict about some images, about one class, or about whether two classes are the same."""

    sides: tuple[str, ...]  # what each says, in a word or two
    images: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()  # of the classes that it is about, or to which the images were put
    decisions: tuple[DecisionId, ...] = ()  # the decisions that conflict


class _Statement(NamedTuple):
    """One thing that a decision asserts of one class, or of two."""

    entry: Entry
    position: int
    subject: frozenset[str]  # the key of one class, or of two
    says: str
    name: str = ""
    target: str = ""  # of the merge that says so
    is_implied: bool = False  # by a verdict on an image, which holds whatever becomes of this

    @property
    def id(self) -> DecisionId:
        return self.entry.number, self.position

    def follows(self, other: "_Statement") -> bool:
        return self.id > other.id and self.entry.has_seen(other.entry.number)

    def is_concurrent_with(self, other: "_Statement") -> bool:
        return self.id != other.id and not self.follows(other) and not other.follows(self)

    def contradicts(self, other: "_Statement") -> bool:
        if self.says == other.says == _NAMED:
            return fold_name(self.name) != fold_name(other.name) and not (self.target and self.target == other.target)
        return self.says != other.says and {self.says, other.says} != {_NAMED, _NOT_JUNK}


class ClassDisputes:
    """The conflicts about whole classes, among the ``entries`` that are in force."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_subject: dict[frozenset[str], list[_Statement]] = defaultdict(list)
        for entry in entries if any(entry.unseen for entry in entries) else ():
            for position, decision in enumerate(entry.decisions):
                for statement in _list_statements(entry, position, decision):
                    self._by_subject[statement.subject].append(statement)
        self._conflicts = [pair for statements in self._by_subject.values() for pair in _find_conflicts(statements)]
        self.suspended: set[DecisionId] = {side.id for pair in self._conflicts for side in pair if not side.is_implied}
        self._merges, self._namings = list(self._merges_of_two_names()), list(self._names_for_two())
        self.suspended |= {statement.id for statement in self._merges} | {later.id for later, _ in self._namings}

    def list_open(self, annotations: Annotations) -> list[Dispute]:
        """List the unanswered disputes. The ``annotations`` hold all but the suspended decisions."""
        distinct = {frozenset(map(annotations.root, pair)) for pair in annotations.distinct}
        found: dict[frozenset[str], list[_Statement]] = defaultdict(list)
        for sides in [*self._conflicts, *self._namings, *((merge,) for merge in self._merges)]:
            subject = frozenset(map(annotations.root, sides[0].subject))
            if len(sides[0].subject) == 2:
                is_open = len(subject) == 2 and subject not in distinct
            else:
                is_open = not self._is_answered(sides, annotations)
            if is_open:
                found[subject] += sides
        return [
            Dispute(_describe_sides(sides), (), tuple(sorted(subject)), tuple(dict.fromkeys(side.id for side in sides)))
            for subject, sides in found.items()
        ]

    def _is_answered(self, sides: Sequence[_Statement], annotations: Annotations) -> bool:
        root = annotations.root(*sides[0].subject)
        return any(
            all(later.follows(side) for side in sides)
            for subject, statements in self._by_subject.items()
            if len(subject) == 1 and annotations.root(*subject) == root
            for later in statements
            if not later.is_implied and not (later.says == _NOT_JUNK and subject == {later.target})
        )

    def _merges_of_two_names(self) -> Iterator[_Statement]:
        """Yield the merges of unnamed classes to which somebody else has meanwhile given different names."""
        merges = [each for statements in self._by_subject.values() for each in statements if each.says == _SAME]
        for merge in merges:
            source, target = merge.entry.decisions[merge.position].references
            if source.label or target.label:
                continue
            first, second = (self._last_name(side.key) for side in (source, target))
            is_news = first and second and (merge.is_concurrent_with(first) or merge.is_concurrent_with(second))
            if first and second and is_news and first.contradicts(second):
                yield merge

    def _names_for_two(self) -> Iterator[tuple[_Statement, ...]]:
        """Yield pairs of namings, the later first, that would merge distinct classes, or junk with what is not."""
        by_name: dict[str, list[_Statement]] = defaultdict(list)
        for subject in (subject for subject in self._by_subject if len(subject) == 1):
            if naming := self._last_name(*subject):
                by_name[fold_name(naming.name)].append(naming)
        for namings in by_name.values():
            for first, second in combinations(sorted(namings, key=lambda naming: naming.id), 2):
                of_both = self._by_subject.get(first.subject | second.subject, ())
                is_distinct = any(each.says == _DIFFERENT for each in of_both)
                one_is_junk = self._is_junk(first, second) != self._is_junk(second, first)
                if first.is_concurrent_with(second) and (is_distinct or one_is_junk):
                    yield second, first

    def _is_junk(self, naming: _Statement, other: _Statement) -> bool:
        """Whether the named class is junk, according to those who had not seen the ``other`` naming."""
        statements = self._by_subject[naming.subject]
        marks = [each for each in statements if each.says in (JUNK, _NOT_JUNK) and not each.follows(other)]
        return bool(marks) and marks[-1].says == JUNK

    def _last_name(self, key: str) -> _Statement | None:
        statements = reversed(self._by_subject.get(frozenset({key}), ()))
        return next((each for each in statements if each.says == _NAMED and each.id not in self.suspended), None)


def _list_statements(entry: Entry, position: int, decision: Decision) -> Iterator[_Statement]:
    keys = frozenset(reference.key for reference in decision.references)
    if decision.action == "name":
        yield _Statement(entry, position, keys, _NAMED, decision.name)
    elif decision.action in ("junk", "keep", "restore") and keys:
        yield _Statement(entry, position, keys, JUNK if decision.action == "junk" else _NOT_JUNK)
    elif decision.action == "move" and decision.target and not decision.target.is_junk:
        yield _Statement(entry, position, keys, _NOT_JUNK, is_implied=True)
    elif decision.action in ("merge", "distinct") and len(keys) == 2:
        yield _Statement(entry, position, keys, _SAME if decision.action == "merge" else _DIFFERENT)
        source, target = decision.references
        named, other = (target, source) if target.label else (source, target)
        if decision.action == "merge" and named.label:
            yield _Statement(entry, position, frozenset({other.key}), _NAMED, named.label, named.key)
        mark = JUNK if target.is_junk else _NOT_JUNK
        for side in decision.references if decision.action == "merge" else ():
            yield _Statement(entry, position, frozenset({side.key}), mark, target=target.key)


def _describe_sides(sides: Sequence[_Statement]) -> tuple[str, ...]:
    if len(sides[0].subject) == 2:
        return _SAME, _DIFFERENT
    words = tuple(dict.fromkeys(side.name or side.says for side in sides))
    return words if len(words) > 1 else (*words, f"that {words[0]} is another category")


def _find_conflicts(statements: Sequence[_Statement]) -> Iterator[tuple[_Statement, ...]]:
    """Yield the conflicting pairs of statements on one subject, unless an author has since taken theirs back."""

    def is_taken_back(statement: _Statement, rival: _Statement) -> bool:
        later = (each for each in statements if each.follows(statement) and each.is_concurrent_with(rival))
        return any(each.contradicts(statement) and not each.is_implied for each in later)

    outright = [each for each in statements if not each.is_implied]
    junk = (each for each in outright if each.says == JUNK)
    implied = (each for each in statements if each.is_implied)
    for first, second in chain(combinations(outright, 2), product(junk, implied)):
        is_conflict = first.is_concurrent_with(second) and first.contradicts(second)
        if is_conflict and not is_taken_back(first, second) and not is_taken_back(second, first):
            yield first, second


class _Judgement(NamedTuple):
    decision: DecisionId
    level: int
    key: str


class ImageDisputes:
    """The conflicts about images. It keeps each image's verdicts that no later one has knowingly replaced."""

    def __init__(self) -> None:
        self._standing: dict[str, list[_Judgement]] = {}
        self._answered: list[tuple[DecisionId, str, str]] = []  # a side of a dispute, its class, and that of the answer

    def add(self, entry: Entry, position: int, verdict: Verdict) -> None:
        for image in verdict.images:
            earlier = self._standing.get(image, ())
            standing = [each for each in earlier if each.level > verdict.level or not entry.has_seen(each.decision[0])]
            new = [_Judgement((entry.number, position), verdict.level, verdict.key)] if verdict.key else []
            self._standing[image] = standing + new
            if len(earlier) > 1 and not standing and verdict.level == BY_IMAGE:
                self._answered += [
                    (decision, key, verdict.key) for decision, level, key in earlier if level == BY_IMAGE
                ]

    def list_overruled(self, annotations: Annotations) -> list[DecisionId]:
        return [side for side, key, answer in self._answered if annotations.root(key) != annotations.root(answer)]

    def list_open(self, annotations: Annotations) -> list[Dispute]:
        """List a dispute for each image that was judged by itself, and for each group that went with its category."""
        groups: dict[tuple[str, tuple[str, ...], tuple[DecisionId, ...]], list[str]] = defaultdict(list)
        for image, standing in self._standing.items():
            if len(standing) < 2:
                continue
            level = max(each.level for each in standing)
            strongest = [each for each in standing if each.level == level]
            sides = (JUNK if annotations.is_junk(each.key) else annotations.root(each.key) for each in strongest)
            keys, decisions = tuple(dict.fromkeys(sides)), tuple(each.decision for each in strongest)
            if len(keys) > 1:
                groups[image if level == BY_IMAGE else "", keys, decisions].append(image)
        return [
            Dispute(tuple(JUNK if key == JUNK else annotations.name(key) for key in keys), tuple(images), keys, places)
            for (_, keys, places), images in groups.items()
        ]
