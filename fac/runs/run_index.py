"""A run's newest state in one file, so that a command need not play through every session and decision."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec
import numpy as np

from fac.core.decisions import Heading
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.version import __version__
from fac.learner.placements import Moves
from fac.runs.claims import Claim
from fac.runs.disputes import Dispute, Place
from fac.runs.history import History
from fac.runs.log import Log
from fac.runs.reading import Reading
from fac.runs.said import SpokenClass
from fac.store.codecs import read_raw, reading_hdf5, writing_hdf5
from fac.store.contents import FORMAT
from fac.store.index import stamp_of_files
from fac.store.root import Store
from fac.store.runs import Run

_STATUSES = np.array(["labelled", "confident", "doubtful", "unfamiliar"])
_PLACED_NUMBERS = ("categories", "first_categories", "taught", "groups", "given", "order")
_SAID_NUMBERS = ("held_in", "levels", "is_discarded", "moved_with")
_PLACED = ("starts", "issued", "joins", "labels", "born", "homes", "given_labels")
_SAID = ("classes", "distinct", "former")
_READING = ("claims", "disputes", "suspended", "overruled", "elsewhere", "decided")


@dataclass(frozen=True)
class _IndexCard:
    stamp: str
    headings: list[Heading]
    notes: list[list[str]]
    moves: list[tuple[int, list[tuple[int, int, int]], list[int]]]  # how many, and the rest of each session's
    starts: list[int]
    issued: int
    joins: dict[int, int]
    labels: dict[int, str]
    born: dict[int, int]
    homes: dict[str, int]
    given_labels: list[str]
    left_out: list[int]
    classes: dict[str, SpokenClass]
    distinct: list[tuple[str, str]]
    former: dict[str, str]
    claims: dict[int, Claim]
    disputes: list[Dispute]
    suspended: list[Place]
    overruled: list[Place]
    elsewhere: list[Place]
    decided: int


def save_index(name: str, run: Run, history: History) -> None:
    """``history`` is at the end of the run."""
    placed, reading, path = history.placed, history.reading, history.store.index.run_path(name)
    stamp = _stamp(history.store, run, len(history.log))
    with suppress(FacError), reading_hdf5(path, "") as file:
        if file.attrs["stamp"] == stamp:
            return
    parts = ((placed, _PLACED), (reading.said, _SAID), (reading, _READING))
    card = _IndexCard(
        stamp=stamp,
        headings=history.log.headings,
        notes=history.session_notes,
        moves=[(len(moves.sources), moves.joins, moves.founded.tolist()) for moves in placed.moves],
        left_out=placed.left_out.tolist(),
        **{field: getattr(owner, field) for owner, fields in parts for field in fields},
    )
    numbers = [getattr(placed, column) for column in _PLACED_NUMBERS]
    numbers += [getattr(reading.said, column) for column in _SAID_NUMBERS]
    numbers.append((placed.status[:, None] == _STATUSES).argmax(1))
    # A command that has done its work does not fail for want of room for this. Nor for a name that is not Unicode.
    with suppress(OSError, UnicodeError), writing_hdf5(path) as file:
        file.attrs["stamp"] = stamp
        file["card"] = np.frombuffer(msgspec.json.encode(card), np.uint8)
        file["numbers"] = np.array(numbers, np.int32)
        file["moves"] = np.hstack([np.stack([moves.sources, moves.targets]) for moves in placed.moves]).astype(np.int32)
        file["hashes"], file["confidence"] = placed.hashes, placed.confidence


def indexed_history(store: Store, name: str, run: Run) -> tuple[History, int] | None:
    """At the end of the run, with the number of entries that the index lacks. None if it is missing or out of date."""
    try:
        with reading_hdf5(store.index.run_path(name), "") as file:
            card = msgspec.json.decode(read_raw(file, "card").data, type=_IndexCard)
            if card.stamp != _stamp(store, run, len(card.headings)):
                return None
            numbers, moves, hashes, confidence = (
                read_raw(file, part) for part in ("numbers", "moves", "hashes", "confidence")
            )
    except (FacError, msgspec.DecodeError):
        return None

    history = History(store, store.space(run.space), Log(store.reviews, card.headings) if run.reviewed else Log())
    history.numbers, history.steps, history.session_notes = run.numbers, list(run.steps), card.notes
    placed = history.placed
    placed.hashes, placed.confidence, placed.status = hashes, confidence, _STATUSES.take(numbers[-1])
    placed.left_out = np.array(card.left_out, np.int64)
    ends = np.cumsum([count for count, _, _ in card.moves]).tolist()
    placed.moves = [
        Moves(moves[0, end - count : end], moves[1, end - count : end], joins, np.array(founded, np.int64))
        for (count, joins, founded), end in zip(card.moves, ends, strict=True)
    ]
    reading = history.reading = Reading(placed, run.steps[-1].key)
    for owner, fields in ((placed, _PLACED), (reading.said, _SAID), (reading, _READING)):
        vars(owner).update({field: getattr(card, field) for field in fields})
    for column, values in zip(_PLACED_NUMBERS, numbers, strict=False):
        setattr(placed, column, values.astype(np.int64))
    for column, values in zip(_SAID_NUMBERS, numbers[len(_PLACED_NUMBERS) :], strict=False):
        setattr(reading.said, column, values.astype(getattr(reading.said, column).dtype))

    newer = history.log.headings[len(card.headings) :]
    _catch_up(history, newer)
    return history, len(newer)


def _catch_up(history: History, newer: list[Heading]) -> None:
    is_plain = all(each.decisions and not each.is_concurrent and each.after < len(history.steps) for each in newer)
    if newer and (history.reading.disputes or not is_plain):
        history.read_again()
        return
    for entry in (history.log.entry(heading.number) for heading in newer):
        for position, decision in enumerate(entry.decisions):
            history.take(decision, entry, position)


def _stamp(store: Store, run: Run, entries: int) -> str:
    results = stamp_of_files(store.results.folder, (f"{step.key}.h5" for step in run.steps))
    log = stamp_of_files(store.reviews.folder, (f"{number:06}.json" for number in range(1, entries + 1)))
    return digest(__version__, FORMAT, run.reviewed, results, log)
