"""The published ways of cutting a labelled data set into sessions. Only session 0 keeps its labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fac.core.digests import random_stream
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Item

_USUAL_SESSIONS = {"disjoint": 4, "recurring": 6, "happy": 6}
_MOST_SESSIONS = 1000  # a round number
# The share of each labelled class that the recurring protocol spreads over the later sessions.
_RETURNING = 0.25
# Under Happy's, the shares of a class in the session that brings it and in each later one: 400 and 25 of 500.
_HAPPY_FIRST, _HAPPY_LATER = 0.8, 0.05


@dataclass(frozen=True)
class SplitProtocol:
    """``disjoint-T``: equal groups of classes, one a session (Freeze and Cluster).

    ``recurring-T``: half of the classes first; every later session has new ones, and a few images of each earlier one.

    ``8:2``, ``8:1:1``…: that ratio of the classes, and of the first classes' images (the proxy-anchor paper).
    """

    name: str
    sessions: int
    ratio: tuple[int, ...] = ()

    @staticmethod
    def parse(text: str, sessions: int | None = None) -> "SplitProtocol":
        if re.fullmatch(r"[1-9][0-9]{0,2}(:[1-9][0-9]{0,2})+", text):
            ratio = tuple(map(int, text.split(":")))
            protocol = SplitProtocol(text, len(ratio), ratio)
        elif named := re.fullmatch(r"(disjoint|recurring|happy)(?:-([0-9]{1,9}))?", text):
            name, suffix = named.groups()
            count = _USUAL_SESSIONS[name] if sessions is None else sessions
            kind = HappyProtocol if name == "happy" else SplitProtocol
            protocol = kind(name, int(suffix) if suffix else count)
        else:
            raise FacError(
                f"unknown protocol {text!r}; give disjoint, recurring, happy, or a ratio such as 8:2 or 8:1:1"
            )
        if sessions not in (None, protocol.sessions):
            raise FacError(f"the protocol {text} has {counted(protocol.sessions, 'session')}; leave out --sessions")
        least = 1 if protocol.name == "disjoint" else 2
        if not least <= protocol.sessions <= _MOST_SESSIONS:
            raise FacError(f"a benchmark cannot have {protocol.sessions} sessions; give {least} to {_MOST_SESSIONS}")
        return protocol

    @classmethod
    def choose(cls, text: str | None, sessions: int | None, *, usual: str) -> "SplitProtocol":
        """The data set's ``usual`` protocol fills in what is not given."""
        standard = cls.parse(usual)
        if text in (None, standard.name) and sessions is None:
            return standard
        return cls.parse(text or ("disjoint" if standard.ratio else standard.name), sessions)

    def __str__(self) -> str:
        return self.name if self.ratio else f"{self.name}-{self.sessions}"

    def groups(self, order: Sequence[str]) -> list[list[str]]:
        """Return the classes that each session brings."""
        classes = np.array(order, object)
        if self.ratio:
            groups = np.split(classes, np.cumsum(self.ratio)[:-1] * len(order) // sum(self.ratio))
        elif self.name in ("recurring", "happy"):
            groups = [classes[: len(order) // 2], *np.array_split(classes[len(order) // 2 :], self.sessions - 1)]
        else:
            groups = np.array_split(classes, self.sessions)
        if len(groups[0]) < 2 or not all(map(len, groups)):
            raise FacError(
                f"{counted(len(order), 'class')} are too few for the protocol {self}, with 2 in the first session "
                "and a new one in each other; add classes, or have fewer sessions"
            )
        return [group.tolist() for group in groups]

    def shares(self, first: int) -> np.ndarray:
        """Return the (T - first,) shares of a class's images in session ``first``, which brings it, and later ones.

        They sum to 1. Under a ratio r, a class of session 0 is shared as r is, and a later class keeps
        r[0] / Σr and spreads the rest evenly. Under ``recurring`` each later session gets 0.25 / (T - 1).
        """
        later_sessions = self.sessions - 1 - first
        if self.ratio and first == 0:
            later = np.array(self.ratio[1:]) / sum(self.ratio)
        elif self.ratio:
            later = np.full(later_sessions, (1 - self.ratio[0] / sum(self.ratio)) / max(later_sessions, 1))
        elif self.name == "recurring":
            later = np.full(later_sessions, _RETURNING / (self.sessions - 1))
        else:
            later = np.zeros(later_sessions)
        return np.r_[1 - later.sum(), later]

    def cut(self, items: Sequence[Item], order: Sequence[str], seed: int) -> list[list[Item]]:
        """Return each session's items, by their truth and in ``order``. Classes that it lacks are left out."""
        items_of = defaultdict(list)
        for item in sorted(items, key=lambda item: (item.id, item.hash)):
            items_of[item.truth].append(item)
        sessions: list[list[Item]] = [[] for _ in range(self.sessions)]
        for first, group in enumerate(self.groups(order)):
            for name in group:
                members = items_of[name]
                rows = random_stream(seed, "returning images", name).permutation(len(members))
                for session, part in enumerate(self._deal(rows, first, random_stream(seed, "draws", name)), first):
                    label = name if session == 0 else ""
                    sessions[session] += (replace(members[row], label=label) for row in sorted(part))
        return sessions

    def describes(self, truth: Sequence[Sequence[str]]) -> bool:
        """Whether sessions with these classes are known to be of this protocol, without cutting them again."""
        return False

    def _deal(self, rows: np.ndarray, first: int, random: np.random.Generator) -> list[np.ndarray]:
        """Share a class's shuffled rows among session ``first``, which gets at least one, and the later ones."""
        ends = np.maximum(np.round(np.cumsum(self.shares(first)) * len(rows)), 1).astype(int)
        return np.split(rows, ends[:-1])


class HappyProtocol(SplitProtocol):
    """``happy-T``: the classes of ``recurring-T``, with the shares of Ma et al. (2024).

    Each session draws its returning images afresh, and some images are in none. So cutting again gives other sessions.
    """

    def describes(self, truth: Sequence[Sequence[str]]) -> bool:
        if len(truth) != self.sessions:
            return False
        order = list(dict.fromkeys(name for names in truth for name in names))
        counts = [Counter(names) for names in truth]
        for first, group in enumerate(self.groups(order)):
            for name in group:
                *before, brought = (count[name] for count in counts[: first + 1])
                expected = brought * _HAPPY_LATER / _HAPPY_FIRST
                if any(before) or not brought or any(abs(then[name] - expected) > 1 for then in counts[first + 1 :]):
                    return False
        return True

    def _deal(self, rows: np.ndarray, first: int, random: np.random.Generator) -> list[np.ndarray]:
        brought = max(round(_HAPPY_FIRST * len(rows)), 1)
        returning = max(round(_HAPPY_LATER * len(rows)), 1)
        pool = rows if first else rows[brought:]  # a labelled image never returns
        return [rows[:brought], *(random.permutation(pool)[:returning] for _ in range(first + 1, self.sessions))]


def happy_order(listed: Sequence[str], seed: int) -> list[str]:
    """Keep the publisher's first half, and shuffle the rest as the code of Ma et al. does. Its seed is 0."""
    labelled, later = listed[: len(listed) // 2], listed[len(listed) // 2 :]
    return [*labelled, *(later[place] for place in np.random.RandomState(seed % 2**32).permutation(len(later)))]


def shuffle_classes(classes: Collection[str], seed: int) -> list[str]:
    names = sorted(classes)
    return [names[position] for position in random_stream(seed, "class order").permutation(len(names))]
