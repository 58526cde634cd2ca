"""Cutting labelled features into streams of sessions, and running a method over one.

A data set is an .npz of ``features`` (n, d), ``classes`` (n,) numbered from 0, ``train`` (n,) false
for test rows, ``class_order`` and ``sessions``, the number of groups in its disjoint stream.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

import fac
from fac.core.types import Assignment
from fac.evaluation.scoring import Score, choose_matching
from fac.methods.presets import DEFAULT_METHOD


@dataclass(frozen=True)
class Batch:
    features: np.ndarray
    truth: np.ndarray
    labels: np.ndarray | None = None  # -1 for a row without one
    groups: np.ndarray | None = None
    sites: np.ndarray | None = None

    def __add__(self, other: Self) -> "Batch":
        return Batch(np.vstack([self.features, other.features]), np.r_[self.truth, other.truth])

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch(*(None if column is None else column[rows] for column in vars(self).values()))

    def shuffled(self, seed: int = 0) -> "Batch":
        return self.take(np.random.default_rng(seed).permutation(len(self.truth)))

    def dealt(self, hands: int) -> list["Batch"]:
        return [
            self.take(rows) for rows in np.array_split(np.random.default_rng(0).permutation(len(self.truth)), hands)
        ]

    def labelled(self) -> "Batch":
        return replace(self, labels=self.truth)


@dataclass(frozen=True)
class Data:
    train: Batch
    test: Batch
    order: np.ndarray
    sessions: int

    @classmethod
    def load(cls, path: Path, *, validation: bool) -> Self:
        """With ``validation``, every sixth training row of a class is tested on, and no test row is used."""
        with np.load(path) as file:
            rows, train = Batch(file["features"].astype(np.float32), file["classes"].astype(int)), file["train"]
            order, sessions = file["class_order"], int(file["sessions"])
        test = ~train
        if validation:
            test = np.zeros_like(train)
            for name in order:
                test[np.flatnonzero(train & (rows.truth == name))[2::6]] = True
        return cls(rows.take(train & ~test), rows.take(test), order, sessions)

    def rows(self, classes: Iterable[int], start: float = 0, stop: float = 1, most: int | None = None) -> Batch:
        """The same stretch of each class's training rows."""
        chosen: list[int] = []
        for name in classes:
            (of_class,) = np.nonzero(self.train.truth == name)
            chosen.extend(of_class[round(start * len(of_class)) : round(stop * len(of_class))][:most])
        return self.train.take(np.array(chosen, int))

    def halves(self) -> list[np.ndarray]:
        return np.split(self.order, [len(self.order) // 2])

    def renumbered(self, first: int) -> "Data":
        train, test = (Batch(batch.features, batch.truth + first) for batch in (self.train, self.test))
        return Data(train, test, self.order + first, self.sessions)


@dataclass(frozen=True)
class Stream:
    sessions: Sequence[Batch]
    test: Batch
    novel_only: bool = False  # whether the method is told that no class returns

    @classmethod
    def of(cls, test: Batch, first: Batch, *later: Batch) -> Self:
        sessions = [batch.shuffled() for batch in (first.labelled(), *later)]
        return cls(sessions, test.take(np.isin(test.truth, np.concatenate([batch.truth for batch in sessions]))))

    def told(self) -> Self:
        return replace(self, novel_only=True)


def disjoint(data: Data) -> Stream:
    """Equal groups of classes, one group a session."""
    return Stream.of(data.test, *map(data.rows, np.array_split(data.order, data.sessions)))


def mixed(data: Data) -> Stream:
    """80% of the classes are labelled. One session has the last fifth of their rows, and the other classes."""
    known, new = np.split(data.order, [len(data.order) * 4 // 5])
    return Stream.of(data.test, data.rows(known, stop=0.8), data.rows(known, 0.8) + data.rows(new))


def recurring(data: Data) -> Stream:
    """Half of the classes are labelled. Five sessions each have new ones, and 5% of the rows of every earlier one."""
    known, rest = data.halves()
    batches = [data.rows(known, stop=0.75)]
    for start, new in zip(np.arange(15, 20) / 20, np.array_split(rest, 5), strict=True):
        batches.append(data.rows(new, stop=0.75) + data.rows(known, start, start + 0.05))
        known = np.r_[known, new]
    return Stream.of(data.test, *batches)


def pooled(data: Data, sessions: int = 1) -> Stream:
    """The rows of `recurring`, with the unlabelled ones dealt out at random to so many sessions."""
    stream = recurring(data)
    first, second, *later = stream.sessions
    return replace(stream, sessions=[first, *sum(later, second).dealt(sessions)])


def trickle(data: Data) -> Stream:
    """As `pooled`, in 20 sessions: a class arrives a few rows at a time."""
    return pooled(data, 20)


def few(data: Data) -> Stream:
    """`recurring` with five labels a class. The other rows of its session 0 are dealt out to the later ones."""
    stream = recurring(data)
    first, *later = stream.sessions
    is_labelled = np.isin(np.arange(len(first.truth)), _first_of_each(first.truth, 5))
    dealt = first.take(~is_labelled).dealt(len(later))
    return replace(stream, sessions=[first.take(is_labelled), *map(Batch.__add__, later, dealt)])


def quiet(data: Data, new: int = 0, labelled: float = 0.6) -> Stream:
    """Half of the classes are labelled. One session has the rest of their rows, and so many ``new`` classes."""
    known, rest = data.halves()
    return Stream.of(data.test, data.rows(known, stop=labelled), data.rows(known, labelled) + data.rows(rest[:new]))


def steady(data: Data, new: int = 2, sessions: int = 10) -> Stream:
    """A survey under way. Each session has more of every class so far, and 40% of the rows of a few ``new`` ones."""
    known, rest = data.halves()
    batches = [data.rows(known, stop=0.4)]
    edges = np.linspace(0.4, 1, sessions + 1)
    for turn in range(sessions):
        arriving = rest[turn * new : (turn + 1) * new]
        batches.append(data.rows(arriving, stop=0.4) + data.rows(known, edges[turn], edges[turn + 1]))
        known = np.r_[known, arriving]
    return Stream.of(data.test, *batches)


def some(data: Data, returning: int, new: int) -> Stream:
    """Half of the classes are labelled. One session has a few of them and a few new ones, with as many rows each."""
    known, rest = data.halves()
    return Stream.of(data.test, data.rows(known, stop=0.6), data.rows([*known[:returning], *rest[:new]], 0.6))


def rare(data: Data, rare: int) -> Stream:
    """Half of the classes are labelled. Five sessions have more of those, and two rows of each ``rare`` class."""
    known, rest = data.halves()
    by_class = [np.flatnonzero(data.train.truth == name) for name in rest]
    chosen = np.array([of_class[:10] for of_class in by_class if len(of_class) >= 10], int)[:rare].reshape(-1, 5, 2)
    batches = [
        data.rows(known, 0.6 + 0.08 * turn, 0.68 + 0.08 * turn) + data.train.take(chosen[:, turn].ravel())
        for turn in range(5)
    ]
    return Stream.of(data.test, data.rows(known, stop=0.6), *batches)


def across(sets: Sequence[Data], classes: Sequence[int]) -> Stream:
    """Disjoint sessions of so many classes each, from the data sets in turn; at most 50 rows a class."""
    sets = [data.renumbered(10_000 * number) for number, data in enumerate(sets)]
    used, batches = [0] * len(sets), []
    for session, count in enumerate(classes):
        turn = session % len(sets)
        batches.append(sets[turn].rows(sets[turn].order[used[turn] :][:count], most=50))
        used[turn] += count
    tests = [data.test.take(_first_of_each(data.test.truth, 10)) for data in sets]
    return Stream.of(sum(tests[1:], tests[0]), *batches)


def eleven_sessions(folder: Path) -> Stream:
    """550 classes of birds, Tiny-ImageNet and cars. A fixed random layer widens the rows to 768 columns."""
    sets = [Data.load(folder / f"{name}.npz", validation=False) for name in ("cub", "tiny", "cars")]
    stream = across(sets, [50] * 11)
    mixing = np.random.default_rng(0).standard_normal((384, 384), np.float32) / np.float32(384**0.5)
    *sessions, test = (
        replace(batch, features=np.hstack([batch.features, np.tanh(batch.features @ mixing)]))
        for batch in [*stream.sessions, stream.test]
    )
    return Stream(sessions, test, novel_only=True)


def _first_of_each(classes: np.ndarray, most: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(classes == name)[:most] for name in np.unique(classes)])


@dataclass(frozen=True)
class Outcome:
    score: Score
    assigned: list[Assignment]
    predicted: Assignment
    learner: fac.Learner


@dataclass(frozen=True)
class Runner:
    method: str = DEFAULT_METHOD
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    true_counts: bool = False

    def __call__(self, stream: Stream) -> Outcome:
        learner = fac.Learner(self.method, seed=self.seed, settings=self.settings, device="cpu")
        assigned, met = [], set[int]()
        for batch in stream.sessions:
            k = len(set(batch.truth.tolist()) - met) if self.true_counts and batch.labels is None else None
            met |= set(batch.truth.tolist())
            told = stream.novel_only
            assigned.append(
                learner.learn(
                    batch.features, batch.labels, groups=batch.groups, sites=batch.sites, k=k, novel_only=told
                )
            )
        predicted = learner.predict(stream.test.features)
        truth = [batch.truth for batch in stream.sessions]
        if choose_matching(truth, "auto") == "session":  # which rests on what each session said of its own rows
            given = [learner._table.successors(result.categories) for result in assigned]
        else:
            assigned = list(learner.assignments)
            given = [result.categories for result in assigned]
        return Outcome(fac.score(truth, given, stream.test.truth, predicted.categories), assigned, predicted, learner)


def imported(stream: Stream, store: Path) -> list[np.ndarray]:
    """Fill a store. An image's id is its row number. Returns each session's true classes as text."""
    for session, batch in [*enumerate(stream.sessions), ("test", stream.test)]:
        columns = {name: column for name, column in vars(batch).items() if column is not None}
        np.savez(file := store / f"{session}.npz", **columns)
        fac.import_features(file, session, store=store)
    return [batch.truth.astype(str) for batch in stream.sessions]
