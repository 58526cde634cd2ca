import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import TEST, StrPath
from fac.store.root import DEFAULT_STORE
from fac.uses.finished_run import FinishedRun
from fac.uses.scoring import Matching, count_error, forgetting, score


@dataclass(frozen=True)
class Evaluation:
    """Percentages, as in `Score`."""

    run: str
    session: int
    matching: Matching
    test_images: int
    last: float
    old: float | None
    new: float | None
    forgetting: float | None
    count_error: float
    found: list[int]
    true: list[int]
    assigned: list[float | None]
    overall: list[float | None]  # after each session, on all classes so far
    matrix: list[list[float | None]]  # [t][s]: after session t, on the classes that session s brought
    notes: list[str]


def evaluate(
    session: int | None = None, *, store: StrPath = DEFAULT_STORE, run: str | None = None, matching: Matching = "auto"
) -> Evaluation:
    """Score a run on the store's test set after each session up to ``session``. `score` explains ``matching``."""
    finished = FinishedRun(store, run)
    last = finished.session_number(session)
    test = finished.space.session(TEST)
    if not (test_items := [item for item in test.items() if item.truth]):
        raise FacError("there is no test set with true classes; add one with fac extract --test or fac import --test")
    truth, assigned, found, notes = [], [], [], []
    born: set[int] = set()
    for number in range(last + 1):
        items, assignment = finished.assigned(number)
        names = [item.truth or item.label for item in items]
        if not any(names):
            raise FacError(
                f"session {number} has no true classes to match its categories to; "
                "extract or import it again with --truth, or with a truth column"
            )
        if not all(names):
            notes.append(f"session {number} has {counted(names.count(''), 'image')} without a true class")
        truth.append([name for name in names if name])
        assigned.append(assignment.categories[np.array(names) != ""].astype(str))
        found.append(len(set(assignment.categories.tolist()) - born))
        born.update(assignment.categories.tolist())

    *sessions, wanted = _numbered([*truth, [item.truth for item in test_items]])
    features = test.features(test_items)
    final = score(
        sessions, assigned, wanted, finished.classify(features, last).categories.astype(str), matching=matching
    )
    overall: list[float | None] = []
    matrix: list[list[float | None]] = []
    for end in range(1, last + 1):
        testable = np.isin(wanted, np.concatenate(sessions[:end])).any()
        predicted = finished.classify(features, end - 1).categories.astype(str)
        then = score(sessions[:end], assigned[:end], wanted, predicted, matching=final.matching) if testable else None
        overall.append(then.last if then else None)
        matrix.append(then.by_session if then else [None] * end)
    matrix.append(final.by_session)

    scored = int(np.isin(wanted, np.concatenate(sessions)).sum())
    if left_out := test.summary().images - scored:
        notes.append(f"left out: {counted(left_out, 'test image')} of no class in sessions 0 to {last}")
    return Evaluation(
        run=finished.name,
        session=last,
        matching=final.matching,
        test_images=scored,
        last=final.last,
        old=final.old,
        new=final.new,
        forgetting=forgetting(matrix),
        count_error=count_error(found[1:], final.true),
        found=found[1:],
        true=final.true,
        assigned=final.assigned,
        overall=[*overall, final.last],
        matrix=matrix,
        notes=notes,
    )


def _numbered(groups: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """Class names as numbers in natural order, so that ties in a match fall as they do for numbered classes."""

    def natural(name: str) -> tuple[str, str]:
        return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name

    number_of = {name: number for number, name in enumerate(sorted(set().union(*groups), key=natural))}
    return [np.array([number_of[name] for name in group]) for group in groups]
