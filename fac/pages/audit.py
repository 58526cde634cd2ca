"""The tab on audits. It is never told what an image that waits for its answer was taken for."""

from dataclasses import asdict

from fac.auditing.answers import checks_of
from fac.auditing.figures import audit_of
from fac.pages.overview import Json
from fac.review.session import ReviewSession


def audit_panel(review: ReviewSession) -> Json:
    """Each audit's figures, the newest first, and the images of the newest that have no answer yet."""
    history = review.history
    draws = [
        (number, draw)
        for number, draw in enumerate(history.store.draws.read() if review.run.record.reviewed else (), 1)
        if not history.later or draw.session < len(history.steps)  # a report on an earlier session has no later draw
    ]
    checks = checks_of(draws[-1][1], history) if draws else []
    return {
        "audits": [asdict(audit_of(draw, number, history)) for number, draw in reversed(draws)],
        "waiting": [check.row for check in checks if check.answer is None],
    }
