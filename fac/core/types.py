"""The plain types that pass between layers: sessions, images and their assignments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from typing import Final, Literal

import numpy as np

from fac.core.errors import FacError
from fac.core.text import MISSING
from fac.core.times import clock_seconds, time_of

StrPath = str | PathLike[str]

TEST: Final = "test"
SessionKey = int | Literal["test"]
_SESSION_LIMIT = 1_000_000  # six digits, as in a manifest's session column

# What a detector, or a person, may say of a frame that shows no animal.
EMPTY, PERSON, VEHICLE = "empty", "person", "vehicle"

# All that is remembered between sessions is named arrays, so that it is stored without pickle.
State = Mapping[str, np.ndarray]


def is_empty_name(name: str) -> bool:
    """Whether a class is that of the frames without an animal, as the field's tools spell it."""
    return name.casefold() in (EMPTY, "blank", "nothing", "no animal")


def advise_replace(key: SessionKey) -> str:
    """Advise on making a session anew from its source. It names the commands, as `fac add` has no such option."""
    option = "--test" if key == TEST else f"--session {key}"
    return f"give the source to fac extract or fac import again, with {option} --replace"


def session_title(session: SessionKey) -> str:
    return "the test set" if session == TEST else f"session {session}"


def checked_session(session: object) -> SessionKey:
    if isinstance(session, int | np.integer) and 0 <= session < _SESSION_LIMIT:
        return int(session)
    if session == TEST:
        return TEST
    raise FacError(f"the session cannot be {session!r}; give a whole number from 0, or the test set")


@dataclass(frozen=True, slots=True)
class Item:
    """One image, or one row of imported features. An empty string means "none"."""

    id: str
    path: str = ""
    source: str = ""  # the resolved path of the folder, manifest or feature file that listed it
    label: str = ""  # supervision
    truth: str = ""  # for evaluation only
    group: str = ""
    hash: str = ""  # SHA-256 of the content, box included
    stamp: str = ""  # the file's size and time when it was hashed
    box: str = ""  # "left,top,width,height" within the file: in pixels, or as fractions if none is above 1
    frame: str = ""  # its number, from 0, if the file is a clip
    taken: str = ""  # the time that the file itself records; empty until that has been read
    excluded_as: str = ""  # `EMPTY`, `PERSON` or `VEHICLE`, for an excluded frame: listed but not embedded
    subject: str = ""  # for a fixed camera's frame without a `box`: where it differs from its scene, as fractions
    p_animal: float | None = None  # the probability, by its pixels, that an animal is there
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def site(self) -> str:
        """The site, from a manifest's column of that name in any case."""
        for name, cell in self.columns.items():
            if name.lower() == "site":
                return "" if cell in MISSING else cell
        return ""

    @property
    def deployment(self) -> str:
        """The deployment's id, from a package or from a manifest's column."""
        cells = (cell for name, cell in self.columns.items() if name.lower() in ("deployment", "deploymentid"))
        return next((cell for cell in cells if cell not in MISSING), "")

    @property
    def time(self) -> datetime | None:
        """When it was taken, from a manifest's column or else from the file."""
        return time_of(self.columns, self.taken)

    @property
    def part(self) -> str:
        """Which frame and box of its file it is; empty for the whole of a photo."""
        return f"{self.frame}@{self.box}".rstrip("@") if self.frame else self.box

    @property
    def place(self) -> tuple[str, str]:
        return self.path, self.part


def item_times(items: Iterable[Item]) -> np.ndarray:
    """(n,) each item's time on the clock, in seconds since 1970, or NaN."""
    return np.array([clock_seconds(item.time) for item in items], float)


def distinct_images(items: Iterable[Item]) -> list[Item]:
    """Keep one item for each content hash: the last of its copies, in the place of the first."""
    return list({item.hash: item for item in items}.values())


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that could not be read."""

    path: str
    reason: str


@dataclass(frozen=True)
class Assignment:
    """The category of each of n rows."""

    categories: np.ndarray  # (n,) the best guess, however doubtful
    confidence: np.ndarray  # (n,) from 0 to 1
    status: np.ndarray  # (n,) "labelled", "confident", "doubtful" or "unfamiliar"


@dataclass(frozen=True)
class SessionAssignment(Assignment):
    """A session's own rows, with what review needs to take them out of the statistics again."""

    pseudo_labels: np.ndarray  # (n,) the category whose statistics hold the row, or -1
    groups: np.ndarray  # (n,) from 0; equal for rows that counted as one


def no_rows(*shape: int) -> np.ndarray:
    return np.zeros((0, *shape), np.int64)


@dataclass(frozen=True)
class Reassignments:
    """What a session changed in the sessions before it. Categories are ids."""

    rows: np.ndarray = field(default_factory=no_rows)  # (m,) images, numbered through all the sessions
    categories: np.ndarray = field(default_factory=no_rows)  # (m,) where each is now
    confidence: np.ndarray = field(default_factory=no_rows)  # (m,)
    status: np.ndarray = field(default_factory=no_rows)  # (m,)
    # (j, 2) a category that is no more, and the one that takes the rest of its rows
    merges: np.ndarray = field(default_factory=lambda: no_rows(2))
    groups: np.ndarray = field(default_factory=lambda: no_rows(2))  # (m, 2) format 2's rows: a session and a group


@dataclass(frozen=True)
class StoredCorrections:
    """How review had changed the earlier sessions by the time that a session was learnt. Categories are ids."""

    rows: np.ndarray  # (m,) images, numbered through all the sessions
    categories: np.ndarray  # (m,)
    pseudo_labels: np.ndarray  # (m,) the category whose statistics hold the row, or -1
    discarded: np.ndarray  # every row that was junk in a category that was not
    opened: np.ndarray  # the categories that review had made
    merges: np.ndarray  # (j, 2) as in `Reassignments`
    keys: np.ndarray  # (c,) of the classes that decisions had mentioned
    class_categories: np.ndarray  # (c,) the category of each, or -1 where it had none any more
