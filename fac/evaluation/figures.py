"""Both papers' figures for a whole run, from its categories after each session."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fac.core.errors import FacError
from fac.core.types import Item
from fac.evaluation.scoring import Matching, Score, choose_matching, count_error, forgetting, score
from fac.learner.assignment_table import AssignmentTable

READS_EARLIER_FEATURES = "reads cached features of earlier sessions again, which the papers' protocols do not allow"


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
    m_all: float  # on all classes
    m_o: float | None  # on the classes of session 0
    m_f: float | None  # their greatest fall since then
    m_d: float | None  # the mean, over the later sessions, on the classes that each brought
    found: list[int]
    true: list[int]
    assigned: list[float | None]  # the accuracy of each session's pseudo-labels
    overall: list[float | None]  # after each session, on all classes so far
    matrix: list[list[float | None]]  # [t][s]: after session t, on the classes that session s brought
    # Happy's "Old" and "New" after the last session, under the joint matching:
    seen: float | None = field(default=None, kw_only=True)  # on all the classes of earlier sessions
    unseen: float | None = field(default=None, kw_only=True)  # on those that it brought


def select_test_images(test: Sequence[Item]) -> list[Item]:
    """Keep the test images that have a true class, of which there must be some."""
    items = [item for item in test if item.truth]
    if not items:
        raise FacError("there is no test set with true classes; add one with fac extract --test or fac import --test")
    return items


def score_run(
    truth: Sequence[Sequence[str]],
    table: AssignmentTable,
    test_truth: Sequence[str],
    predicted: Sequence[np.ndarray],
    matching: Matching,
    *,
    is_reviewed: bool = False,
) -> Figures:
    """Score a run after each of its sessions.

    M_all, M_o, M_f and M_d follow the proxy-anchor paper (section 4.2, equations 8 to 10). With M_o(t) the
    accuracy on session 0's classes after session t, M_f = max_{t > 0} M_o(0) - M_o(t). M_d is the mean over
    the later sessions of the accuracy on the classes that each brought, as it was just after that session.

    Parameters
    ----------
    truth : for each session, (n_t,) its images' classes; "" where that is not known, and the image is not scored
    table : the categories of the sessions' images
    test_truth : (m,) the test set's classes
    predicted : for each session, (m,) the test set's categories after it. With fewer, they are of the last sessions.
    matching : as in `score`
    is_reviewed : whether a person has corrected those

    A category that has been joined to another is scored as that one. A match that is fixed in the session of a
    category's birth rests on that session's own assignments, and any other on the newest assignments.
    """
    assigned = np.split(table.categories, table.starts[1:-1])
    first_assigned = np.split(table.successors(table.first_categories), table.starts[1:-1])
    found = _count_new_categories(assigned if is_reviewed else first_assigned)
    predicted = [table.successors(after_session) for after_session in predicted]
    known_truth = [[name for name in names if name] for names in truth]
    *classes, test_classes = _number_classes([*known_truth, test_truth])
    if not is_reviewed and choose_matching(classes, matching) == "session":
        assigned = first_assigned
    categories = []
    for names, of_session in zip(truth, assigned, strict=True):
        has_class = np.array(names, str) != ""
        categories.append(of_session[has_class].astype(str))
    predictions = [after_session.astype(str) for after_session in predicted]

    final = score(classes, categories, test_classes, predictions[-1], matching=matching)
    scores = _score_after_each(classes, categories, test_classes, predictions, final.matching)
    matrix: list[list[float | None]] = [then.by_session if then else [None] * end for end, then in enumerate(scores, 1)]

    joint = scores
    if final.matching != "joint":
        joint = _score_after_each(classes, categories, test_classes, predictions, "joint")
    final_joint = joint[-1]
    assert final_joint is not None
    on_old = [then.old for then in joint if then and then.old is not None]
    on_arrival = [then.by_session[-1] for then in joint[1:] if then]
    on_new = [accuracy for accuracy in on_arrival if accuracy is not None]
    return Figures(
        matching=final.matching,
        test_images=int(np.isin(test_classes, np.concatenate(classes)).sum()),
        last=final.last,
        old=final.old,
        new=final.new,
        forgetting=forgetting(matrix),
        count_error=count_error(found, final.true),
        m_all=final_joint.last,
        m_o=final_joint.old,
        m_f=on_old[0] - min(on_old[1:]) if len(on_old) > 1 else None,
        m_d=sum(on_new) / len(on_new) if on_new else None,
        found=found,
        true=final.true,
        assigned=final.assigned,
        overall=[then.last if then else None for then in scores],
        matrix=matrix,
        seen=_score_earlier_classes(final_joint, classes, test_classes),
        unseen=final_joint.by_session[-1] if len(classes) > 1 else None,
    )


def _score_after_each(
    classes: Sequence[np.ndarray],
    categories: Sequence[np.ndarray],
    test_classes: np.ndarray,
    predictions: Sequence[np.ndarray],
    matching: Matching,
) -> list[Score | None]:
    """A score is None until a test image's class has appeared, and for a session without predictions."""
    scores: list[Score | None] = [None] * (len(classes) - len(predictions))
    for end, predicted in enumerate(predictions, len(scores) + 1):
        if np.isin(test_classes, np.concatenate(classes[:end])).any():
            scores.append(score(classes[:end], categories[:end], test_classes, predicted, matching=matching))
        else:
            scores.append(None)
    return scores


def _score_earlier_classes(final: Score, classes: Sequence[np.ndarray], test_classes: np.ndarray) -> float | None:
    """The accuracy on all the test rows whose class came before the last session."""
    so_far = [np.isin(test_classes, np.concatenate(classes[:end])).sum() for end in range(1, len(classes))]
    if not any(so_far):
        return None
    accuracies = [accuracy or 0 for accuracy in final.by_session[:-1]]
    return float(np.average(accuracies, weights=np.diff(so_far, prepend=0)))


def _count_new_categories(assigned: Sequence[np.ndarray]) -> list[int]:
    """Count for sessions 1, 2, … Unlike `Score.found` here, this includes categories without true classes."""
    so_far = [len(np.unique(np.concatenate(assigned[: session + 1]))) for session in range(len(assigned))]
    return np.diff(so_far).tolist()


def _number_classes(lists: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """Number the classes in natural order, so that ties in a match fall as they do for numbered classes."""
    ordered = sorted(set().union(*lists), key=_natural_order)
    number_of = {name: number for number, name in enumerate(ordered)}
    return [np.array([number_of[name] for name in names], int) for names in lists]


def _natural_order(name: str) -> tuple[str, str]:
    """A key by which class2 comes before class10."""
    padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)
    return padded, name
