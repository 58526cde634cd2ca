"""`Review`, the Python interface to reviewing a run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from fac.core.errors import FacError, unknown
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import StrPath
from fac.review.actions import Action
from fac.review.category_actions import find_namesakes, resolve_category
from fac.review.log import Logged, list_decisions, redo_entry, undo_entry
from fac.review.merge import merge_copy
from fac.review.questions import KINDS, Candidate, Kind
from fac.review.recorder import Outcome, recording
from fac.review.session import ReviewSession
from fac.review.sheet import apply_sheet
from fac.runs.suggestions import rank_names, suggested_names
from fac.store.root import DEFAULT_STORE

Image = tuple[int, str]  # its session and id


@dataclass(frozen=True)
class Question:
    """It asks "are these two the same?" where there is an ``other`` image, and otherwise "what is this image?"."""

    kind: Kind
    image: Image
    category: int
    name: str
    other: Image | None
    other_name: str | None
    stands_for: int  # how many images the answer is about
    worth: float  # how many it is expected to put right
    disagreement: str = ""  # in words, where two people have answered it differently
    suggested: str = ""  # the name from the checklist that fits its category, if that has none
    other_category: int | None = None  # that of the other image, if there is one


class Review:
    """A run, open for a person's decisions. Each is in the store when its call returns."""

    def __init__(self, *, store: StrPath = DEFAULT_STORE, run: str | None = None) -> None:
        self._review = ReviewSession(store, run)

    def decide(
        self, action: str, category: int | str | None = None, value: int | str = "", *, image: Image | None = None
    ) -> Outcome:
        """Carry out one row of a review file. A number is a category's id, and text is a name."""
        if image is not None and not (isinstance(image, tuple | list) and len(image) == 2):
            raise FacError(f"image cannot be {image!r}; give its session and its id, as in (1, 'may/IMG_0001.JPG')")
        with recording(self._review, "python") as recorder:
            images = () if image is None else (self._review.row(*image),)
            subject = _id_or_name(category)
            recorder.act(Action(action, None if subject == "" else subject, _id_or_name(value), images))
        return recorder.outcome

    def apply(self, file: StrPath) -> Outcome:
        """Carry out a table of decisions: all of them, or after an error none."""
        return apply_sheet(self._review, Path(file))

    def accept(self, categories: Iterable[int] | None = None) -> Outcome:
        """Give these categories their suggested names, as one entry of the log. Any that get one name become one.

        By default it takes all that have a suggestion, but merges none, since species that look alike often get one
        name. A name then goes to the category that it fits best, unless another category has it already.
        """
        with recording(self._review, "python") as recorder:
            assignments = self._review.assignments
            found = rank_names(self._review.run.store, assignments)
            suggested = {each.category: each.names[0] for each in found if each.fits}
            if categories is None:
                left = sorted(find_namesakes(assignments, found))
                chosen = sorted(suggested.keys() - left)
            else:
                left, chosen = [], [resolve_category(assignments, int(each)) for each in categories]
            for category in chosen:
                if category not in suggested:
                    raise FacError(f"{assignments.name(category)} has no suggested name; fac suggest lists them")
                recorder.act(Action("name", category, suggested[category]))
            if left:
                recorder.notes.append(
                    f"{counted(len(left), 'category')} would be merged with another that has the same name; "
                    f"if they are the same kind, run fac review accept {' '.join(map(str, left))}"
                )
        return recorder.outcome

    def questions(self, most: int = 20, *, kind: Kind | None = None) -> list[Question]:
        """List the questions, the most useful first. Each answer changes the ones that follow."""
        if kind not in (None, *KINDS):
            raise unknown("kind of question", str(kind), KINDS)
        if most < 0:
            raise FacError(f"most cannot be {most}; give 0 or more")
        self._review.refresh()
        wanted = [candidate for candidate in self._review.questions(most) if kind in (None, candidate.kind)]
        suggested = suggested_names(self._review.run.store, self._review.assignments)
        return [self._question(candidate, suggested.get(candidate.category, "")) for candidate in wanted[:most]]

    def answer(self, question: Question, answer: str | bool) -> Outcome:
        """Answer with True or False if the question has an ``other`` image, and otherwise with a name.

        Lookalikes follow a name, but never more than half of any category. A comparison is passed over, with a note,
        if one of its images has changed category since it was asked.
        """
        if not (isinstance(answer, str) if question.other is None else answer in (True, False)):
            expected = "a name" if question.other is None else "True or False"
            raise FacError(f"this question takes {expected}, not {answer!r}")
        with recording(self._review, "python") as recorder:
            assignments, row = self._review.assignments, self._review.row(*question.image)
            if question.other is None or question.other_category is None:
                shown = question.category if question.kind == "name" else None
                recorder.act(Action("label", shown, str(answer), (row,)))
            else:
                other = self._review.row(*question.other)
                asked = [assignments.successor(each) for each in (question.category, question.other_category)]
                if asked == assignments.categories[[row, other]].tolist():
                    recorder.compare(row, other, bool(answer))
                else:
                    recorder.notes.append("that question is out of date, as one of its images has moved; ask again")
        return recorder.outcome

    def undo(self, entry: int | None = None, *, progress: Progress = silent) -> Outcome:
        """Take back an entry of the log; by default the newest, if no session has been learnt since.

        The sessions that were learnt with it are sorted again without it.
        """
        return undo_entry(self._review, "python", entry, progress)

    def redo(self, entry: int | None = None, *, progress: Progress = silent) -> Outcome:
        """Bring back an entry that was undone; by default the one that was undone last."""
        return redo_entry(self._review, "python", entry, progress)

    def merge(self, store: StrPath, *, progress: Progress = silent) -> Outcome:
        """Take over the decisions made in another copy of the project, which is only read.

        Where the two disagree, neither holds, and `questions` asks about that first. Merging again changes nothing.
        """
        return merge_copy(self._review, Path(store), progress)

    def log(self) -> list[Logged]:
        self._review.refresh()
        return list_decisions(self._review.history)

    def serve(self, ready: Callable[[str], object], *, port: int = 0) -> None:
        """Serve the review page on loopback until interrupted. ``ready`` is called with its address."""
        from fac.pages.server import serve  # Flask is slow to import

        serve(self._review, port, ready)

    def _question(self, candidate: Candidate, suggested: str) -> Question:
        assignments = self._review.assignments
        others = self._review.compared_with(candidate)
        return Question(
            kind=candidate.kind,
            image=self._review.image(int(candidate.images[0])),
            category=candidate.category,
            name=assignments.name(candidate.category),
            other=None if others is None else self._review.image(int(others[0])),
            other_name=None if others is None else assignments.name(candidate.other),
            stands_for=len(candidate.images),
            worth=candidate.expected_gain,
            disagreement=candidate.disagreement,
            suggested=suggested,
            other_category=None if others is None else candidate.other,
        )


def _id_or_name(given: object) -> int | str:
    """Return a plain Python value. A data frame has None or NaN in an empty cell, and then floats for ids."""
    if given is None or given != given:
        return ""
    return int(float(given)) if isinstance(given, Real) and float(given).is_integer() else str(given)
