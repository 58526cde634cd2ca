"""Where two people, each unaware of the other, have said things that cannot both hold.

Neither wins. What they said of a whole class is left out, and a single image is left to the model, until somebody who
knows of both has answered the question. It all follows from the log, so undoing either side ends the dispute too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import NamedTuple

from fac.core.decisions import Decision, Entry
from fac.core.text import folded
from fac.runs.said import JUDGED, JUNK, Said, Verdict

Place = tuple[int, int]  # an entry's number, and the position of one of its decisions

_NAMED, _GOOD, _SAME, _DIFFERENT = "named", "not junk", "the same", "different"


@dataclass(frozen=True)
class Dispute:
    """About some images; or else about one class, or about whether two are the same."""

    sides: tuple[str, ...]  # what each says, in a word or two
    images: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()  # of the classes that it is about, or to which the images were put
    places: tuple[Place, ...] = ()


class _Statement(NamedTuple):
    entry: Entry
    position: int
    subject: frozenset[str]  # the key of one class, or of two
    says: str
    name: str = ""
    target: str = ""  # of the merge that says so
    is_implied: bool = False  # by a verdict on an image, which holds whatever becomes of this

    @property
    def place(self) -> Place:
        return self.entry.number, self.position

    def follows(self, other: "_Statement") -> bool:
        return self.place > other.place and self.entry.has_seen(other.entry.number)

    def is_beside(self, other: "_Statement") -> bool:
        return self.place != other.place and not self.follows(other) and not other.follows(self)

    def contradicts(self, other: "_Statement") -> bool:
        if self.says == other.says == _NAMED:
            return folded(self.name) != folded(other.name) and not (self.target and self.target == other.target)
        return self.says != other.says and {self.says, other.says} != {_NAMED, _GOOD}


class ClassDisputes:
    """Among the ``entries`` that are in force."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._about: dict[frozenset[str], list[_Statement]] = defaultdict(list)
        for entry in entries if any(entry.unseen for entry in entries) else ():
            for position, decision in enumerate(entry.decisions):
                for statement in _statements(entry, position, decision):
                    self._about[statement.subject].append(statement)
        self._clashes = [pair for statements in self._about.values() for pair in _clashes(statements)]
        self.suspended: set[Place] = {side.place for pair in self._clashes for side in pair if not side.is_implied}
        self._merges, self._namings = list(self._merges_of_two_names()), list(self._names_for_two())
        self.suspended |= {statement.place for statement in self._merges} | {later.place for later, _ in self._namings}

    def unsettled(self, said: Said) -> list[Dispute]:
        """``said`` has all but the suspended decisions."""
        apart = {frozenset(map(said.root, pair)) for pair in said.distinct}
        found: dict[frozenset[str], list[_Statement]] = defaultdict(list)
        for sides in [*self._clashes, *self._namings, *((merge,) for merge in self._merges)]:
            subject = frozenset(map(said.root, sides[0].subject))
            is_pair = len(sides[0].subject) == 2
            if (len(subject) == 2 and subject not in apart) if is_pair else not self._is_answered(sides, said):
                found[subject] += sides
        return [
            Dispute(_words(sides), (), tuple(sorted(subject)), tuple(dict.fromkeys(side.place for side in sides)))
            for subject, sides in found.items()
        ]

    def _is_answered(self, sides: Sequence[_Statement], said: Said) -> bool:
        root = said.root(*sides[0].subject)
        return any(
            all(later.follows(side) for side in sides)
            for subject, statements in self._about.items()
            if len(subject) == 1 and said.root(*subject) == root
            for later in statements
            if not later.is_implied and not (later.says == _GOOD and subject == {later.target})
        )

    def _merges_of_two_names(self) -> Iterator[_Statement]:
        """Of two classes without names, which somebody else has meanwhile given different ones."""
        merges = [each for statements in self._about.values() for each in statements if each.says == _SAME]
        for merge in merges:
            source, target = merge.entry.decisions[merge.position].references
            if source.label or target.label:
                continue
            first, second = (self._last_name(side.key) for side in (source, target))
            is_news = first and second and (merge.is_beside(first) or merge.is_beside(second))
            if first and second and is_news and first.contradicts(second):
                yield merge

    def _names_for_two(self) -> Iterator[tuple[_Statement, ...]]:
        """Two namings, the later first, that would join classes which are kept apart or of which only one is junk."""
        by_name: dict[str, list[_Statement]] = defaultdict(list)
        for subject in (subject for subject in self._about if len(subject) == 1):
            if naming := self._last_name(*subject):
                by_name[folded(naming.name)].append(naming)
        for namings in by_name.values():
            for first, second in combinations(sorted(namings, key=lambda naming: naming.place), 2):
                is_apart = any(each.says == _DIFFERENT for each in self._about.get(first.subject | second.subject, ()))
                if first.is_beside(second) and (
                    is_apart or self._is_junk(first, second) != self._is_junk(second, first)
                ):
                    yield second, first

    def _is_junk(self, naming: _Statement, other: _Statement) -> bool:
        """Whether the class that was named is, by the word of those who had not seen the ``other`` naming."""
        marks = [each for each in self._about[naming.subject] if each.says in (JUNK, _GOOD) and not each.follows(other)]
        return bool(marks) and marks[-1].says == JUNK

    def _last_name(self, key: str) -> _Statement | None:
        statements = reversed(self._about.get(frozenset({key}), ()))
        return next((each for each in statements if each.says == _NAMED and each.place not in self.suspended), None)


