from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from fac.core.errors import FacError, unknown
from fac.core.types import StrPath
from fac.review.actions import Order
from fac.review.log import Logged, logged
from fac.review.questions import KINDS, Candidate, Kind
from fac.review.session import Desk, Outcome
from fac.review.sheet import apply_sheet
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


class Review:
    """A run, open for a person's decisions. Each is in the store when its call returns."""

    def __init__(self, *, store: StrPath = DEFAULT_STORE, run: str | None = None) -> None:
        self._desk = Desk(store, run)

    def decide(
        self, action: str, category: int | str | None = None, value: int | str = "", *, image: Image | None = None
    ) -> Outcome:
        """One row of a review file. A number is a category's id, and text is a name."""
        with self._desk.recording("python") as recorder:
            images = () if image is None else (self._desk.row(*image),)
            recorder.order(Order(action, None if category is None else _plain(category), _plain(value), images))
        return recorder.outcome

    def apply(self, file: StrPath) -> Outcome:
        """Carry out a CSV file of decisions: all of them, or after an error none."""
        return apply_sheet(self._desk, Path(file))

    def questions(self, most: int = 20, *, kind: Kind | None = None) -> list[Question]:
        """The most worthwhile first. Each answer changes the ones that follow."""
        if kind not in (None, *KINDS):
            raise unknown("kind of question", str(kind), KINDS)
        self._desk.refresh()
        wanted = [own for own in self._desk.questions() if kind in (None, own.kind)]
        return [self._question(own) for own in wanted[:most]]

    def answer(self, question: Question, answer: str | bool) -> Outcome:
        """True or False where the question has an ``other`` image, and otherwise a name."""
        if isinstance(answer, str) != (question.other is None):
            raise FacError(
                f"this question takes {'a name' if question.other is None else 'True or False'}, not {answer!r}"
            )
        if question.other is None:
            return self.decide("label", value=str(answer), image=question.image)
        with self._desk.recording("python") as recorder:
            recorder.compare(self._desk.row(*question.image), self._desk.row(*question.other), same=bool(answer))
        return recorder.outcome

    def undo(self, entry: int | None = None) -> Outcome:
        """Take back an entry of the log; by default the newest, if no session has been learnt since."""
        return self._desk.undo("python", entry)

    def log(self) -> list[Logged]:
        self._desk.refresh()
        return logged(self._desk.history)

    def serve(self, ready: Callable[[str], object], *, port: int = 0) -> None:
        """Serve the review page on loopback until interrupted. ``ready`` is called with its address."""
        from fac.pages.server import serve

        serve(self._desk, port, ready)

    def _question(self, candidate: Candidate) -> Question:
        desk, others = self._desk, self._desk.compared_with(candidate)

        def image(row: int) -> Image:
            return int(desk.ledger.sessions[row]), desk.items[row].id

        return Question(
            candidate.kind,
            image(candidate.images[0]),
            candidate.category,
            desk.ledger.name(candidate.category),
            None if others is None else image(others[0]),
            None if others is None else desk.ledger.name(candidate.other),
            len(candidate.images),
            candidate.worth,
        )


def _plain(given: int | str) -> int | str:
    return int(given) if isinstance(given, Integral) else str(given)
