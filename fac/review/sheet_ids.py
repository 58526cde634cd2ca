"""Whether a number in a sheet still means the category that its writer saw."""

from pathlib import Path

from fac.core.errors import FacError
from fac.review.session import ReviewSession
from fac.runs.suggestions import suggested_names


def check_not_a_name(review: ReviewSession, number: int) -> None:
    holder = review.assignments.named(str(number))
    if holder not in (None, number):
        raise FacError(
            f"{number} is the name of category {holder}, and could be an id; write name:{number} or id:{number}"
        )


def check_name_beside(review: ReviewSession, number: int, name: str) -> None:
    """For a sheet that was made from an export, and so has each category's name too."""
    assignments = review.assignments
    category = review.actions.category(number)
    answers_to = {assignments.named(name), assignments.successor(assignments.former.get(name, -1))}
    is_known = category in answers_to or name in (f"new-{number}", assignments.name(category))
    if not is_known and name != suggested_names(review.run.store, assignments).get(category):
        raise FacError(
            f"category {number} is {assignments.name(category)!r} here, not {name!r}; export the table again"
        )


def check_not_renumbered(review: ReviewSession, number: int, sheet: Path) -> None:
    """Refuse an id that was given out after the sheet was saved, if by then another result had given out its own."""
    born = review.assignments.born.get(number)
    if not born or number in review.run.record.numbers.table:  # those follow the labels, and these were kept
        return
    results, steps = review.run.store.results, review.run.steps
    saved = sheet.stat().st_mtime
    if results.path(steps[born]).stat().st_mtime <= saved:
        return
    others = set(results.paths()) - set(map(results.path, steps))
    if any(path.stat().st_mtime < saved for path in others):
        raise FacError(
            f"session {born} has been learnt anew since this file was saved, so {number} may be another category now; "
            "check the file against fac export and save it again"
        )
