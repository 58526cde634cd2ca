"""A run's newest state in one file, so that a command need not read every session and decision."""

from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np

from fac.core.decisions import Heading
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.version import __version__
from fac.learner.assignment_table import Moves
from fac.runs.concluded.applied_log import AppliedLog
from fac.runs.concluded.history import History
from fac.runs.concluded.own_assignments import OwnAssignments
from fac.runs.decided.annotations import AnnotatedClass
from fac.runs.decided.log import Log
from fac.store.codecs import read_raw, reading_hdf5, writing_hdf5
from fac.store.contents import FORMAT
from fac.store.index import stamp_of_files
from fac.store.root import Store
from fac.store.runs import Run

_STATUSES = np.array(["labelled", "confident", "doubtful", "unfamiliar"])


@dataclass(frozen=True)
class _Snapshot:
    headings: list[Heading]
    notes: list[list[str]]
    waiting: dict[int, int]
    applied: AppliedLog
    order: np.ndarray  # of its own assignments, which takes long to sort


def save_index(name: str, run: Run, history: History) -> None:
    """Save the ``history``, which must be at the end of the run, unless the index is up to date."""
    own, path = history.own, history.store.index.run_path(name)
    stamp = _stamp(history.store, run, len(history.log))
    with suppress(FacError, OSError), reading_hdf5(path, "") as file:
        if file.attrs["stamp"] == stamp:
            return
    snapshot = _Snapshot(history.log.headings, history.session_notes, history.waiting, history.applied_log, own.order)
    # A command that has done its work does not fail for want of room for this, nor for a name that is not Unicode.
    with suppress(OSError, UnicodeError), writing_hdf5(path) as file:
        file.attrs.update(stamp=stamp, entries=len(history.log))
        file["snapshot"] = np.frombuffer(msgspec.msgpack.encode(snapshot, enc_hook=_encode_array), np.uint8)


def load_index(store: Store, name: str, run: Run) -> tuple[History, int] | None:
    """Return the history at the run's end, and how many entries the index has. None if it is missing or stale."""
    try:
        with reading_hdf5(store.index.run_path(name), "") as file:
            if file.attrs["stamp"] != _stamp(store, run, int(file.attrs["entries"])):
                return None
            snapshot = msgspec.msgpack.decode(read_raw(file, "snapshot").data, type=_Snapshot, dec_hook=_decode_array)
    except (FacError, OSError, msgspec.DecodeError):
        return None

    own = snapshot.applied.own
    own.order = snapshot.order
    log = Log(store.reviews, snapshot.headings) if run.reviewed else Log()
    history = History(store, store.space(run.space), log, run.numbers)
    history.steps, history.session_notes, history.waiting = list(run.steps), snapshot.notes, snapshot.waiting
    history.own, history.applied_log = own, snapshot.applied
    _apply_newer_entries(history, log.headings[len(snapshot.headings) :])
    return history, len(snapshot.headings)


def _apply_newer_entries(history: History, newer: list[Heading]) -> None:
    """Plain entries are applied on top. An undoing, a merge or a dispute needs the whole log again."""
    is_plain = all(each.decisions and not each.is_concurrent and each.after < len(history.steps) for each in newer)
    if newer and (history.applied_log.disputes or not is_plain):
        history.reapply_log()
        return
    for entry in (history.log.entry(heading.number) for heading in newer):
        for position, decision in enumerate(entry.decisions):
            history.apply_decision(decision, entry, position)


def _stamp(store: Store, run: Run, entries: int) -> str:
    results = stamp_of_files(store.results.folder, (f"{step.key}.h5" for step in run.steps))
    log = stamp_of_files(store.reviews.folder, (f"{number:06}.json" for number in range(1, entries + 1)))
    # A field that an index lacks would be read as empty, or would keep it from being read at all.
    layout = [each.name for kind in (_Snapshot, OwnAssignments, Moves, AnnotatedClass) for each in fields(kind)]
    return digest(__version__, FORMAT, layout, run.reviewed, results, entries, log)


def _encode_array(array: np.ndarray) -> tuple[Any, ...]:
    """To halve the file, integers are stored in 32 bits, and the only text, the statuses, as numbers."""
    if array.dtype.kind == "U":
        stored = (array[:, None] == _STATUSES).argmax(1).astype(np.int8)
    else:
        stored = array.astype(np.int32) if array.dtype == np.int64 else array
    return array.dtype.str, stored.dtype.str, array.shape, stored.tobytes()


def _decode_array(_kind: type, encoded: Any) -> np.ndarray:
    dtype, stored_dtype, shape, content = encoded
    stored = np.frombuffer(content, stored_dtype).reshape(shape)
    return _STATUSES.take(stored) if np.dtype(dtype).kind == "U" else stored.astype(dtype)
