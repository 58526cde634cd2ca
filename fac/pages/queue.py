"""The questions as the page asks them, and how much is left to gain by answering."""

from collections import Counter

from fac.core.text import counted
from fac.pages.overview import Json
from fac.review.questions import KINDS, Candidate
from fac.review.session import ReviewSession

# These bound what the page is sent.
_SHOWN_IN_A_QUESTION = 7  # images on each side
_QUESTIONS_OF_A_KIND = 40

_NEXT_FEW = 10  # questions


def questions_panel(review: ReviewSession) -> Json:
    queue = review.questions()
    best = {id(question) for kind in KINDS for question in _first_of(kind, queue)}
    return {
        "questions": [_described(review, question) for question in queue if id(question) in best],
        "asked": Counter(question.kind for question in queue),
        "outlook": _outlook([question.worth for question in queue]),
    }


def _first_of(kind: str, queue: list[Candidate]) -> list[Candidate]:
    return [question for question in queue if question.kind == kind][:_QUESTIONS_OF_A_KIND]


def _outlook(worths: list[float]) -> str:
    """``worths`` come highest first."""
    if not worths:
        return ""
    soon = worths[:_NEXT_FEW]
    gain = counted(round(sum(soon)), "image")
    words = f"The next {counted(len(soon), 'answer')} should put right about {gain}"
    if len(worths) > len(soon):
        words += f", and all {len(worths):,} about {round(sum(worths)):,}"
    return f"{words}." if sum(soon) >= len(soon) else f"{words}. That is under one an answer: a good time to stop."


def _described(review: ReviewSession, question: Candidate) -> Json:
    others = review.compared_with(question)
    return {
        "kind": question.kind,
        "category": question.category,
        "other": question.other,
        "disagreement": question.disagreement,
        "size": len(question.images),
        "images": question.images[:_SHOWN_IN_A_QUESTION].tolist(),
        "others": None if others is None else others[:_SHOWN_IN_A_QUESTION].tolist(),
    }
