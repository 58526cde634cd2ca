"""What a person decided in review. It is about images and names, and so holds in any run over those images."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

# Decisions know an image by so many hexadecimal digits of its content hash: 64 bits.
HASH_DIGITS = 16

BY_REMOVAL, MERGED = "fac remove", ", merged"  # an entry's source, and the end of one

_LABEL = "label:"
_OF_MANY_IMAGES = re.compile(r"\w+ [0-9,]+ images ")  # the start of a text that names no image


def key_of_label(label: str) -> str:
    """Return the key of the class that the images with this label are in."""
    return _LABEL + label


def label_of_key(key: str) -> str:
    """Return the label that a class began with, which is empty for one that began in review."""
    return key.removeprefix(_LABEL) if key.startswith(_LABEL) else ""


@dataclass(frozen=True)
class CategoryReference:
    """A category as it stood when a decision was made."""

    id: int
    label: str
    size: int
    images: tuple[str, ...]  # a sample, by which another run finds it
    key: str = ""  # of the class that it stood for, which is the same in every run
    aliases: tuple[str, ...] = ()  # the keys of the classes that were one with it only by having its name
    is_junk: bool = False
    members: tuple[str, ...] = ()  # the images that the decision annotates, if it is about the whole category


@dataclass(frozen=True)
class Decision:
    """One action, and the fields that it uses:

    name      ``category`` is called ``name``, or has no name if that is empty
    merge     ``category`` is merged into ``target``
    distinct  ``category`` and ``target`` differ
    junk      ``category`` is junk
    keep      ``category`` is right as it is
    move      ``images`` belong to ``target``, and their ``followers`` go with them
    split     ``images`` and ``followers`` leave what remains of ``category``, as ``target`` called ``name``
    follow    ``followers`` go to ``target`` from wherever they are, as an answer bears on them
    discard   ``images`` are junk
    restore   ``images``, or ``category``, are junk no longer
    carry     ``category``'s name or junk mark passes to its members, since the images that it rested on have gone
    """

    action: Literal[
        "name", "merge", "distinct", "junk", "keep", "move", "split", "follow", "discard", "restore", "carry"
    ]
    text: str  # in words, for the log
    category: CategoryReference | None = None
    target: CategoryReference | None = None
    name: str = ""
    images: tuple[str, ...] = ()  # those that the person judged one by one
    followers: tuple[str, ...] = ()
    relabelled: tuple[str, ...] = ()  # the followers that had a label, which a move or split outweighs
    new_id: int = 0  # for a split's target, as the run's results number the categories
    is_inferred: bool = False  # for a name or a merge that only follows from an answer about one image
    is_blind: bool = False  # for an audit's answer: a move, split or discard made without seeing the images' names

    @property
    def references(self) -> list[CategoryReference]:
        return [reference for reference in (self.category, self.target) if reference]

    def hashes(self) -> Iterator[str]:
        """Yield every image that it mentions, some more than once."""
        yield from (*self.images, *self.followers)
        for reference in self.references:
            yield from (*reference.images, *reference.members)

    def with_references(self, change: Callable[[CategoryReference], CategoryReference]) -> Self:
        category, target = (reference and change(reference) for reference in (self.category, self.target))
        return replace(self, category=category, target=target)

    def restricted(self, is_kept: Callable[[str], bool]) -> Self:
        """Make a copy with no trace of the images that are not kept."""

        def kept(hashes: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(filter(is_kept, hashes))

        images, text = kept(self.images), self.text
        if images != self.images and not _OF_MANY_IMAGES.match(text):
            text = "Judged a photo that is not in this store"
        scrubbed = self.with_references(lambda old: replace(old, images=kept(old.images), members=kept(old.members)))
        return replace(
            scrubbed, text=text, images=images, followers=kept(self.followers), relabelled=kept(self.relabelled)
        )


@dataclass(frozen=True)
class Heading:
    """What is known of an entry without reading its decisions."""

    number: int
    uid: str
    after: int
    decisions: int  # how many
    undoes: int | None
    is_concurrent: bool  # whether its author had not seen some of the entries before it
    is_own: bool  # whether a person made it in this copy
    new_id: int  # the highest that it gave out
    sheet_rows: tuple[str, ...]
    sheet_subjects: tuple[str, ...]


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
    sheet_subjects: tuple[str, ...] = ()  # and of the image or category that each is about
    uid: str = ""  # the same in every copy of the project; empty before format 3
    step: str = ""  # the key of the result that the person was looking at
    unseen: tuple[tuple[int, int], ...] = ()  # the first and last of each run of earlier entries of another copy

    @property
    def after(self) -> int:
        """The session that it follows, in any run."""
        return max(len(self.sessions) - 1, 0)

    @property
    def heading(self) -> Heading:
        return Heading(
            number=self.number,
            uid=self.uid,
            after=self.after,
            decisions=len(self.decisions),
            undoes=self.undoes,
            is_concurrent=bool(self.unseen),
            is_own=self.source != BY_REMOVAL and not self.source.endswith(MERGED),
            new_id=max((decision.new_id for decision in self.decisions), default=0),
            sheet_rows=self.sheet_rows,
            sheet_subjects=self.sheet_subjects,
        )

    def has_seen(self, number: int) -> bool:
        """Whether its author knew of that entry, or it is this one."""
        return number <= self.number and not any(first <= number <= last for first, last in self.unseen)

    def restricted(self, is_kept: Callable[[str], bool]) -> Self:
        return replace(self, decisions=tuple(decision.restricted(is_kept) for decision in self.decisions))
