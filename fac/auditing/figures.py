"""An audit's figures, from the answers that a person gave without seeing the images' names."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from fac.auditing.sampling import confidence_interval
from fac.core.text import counted, fold_name
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History
from fac.store.draws import Draw, DrawnImage

FEWEST_OF_A_NAME = 10  # checked images. With fewer, an interval can be over 60 points wide.
_MISTAKES_IN_WORDS = 3
_SIMILAR_SPELLING = 0.85  # of two spellings, by difflib's ratio: one letter in seven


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


@dataclass(frozen=True)
class Estimate:
    """Shares from 0 to 1, which are None until an image has been checked."""

    checked: int
    right: int
    accuracy: float | None
    low: float | None  # the ends of the 95% interval
    high: float | None


@dataclass(frozen=True)
class NameEstimate(Estimate):
    """Of the images that bore one name at the draw."""

    name: str
    instead: dict[str, int]  # the answers for the wrong ones, the commonest first; "" is junk or no name
    mistakes: str  # the same in words


@dataclass(frozen=True)
class Audit(Estimate):
    """How many of the names were right at the draw, among the images that nobody had checked by then."""

    number: int  # the store's audits are counted from 1
    time: str  # of the draw
    population: int  # how many images the sample was drawn from
    drawn: int  # how many of the sample are still in the store
    skipped: int  # left without an answer, though later ones have one
    bursts: int  # that the checked images are from, where a single photo is one
    names: list[NameEstimate]  # those with 10 checked images or more, the commonest first
    summary: str  # in words
    notes: list[str]


def summarise_audit(draw: Draw, number: int, history: History) -> Audit:
    checks = list_checks(draw, history)
    # The order is random, so the images up to the last answer are a random sample too.
    presented = checks[: max((place for place, check in enumerate(checks, 1) if check.answer is not None), default=0)]
    overall, names = estimate(presented), _estimate_by_name(presented)
    return Audit(
        **vars(overall),
        number=number,
        time=draw.time,
        population=draw.population,
        drawn=len(checks),
        skipped=len(presented) - overall.checked,
        bursts=len({check.image.burst for check in _select_answered(presented)}),
        names=names,
        summary=_summarise(overall, draw),
        notes=[*_note_sample(draw, checks, presented, names), *_note_spellings(presented, history.assignments)],
    )


def estimate(checks: Sequence[Check]) -> Estimate:
    """Hard images are the ones that get skipped, so the interval allows for those being all wrong, or all right."""
    is_right = np.array([check.is_right for check in checks], bool)
    is_skipped = np.array([check.answer is None for check in checks], bool)
    checked, right = int((~is_skipped).sum()), int(is_right.sum())
    if not checked:
        return Estimate(0, 0, None, None, None)
    bursts = np.array([check.image.burst for check in checks])
    low, high = confidence_interval(is_right, bursts)[0], confidence_interval(is_right | is_skipped, bursts)[1]
    return Estimate(checked, right, right / checked, low, high)


def _select_answered(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.answer is not None]


def _estimate_by_name(checks: Sequence[Check]) -> list[NameEstimate]:
    groups: dict[str, list[Check]] = defaultdict(list)
    for check in checks:
        groups[check.image.name].append(check)
    names = []
    for name, own in groups.items():
        if len(answered := _select_answered(own)) >= FEWEST_OF_A_NAME:
            instead = dict(Counter(check.answer or "" for check in answered if not check.is_right).most_common())
            names.append(
                NameEstimate(**vars(estimate(own)), name=name, instead=instead, mistakes=_describe_mistakes(instead))
            )
    return sorted(names, key=lambda each: (-each.checked, each.name))


def _describe_mistakes(instead: dict[str, int]) -> str:
    parts = [f"{name or 'junk or unnamed'} ({count:,})" for name, count in instead.items()]
    rest = sum(list(instead.values())[_MISTAKES_IN_WORDS:])
    return ", ".join(parts[:_MISTAKES_IN_WORDS]) + (f" and {rest:,} more" if rest else "")


def _summarise(overall: Estimate, draw: Draw) -> str:
    source = f"drawn on {draw.time[:10]} from {counted(draw.population, 'image')} with a name that nobody had checked"
    if not overall.checked:
        return f"A sample of {draw.size:,} was {source}. It has no answers yet."
    return (
        f"{overall.accuracy:.1%} of the names were right (95% interval: {overall.low:.1%} to {overall.high:.1%}). "
        f"That is {overall.right:,} of {overall.checked:,} checked, in a sample that was {source}."
    )


def _note_sample(
    draw: Draw, checks: Sequence[Check], presented: Sequence[Check], names: Sequence[NameEstimate]
) -> Iterator[str]:
    answered = _select_answered(presented)
    if gone := draw.size - len(checks):
        yield f"the figures leave out {counted(gone, 'image')} of the sample that this run no longer has"
    if skipped := len(presented) - len(answered):
        yield (
            f"the interval is wider for {counted(skipped, 'image')} that you skipped, "
            "since a skipped image may be right or wrong"
        )
    if rare := {check.image.name for check in answered} - {each.name for each in names}:
        yield (
            f"there is no separate figure for {counted(len(rare), 'name')} "
            f"with fewer than {FEWEST_OF_A_NAME} checked images"
        )


def _note_spellings(checks: Sequence[Check], assignments: Assignments) -> Iterator[str]:
    """Point out the answers that may have been meant as the name at the draw."""
    pairs = Counter((check.image.name, check.answer) for check in checks if check.answer and not check.is_right)
    drawn_names = {fold_name(check.image.name) for check in checks}
    for (name, answer), count in pairs.most_common():
        images = counted(count, "image")
        if name in assignments.former_names and assignments.find_by_name(answer) == assignments.former_names[name]:
            yield f"{name!r} has become {answer!r} since the draw, so its old name counts as wrong for {images}"
        elif fold_name(answer) not in drawn_names and _is_misspelt(answer, name):
            yield f"the answer {answer!r} makes the name {name!r} wrong for {images}; correct it if it is a typing slip"


def _is_misspelt(answer: str, name: str) -> bool:
    """Names that differ in a number are codes, which all look alike."""
    has_same_digits = list(filter(str.isdigit, answer)) == list(filter(str.isdigit, name))
    return has_same_digits and bool(get_close_matches(fold_name(answer), [fold_name(name)], cutoff=_SIMILAR_SPELLING))
