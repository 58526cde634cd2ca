"""Both papers' figures for a whole run, from its categories after each session."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.core.errors import FacError
from fac.core.types import Item
from fac.evaluation.scoring import Matching, Score, count_error, forgetting, score
from fac.store.spaces import Space


@dataclass(frozen=True)
class Figures:
    """Percentages, as in `Score`. The four of the proxy-anchor paper are always under the joint matching."""

    matching: Matching
    test_images: int
    last: float
    old: float | None
    new: float | None
    forgetting: float | None
    count_error: float
    m_all: float
    m_o: float | None  # on the classes of session 0
    m_f: float | None  # their greatest fall since then
    m_d: float | None  # the mean, over the later sessions, on the classes that each brought
    found: list[int]
    true: list[int]
    assigned: list[float | None]  # the accuracy of each session's pseudo-labels
    overall: list[float | None]  # after each session, on all classes so far
    matrix: list[list[float | None]]  # [t][s]: after session t, on the classes that session s brought


def with_truth(test: Sequence[Item]) -> list[Item]:
    if not (items := [item for item in test if item.truth]):
        raise FacError("there is no test set with true classes; add one with fac extract --test or fac import --test")
    return items


def leak_notes(space: Space, first: Sequence[Item]) -> list[str]:
    if not first or space.adapted_within(first):
        return []
    return [f"the space {space.name!r} was adapted on other labels than session 0's, which may flatter its figures"]


def figures_of(
    truth: Sequence[Sequence[str]],
    assigned: Sequence[np.ndarray],
    test_truth: Sequence[str],
    predicted: Sequence[np.ndarray],
    matching: Matching,
) -> Figures:
    """``truth`` and ``assigned`` are of each session's images, and ``predicted`` of the test set after each."""
    *sessions, wanted = _numbered([*([name for name in names if name] for names in truth), test_truth])
    given = [categories[np.array(names) != ""].astype(str) for names, categories in zip(truth, assigned, strict=True)]
    guesses = [categories.astype(str) for categories in predicted]
    final = score(sessions, given, wanted, guesses[-1], matching=matching)

    def history(how: Matching) -> list[Score | None]:
        return [
            score(sessions[:end], given[:end], wanted, guess, matching=how)
            if np.isin(wanted, np.concatenate(sessions[:end])).any()
            else None
            for end, guess in enumerate(guesses, 1)
        ]

    scores = history(final.matching)
    joint = scores if final.matching == "joint" else history("joint")
    assert joint[-1] is not None
    matrix: list[list[float | None]] = [then.by_session if then else [None] * end for end, then in enumerate(scores, 1)]
    olds = [then.old for then in joint if then and then.old is not None]
    news = [figure for figure in joint[-1].by_session[1:] if figure is not None]
    found = np.diff([len(np.unique(np.concatenate(assigned[: end + 1]))) for end in range(len(assigned))]).tolist()
    return Figures(
        matching=final.matching,
        test_images=int(np.isin(wanted, np.concatenate(sessions)).sum()),
        last=final.last,
        old=final.old,
        new=final.new,
        forgetting=forgetting(matrix),
        count_error=count_error(found, final.true),
        m_all=joint[-1].last,
        m_o=joint[-1].old,
        m_f=olds[0] - min(olds[1:]) if olds[1:] else None,
        m_d=sum(news) / len(news) if news else None,
        found=found,
        true=final.true,
        assigned=final.assigned,
        overall=[then.last if then else None for then in scores],
        matrix=matrix,
    )


def _numbered(groups: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """Class names as numbers in natural order, so that ties in a match fall as they do for numbered classes."""

    def natural(name: str) -> tuple[str, str]:
        return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name

    number_of = {name: number for number, name in enumerate(sorted(set().union(*groups), key=natural))}
    return [np.array([number_of[name] for name in group]) for group in groups]
