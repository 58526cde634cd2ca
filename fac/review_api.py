"""`Review`, the Python interface to reviewing a run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from fac.core.errors import FacError, unknown
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import StrPath
from fac.review.actions import Action
from fac.review.log import Logged, logged
from fac.review.questions import KINDS, Candidate, Kind
from fac.review.recorder import Outcome
from fac.review.session import ReviewSession
from fac.review.sheet import apply_sheet
from fac.runs.suggestions import suggested_names, suggestions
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


class Review:
    """A run, open for a person's decisions. Each is in the store when its call returns."""

    def __init__(self, *, store: StrPath = DEFAULT_STORE, run: str | None = None) -> None:
        self._review = ReviewSession(store, run)

    def decide(
        self, action: str, category: int | str | None = None, value: int | str = "", *, image: Image | None = None
    ) -> Outcome:
        """One row of a review file. A number is a category's id, and text is a name."""
        with self._review.recording("python") as recorder:
            images = () if image is None else (self._review.row(*image),)
            subject = None if category is None else _id_or_name(category)
            recorder.act(Action(action, subject, _id_or_name(value), images))
        return recorder.outcome

    def apply(self, file: StrPath) -> Outcome:
        """Carry out a table of decisions: all of them, or after an error none."""
        return apply_sheet(self._review, Path(file))

    def accept(self, categories: Iterable[int] | None = None) -> Outcome:
        """Give these categories their suggested names, as one entry of the log. Any that get one name become one.

        By default it takes all that have a suggestion, but merges none, since species that look alike often get one
        name. A name then goes to the category that it fits best, unless another category has it already.
        """
        review = self._review
        with review.recording("python") as recorder:
            fitting = [each for each in suggestions(review.run.store, review.assignments) if each.fits]
            suggested = {each.category: each.names[0] for each in fitting}
            if categories is None:
                best = {each.names[0]: each.category for each in sorted(fitting, key=lambda each: each.scores[0])}
                chosen = sorted(each for name, each in best.items() if review.assignments.named(name) is None)
            else:
                chosen = [review.actions.category(int(each)) for each in categories]
            if without := [category for category in chosen if category not in suggested]:
                raise FacError(f"{review.assignments.name(without[0])} has no suggested name; fac suggest lists them")
            for category in chosen:
                recorder.act(Action("name", category, suggested[category]))
        if categories is not None or not (left := sorted(suggested.keys() - chosen)):
            return recorder.outcome
        note = (
            f"{counted(len(left), 'category')} would be merged with another that has the same name; "
            f"if they are the same kind, run fac review accept {' '.join(map(str, left))}"
        )
        return replace(recorder.outcome, notes=[*recorder.outcome.notes, note])

    def questions(self, most: int = 20, *, kind: Kind | None = None) -> list[Question]:
        """The most worthwhile first. Each answer changes the ones that follow."""
        if kind not in (None, *KINDS):
            raise unknown("kind of question", str(kind), KINDS)
        if most < 0:
            raise FacError(f"most cannot be {most}; give 0 or more")
        self._review.refresh()
        wanted = [candidate for candidate in self._review.questions(most) if kind in (None, candidate.kind)]
        suggested = suggested_names(self._review.run.store, self._review.assignments)
        return [self._question(candidate, suggested.get(candidate.category, "")) for candidate in wanted[:most]]

    def answer(self, question: Question, answer: str | bool) -> Outcome:
        """True or False where the question has an ``other`` image, and otherwise a name."""
        if isinstance(answer, str) != (question.other is None):
            expected = "a name" if question.other is None else "True or False"
            raise FacError(f"this question takes {expected}, not {answer!r}")
        if question.other is None:
            return self.decide("label", value=str(answer), image=question.image)
        with self._review.recording("python") as recorder:
            recorder.compare(self._review.row(*question.image), self._review.row(*question.other), same=bool(answer))
        return recorder.outcome

    def undo(self, entry: int | None = None, *, progress: Progress = silent) -> Outcome:
        """Take back an entry of the log; by default the newest, if no session has been learnt since.

        The sessions that were learnt with it are sorted again without it.
        """
        return self._review.undo("python", entry, progress)

    def redo(self, entry: int | None = None, *, progress: Progress = silent) -> Outcome:
        """Bring back an entry that was undone; by default the one that was undone last."""
        return self._review.redo("python", entry, progress)

    def merge(self, store: StrPath, *, progress: Progress = silent) -> Outcome:
        """Take over what was said in another copy of the project, which is only read.

        Where the two disagree, neither holds, and `questions` asks about that first. Merging again changes nothing.
        """
        return self._review.merge(Path(store), progress)

    def log(self) -> list[Logged]:
        self._review.refresh()
        return logged(self._review.history)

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
            worth=candidate.worth,
            disagreement=candidate.disagreement,
            suggested=suggested,
        )


def _id_or_name(given: int | str) -> int | str:
    """As a plain Python value, since it may be one of NumPy's."""
    return int(given) if isinstance(given, Integral) else str(given)
