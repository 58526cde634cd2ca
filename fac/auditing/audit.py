"""`fac.audit`: draw a sample for a person to label, and say from it how many of the names were right."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from fac.auditing.figures import Audit, list_checks, summarise_audit
from fac.auditing.sampling import draw_sample
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import StrPath
from fac.exchange.destinations import check_output
from fac.exchange.shared_paths import Cell
from fac.exchange.table_files import write_table
from fac.runs.concluded.history import History
from fac.runs.finished_run import FinishedRun
from fac.sources.tables import read_table
from fac.store.draws import Draw
from fac.store.root import DEFAULT_STORE


def audit(
    *,
    draw: int | None = None,
    out: StrPath | None = None,
    seed: int | None = None,
    number: int | None = None,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
) -> Audit:
    """Estimate the accuracy of the names as they stood at the newest draw, or at the one with that ``number``.

    ``draw`` first takes a new random sample of so many images, of those that bear a name and that nobody has checked.
    With a ``seed``, the same state of a store gives the same sample. Earlier audits are kept.

    ``out`` takes a review file of the images that have no answer yet, as CSV, ``.tsv`` or ``.xlsx``. A person writes
    each one's name under ``value``, and `Review.apply` takes the file in. The review page asks about them too.
    """
    _check_options(draw, seed, number)
    finished = FinishedRun(store, run)
    finished.check_reviewed()
    check_output(out, store)
    if out is not None and Path(out).suffix.lower() == ".json":
        raise FacError(f"fac review apply could not read {out}; give a name that ends in .csv, .tsv or .xlsx")
    if draw is not None:
        with finished.store.writing():
            return _begin_audit(FinishedRun(store, run), draw, seed, out)

    draws = finished.store.draws.read()
    if not draws:
        raise FacError("no sample has been drawn yet; begin with fac audit --draw 200 --out audit.csv")
    number = len(draws) if number is None else number
    if not 1 <= number <= len(draws):
        raise FacError(f"there is no audit {number}; this store has {counted(len(draws), 'audit')}, counted from 1")
    history, chosen = finished.history(), draws[number - 1]
    result = summarise_audit(chosen, number, history)
    notes = [] if out is None else _write_form(Path(out), chosen, history)
    return replace(result, notes=result.notes + notes + _note_other_audits(len(draws)))


def _begin_audit(finished: FinishedRun, size: int, seed: int | None, out: StrPath | None) -> Audit:
    finished.check_reviewed()  # again, since the current run may have changed before the lock was taken
    notes = finished.caveats(range(len(finished.steps)))
    history, number = finished.history(), len(finished.store.draws.read()) + 1
    draw = draw_sample(history, size, np.random.default_rng(seed))
    if draw.size < size:
        notes.append(f"there are fewer than {size:,} such images, so the sample is all of them")
    if out is not None:  # first, so that a file which cannot be written leaves no draw behind
        notes += _write_form(Path(out), draw, history)
    finished.store.draws.write(draw)
    return replace(summarise_audit(draw, number, history), notes=notes + _note_other_audits(number))


def _check_options(draw: int | None, seed: int | None, number: int | None) -> None:
    if draw is not None and draw < 1:
        raise FacError(f"a sample cannot have {draw} images; draw 1 or more")
    if draw is not None and number is not None:
        raise FacError("--draw begins a new audit, and --number is for an earlier one; leave one of them out")
    if seed is not None and draw is None:
        raise FacError("--seed goes with --draw; add that, or leave it out")
    if seed is not None and seed < 0:
        raise FacError(f"the seed cannot be {seed}; give 0 or more")


def _note_other_audits(audits: int) -> list[str]:
    return [f"this store has {audits:,} audits, and fac audit --number N shows any of them"] if audits > 1 else []


def _write_form(path: Path, draw: Draw, history: History) -> list[str]:
    """List the images that have no answer yet, without what fac took them for, and return notes.

    A file there that somebody has filled in is kept under another name.
    """
    rows = [check.row for check in list_checks(draw, history) if check.answer is None]
    if not rows:
        raise FacError("every image of that audit has its answer, so there is no file to write; add --draw N")
    sessions, items = history.assignments.sessions.tolist(), history.items()
    parts = [part for part in ("box", "frame") if any(getattr(items[row], part) for row in rows)]
    records: list[list[Cell]] = [
        [sessions[row], items[row].id, items[row].path, "", "", *(getattr(items[row], part) for part in parts)]
        for row in rows
    ]
    notes = []
    if _is_filled_in(path):
        kept = next(other for number in count(1) if not (other := path.with_stem(f"{path.stem}-{number}")).exists())
        path.rename(kept)
        notes.append(f"{path} had been filled in, so that file is now {kept}")
    write_table(path, ["session", "id", "path", "action", "value", *parts], records)
    return notes


def _is_filled_in(path: Path) -> bool:
    """A file that cannot be read as a review file may hold anything."""
    with suppress(FacError):
        known = frozenset({"action", "value"})
        rows = read_table(path, required="action", known=known, may_be_blank=True) if path.is_file() else ()
        return any(row.cells["action"] or row.cells.get("value") for row in rows)
    return bool(path.stat().st_size)
