"""Pairs each drawn image with the answer that a person gave without seeing its name."""

from dataclasses import dataclass

from fac.core.text import fold_name
from fac.runs.concluded.history import History
from fac.store.draws import Draw, DrawnImage


@dataclass(frozen=True)
class Check:
    image: DrawnImage
    row: int
    answer: str | None  # None until there is one; empty for junk, and for a category without a name

    @property
    def is_right(self) -> bool:
        """Only the words are compared. Renaming a category may have been a correction, so it makes no name right."""
        return fold_name(self.answer or "") == fold_name(self.image.name)


def list_checks(draw: Draw, history: History) -> list[Check]:
    """List the drawn images that the run still has, in the order of the draw. The newest answer holds."""
    answers: dict[str, str] = {}
    for heading in history.log.in_force():
        decisions = history.log.entry(heading.number).decisions if heading.number > draw.after_entry else ()
        for decision in (decision for decision in decisions if decision.is_blind):
            answers |= dict.fromkeys(decision.images, decision.target.label if decision.target else "")
    disputed = {image for dispute in history.assignments.disputes for image in dispute.images}
    return [
        Check(image, int(rows.min()), None if image.hash in disputed else answers.get(image.hash))
        for image in draw.images
        if len(rows := history.own.rows_of([image.hash]))
    ]
