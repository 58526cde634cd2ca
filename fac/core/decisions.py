"""What a person decided in review, in terms of images, so that any run over them can take it over."""

from dataclasses import dataclass
from typing import Literal

# Decisions know an image by so many hexadecimal digits of its content hash: 64 bits.
HASH_DIGITS = 16


@dataclass(frozen=True)
class CategoryReference:
    """A category as it stood when a decision was made."""

    id: int
    label: str
    size: int
    images: tuple[str, ...]  # a sample


@dataclass(frozen=True)
class Decision:
    """One action, and the fields that it uses:

    name      ``category`` is called ``name``
    merge     ``category`` joins ``target``
    distinct  ``category`` and ``target`` differ
    junk      ``category`` is junk
    keep      ``category`` is right as it is
    move      ``images`` belong to ``target``, and their ``followers`` go with them
    split     ``images`` and ``followers`` leave what remains of ``category``, as ``new_id`` called ``name``
    follow    ``followers`` go to ``target`` from wherever they are, as an answer bears on them
    discard   ``images`` are junk
    restore   ``images``, or ``category``, are junk no longer

    A name or a merge has ``images`` where it only follows from an answer about those.
    """

    action: Literal["name", "merge", "distinct", "junk", "keep", "move", "split", "follow", "discard", "restore"]
    text: str  # in words, for the log
    category: CategoryReference | None = None
    target: CategoryReference | None = None
    name: str = ""
    images: tuple[str, ...] = ()  # those that the person vouched for
    followers: tuple[str, ...] = ()
    new_id: int = 0


@dataclass(frozen=True)
class Entry:
    """One click, one file of decisions, or the undoing of an earlier entry. To undo an undoing is to redo."""

    number: int  # from 1
    time: str
    source: str  # "page", "python" or a file's name
    sessions: tuple[int, ...]  # how many images each session of the run had
    decisions: tuple[Decision, ...] = ()
    undoes: int | None = None
    sheet_rows: tuple[str, ...] = ()  # a digest of each row of the file, so that none is carried out twice

    @property
    def after(self) -> int:
        """The session that it follows, in any run."""
        return len(self.sessions) - 1