def _statements(entry: Entry, position: int, decision: Decision) -> Iterator[_Statement]:
    keys = frozenset(reference.key for reference in decision.references)
    if decision.action == "name":
        yield _Statement(entry, position, keys, _NAMED, decision.name)
    elif decision.action in ("junk", "keep", "restore") and keys:
        yield _Statement(entry, position, keys, JUNK if decision.action == "junk" else _GOOD)
    elif decision.action == "move" and decision.target and not decision.target.is_junk:
        yield _Statement(entry, position, keys, _GOOD, is_implied=True)
    elif decision.action in ("merge", "distinct") and len(keys) == 2:
        yield _Statement(entry, position, keys, _SAME if decision.action == "merge" else _DIFFERENT)
        source, target = decision.references
        named, other = (target, source) if target.label else (source, target)
        if decision.action == "merge" and named.label:
            yield _Statement(entry, position, frozenset({other.key}), _NAMED, named.label, named.key)
        for side in decision.references if decision.action == "merge" else ():
            yield _Statement(
                entry, position, frozenset({side.key}), JUNK if target.is_junk else _GOOD, target=target.key
            )


def _words(sides: Sequence[_Statement]) -> tuple[str, ...]:
    if len(sides[0].subject) == 2:
        return _SAME, _DIFFERENT
    words = tuple(dict.fromkeys(side.name or side.says for side in sides))
    return words if len(words) > 1 else (*words, f"that {words[0]} is another category")


def _clashes(statements: Sequence[_Statement]) -> Iterator[tuple[_Statement, ...]]:
    """On one subject. What somebody has taken back by themselves is no longer their side."""

    def is_taken_back(statement: _Statement, rival: _Statement) -> bool:
        later = (each for each in statements if each.follows(statement) and each.is_beside(rival))
        return any(each.contradicts(statement) and not each.is_implied for each in later)

    outright = [each for each in statements if not each.is_implied]
    implied = product(
        (each for each in outright if each.says == JUNK), (each for each in statements if each.is_implied)
    )
    for first, second in chain(combinations(outright, 2), implied):
        is_clash = first.is_beside(second) and first.contradicts(second)
        if is_clash and not is_taken_back(first, second) and not is_taken_back(second, first):
            yield first, second


class ImageDisputes:
    """It keeps, for each image, the verdicts that no later one has knowingly replaced."""

    def __init__(self) -> None:
        self._standing: dict[str, list[tuple[Place, int, str]]] = {}
        self._answered: list[tuple[Place, str, str]] = []  # a side of a dispute, its class, and that of the answer

    def add(self, entry: Entry, position: int, verdict: Verdict) -> None:
        for image in verdict.images:
            earlier = self._standing.get(image, ())
            standing = [each for each in earlier if each[1] > verdict.level or not entry.has_seen(each[0][0])]
            own = [((entry.number, position), verdict.level, verdict.key)] if verdict.key else []
            self._standing[image] = standing + own
            if len(earlier) > 1 and not standing and verdict.level == JUDGED:
                self._answered += [(place, key, verdict.key) for place, level, key in earlier if level == JUDGED]

    def overruled(self, said: Said) -> list[Place]:
        return [place for place, key, answer in self._answered if said.root(key) != said.root(answer)]

    def unsettled(self, said: Said) -> list[Dispute]:
        """One for each image that was judged by itself, and one for each group that went with its category."""
        groups: dict[tuple[str, tuple[str, ...], tuple[Place, ...]], list[str]] = defaultdict(list)
        for image, standing in self._standing.items():
            if len(standing) < 2:
                continue
            level = max(level for _, level, _ in standing)
            firmest = [(place, key) for place, its_level, key in standing if its_level == level]
            keys = tuple(dict.fromkeys(JUNK if said.is_junk(key) else said.root(key) for _, key in firmest))
            if len(keys) > 1:
                groups[image if level == JUDGED else "", keys, tuple(place for place, _ in firmest)].append(image)
        return [
            Dispute(tuple(JUNK if key == JUNK else said.name(key) for key in keys), tuple(images), keys, places)
            for (_, keys, places), images in groups.items()
        ]
