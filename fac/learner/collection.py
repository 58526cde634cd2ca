"""Every image of the sessions so far, for the method that concludes from them all."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

import numpy as np

from fac.core.groups import first_rows
from fac.core.types import State


class SessionImages(NamedTuple):
    """The features and context of one session's n images."""

    features: np.ndarray  # (n, d) from `embed_features`, or (n, 0) where they are gone or not needed
    groups: np.ndarray  # (n,) from 0 to below n, and equal within one of the user's bursts
    sites: np.ndarray  # (n,) text
    times: np.ndarray  # (n,) in seconds, or NaN
    bursts: np.ndarray  # (n,) from 0, and equal for the images that count as one row
    p_animal: np.ndarray  # (n,) as in `Batch`

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        groups: list[str],
        sites: list[str],
        times: np.ndarray,
        bursts: np.ndarray,
        p_animal: np.ndarray,
    ) -> Self:
        return cls(features, np.array(first_rows(groups)), np.array(sites), times, bursts, p_animal)

    @classmethod
    def without_features(cls, bursts: np.ndarray) -> Self:
        count = len(bursts)
        unknown = np.full(count, np.nan)
        return cls(np.zeros((count, 0), np.float32), np.arange(count), np.full(count, ""), unknown, bursts, unknown)

    @property
    def has_features(self) -> bool:
        return self.features.shape[1] > 0

    def read(self) -> Self:
        return self


class StoredSession(NamedTuple):
    """A session that stays in the store until its images are needed."""

    bursts: np.ndarray
    read: Callable[[], SessionImages]


@dataclass(frozen=True)
class Collection:
    """N images, numbered through the sessions."""

    sessions: tuple[SessionImages | StoredSession, ...] = ()
    categories: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # (N,) ids, or -1 for a junk image
    is_supervised: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))  # (N,) by a label, or a person's word
    confidence: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # (N,)
    status: np.ndarray = field(default_factory=lambda: np.zeros(0, "U10"))  # (N,)

    def __len__(self) -> int:
        return len(self.categories)

    @property
    def starts(self) -> np.ndarray:
        """The first image of each session, and then N."""
        return np.cumsum([0, *(len(session.bursts) for session in self.sessions)])

    @property
    def session_of_image(self) -> np.ndarray:
        """(N,)"""
        return np.repeat(np.arange(len(self.sessions)), np.diff(self.starts))

    @property
    def bursts(self) -> np.ndarray:
        """(N,) equal for the images of a session that count as one row."""
        return np.concatenate([session.bursts for session in self.sessions]) + self.starts[self.session_of_image]

    def without_features(self) -> Self:
        return replace(self, sessions=tuple(SessionImages.without_features(images.bursts) for images in self.sessions))

    def to_state(self) -> State:
        state = {column.name: getattr(self, column.name) for column in fields(self)[1:]}
        for number, images in enumerate(self.sessions):
            state |= {f"{number}.{name}": array for name, array in images.read()._asdict().items()}
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        count = sum(name.endswith(".features") for name in state)
        sessions = tuple(
            SessionImages(*(state[f"{number}.{name}"] for name in SessionImages._fields)) for number in range(count)
        )
        return cls(
            sessions, state["categories"], state["is_supervised"], state["confidence"], state["status"].astype("U10")
        )
