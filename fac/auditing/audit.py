"""`fac.audit`: draw a sample for a person to label, and say from it how many of the names were right."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fac.auditing.answers import checks_of
from fac.auditing.figures import Audit, audit_of
from fac.auditing.form import write_form
from fac.auditing.sampling import draw_from
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import StrPath
from fac.exchange.destinations import check_output
from fac.exchange.table_files import check_writable
from fac.runs.finished_run import FinishedRun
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
    """The accuracy of the names as they stood at the newest draw, or at the one with that ``number``.

    ``draw`` first takes a new random sample of so many images, of those that bear a name and that nobody has checked.
    With a ``seed``, the same state of a store gives the same sample. Earlier audits are kept.

    ``out`` takes a review file of the images that have no answer yet, as CSV, ``.tsv`` or ``.xlsx``. A person writes
    each one's name under ``value``, and `Review.apply` takes the file in. The review page asks about them too.
    """
    _check_options(draw, seed, number)
    finished = _reviewed_run(store, run)
    if out is not None:
        check_output(out, store)
        _check_can_be_read_back(Path(out))
    if draw is not None:
        with finished.store.writing():
            return _draw(_reviewed_run(store, run), draw, seed, out)

    draws = finished.store.draws.read()
    if not draws:
        raise FacError("no sample has been drawn yet; begin with fac audit --draw 200 --out audit.csv")
    number = len(draws) if number is None else number
    if not 1 <= number <= len(draws):
        raise FacError(f"there is no audit {number}; this store has {counted(len(draws), 'audit')}, counted from 1")
    history, chosen = finished.history(), draws[number - 1]
    result, notes = audit_of(chosen, number, history), []
    if out is not None:
        waiting = [check.row for check in checks_of(chosen, history) if check.answer is None]
        if not waiting:
            raise FacError(f"every image of audit {number} has its answer, so there is no file to write; add --draw N")
        notes = write_form(Path(out), waiting, history)
    return replace(result, notes=result.notes + notes + _on_other_audits(len(draws)))


def _draw(finished: FinishedRun, size: int, seed: int | None, out: StrPath | None) -> Audit:
    notes = finished.caveats(range(len(finished.steps)))
    history, number = finished.history(), len(finished.store.draws.read()) + 1
    draw = draw_from(history, size, np.random.default_rng(seed))
    if draw.size < size:
        notes.append(f"there are fewer than {size:,} such images, so the sample is all of them")
    if out is not None:  # first, so that a file which cannot be written leaves no draw behind
        notes += write_form(Path(out), [check.row for check in checks_of(draw, history)], history)
    finished.store.draws.write(draw)
    return replace(audit_of(draw, number, history), notes=notes + _on_other_audits(number))


def _check_options(draw: int | None, seed: int | None, number: int | None) -> None:
    if draw is not None and draw < 1:
        raise FacError(f"a sample cannot have {draw} images; draw 1 or more")
    if draw is not None and number is not None:
        raise FacError("--draw begins a new audit, and --number is for an earlier one; leave one of them out")
    if seed is not None and draw is None:
        raise FacError("--seed goes with --draw; add that, or leave it out")
    if seed is not None and seed < 0:
        raise FacError(f"the seed cannot be {seed}; give 0 or more")


def _check_can_be_read_back(out: Path) -> None:
    if out.suffix.lower() == ".json":
        raise FacError(f"fac review apply could not read {out}; give a name that ends in .csv, .tsv or .xlsx")
    check_writable(out)


def _reviewed_run(store: StrPath, run: str | None) -> FinishedRun:
    finished = FinishedRun(store, run)
    if not finished.record.reviewed:
        raise FacError(f"the run {finished.name} leaves the review log aside; run fac discover --review first")
    return finished


def _on_other_audits(count: int) -> list[str]:
    return [f"this store has {count:,} audits, and fac audit --number N shows any of them"] if count > 1 else []
