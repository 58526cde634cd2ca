"""Where two people, each unaware of the other, have said things that cannot both hold.

Neither wins. What they said of a whole class is left out, and a single image is left to the model, until somebody who
knows of both has answered the question. It all follows from the log, so undoing either side ends the dispute too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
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
    target: str = ""  # the class that the name is taken from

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
        self.suspended: set[Place] = {statement.place for pair in self._clashes for statement in pair}
        self._merges = list(self._merges_of_two_names())
        self.suspended |= {merge.place for merge in self._merges}

    def unsettled(self, said: Said) -> list[Dispute]:
        """``said`` has all but the suspended decisions."""
        apart = {frozenset(map(said.root, pair)) for pair in said.distinct}
        found: dict[frozenset[str], Dispute] = {}
        for sides in [*self._clashes, *((merge,) for merge in self._merges)]:
            subject, places = frozenset(map(said.root, sides[0].subject)), tuple(side.place for side in sides)
            if len(sides[0].subject) == 2:
                if len(subject) == 2 and subject not in apart:
                    found[subject] = Dispute((_SAME, _DIFFERENT), keys=tuple(sorted(subject)), places=places)
            elif not self._is_answered(sides, said):
                found[subject] = Dispute(tuple(side.name or side.says for side in sides), (), tuple(subject), places)
        return list(found.values())

    def _is_answered(self, sides: Sequence[_Statement], said: Said) -> bool:
        root = said.root(*sides[0].subject)
        return any(
            all(later.follows(side) for side in sides)
            for subject, statements in self._about.items()
            if len(subject) == 1 and said.root(*subject) == root
            for later in statements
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

    def _last_name(self, key: str) -> _Statement | None:
        statements = reversed(self._about.get(frozenset({key}), ()))
        return next((each for each in statements if each.says == _NAMED and each.place not in self.suspended), None)


def _statements(entry: Entry, position: int, decision: Decision) -> Iterator[_Statement]:
    keys = frozenset(reference.key for reference in decision.references)
    if decision.action == "name":
        yield _Statement(entry, position, keys, _NAMED, decision.name)
    elif decision.action in ("junk", "keep", "restore") and keys:
        yield _Statement(entry, position, keys, JUNK if decision.action == "junk" else _GOOD)
    elif decision.action in ("merge", "distinct") and len(keys) == 2:
        yield _Statement(entry, position, keys, _SAME if decision.action == "merge" else _DIFFERENT)
        source, target = decision.references
        named, other = (target, source) if target.label else (source, target)
        if decision.action == "merge" and named.label:
            yield _Statement(entry, position, frozenset({other.key}), _NAMED, named.label, named.key)


def _clashes(statements: Sequence[_Statement]) -> Iterator[tuple[_Statement, ...]]:
    """On one subject. What somebody has taken back by themselves is no longer their side."""

    def is_taken_back(statement: _Statement, rival: _Statement) -> bool:
        later = (each for each in statements if each.follows(statement) and each.is_beside(rival))
        return any(each.contradicts(statement) for each in later)

    for first, second in combinations(statements, 2):
        is_clash = first.is_beside(second) and first.contradicts(second)
        if is_clash and not is_taken_back(first, second) and not is_taken_back(second, first):
            yield first, second


class ImageDisputes:
    """It keeps, for each image, the verdicts that no later one has knowingly replaced."""

    def __init__(self) -> None:
        self._standing: dict[str, list[tuple[Place, int, str]]] = {}

    def add(self, entry: Entry, position: int, verdict: Verdict) -> None:
        for image in verdict.images:
            earlier = self._standing.get(image, ())
            standing = [each for each in earlier if each[1] > verdict.level or not entry.has_seen(each[0][0])]
            own = [((entry.number, position), verdict.level, verdict.key)] if verdict.key else []
            self._standing[image] = standing + own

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
