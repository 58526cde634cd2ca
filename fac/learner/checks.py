"""Refusing a session before any work is spent on it."""

from fac.compute.vectors import count_distinct_rows
from fac.core.classes import require_classes
from fac.core.errors import FacError
from fac.core.limits import MOST_CATEGORIES, MOST_NEW_CLASSES, check_images
from fac.core.text import counted
from fac.learner.session import Session
from fac.learner.stages.find_clusters import MOST_CLUSTERED
from fac.methods.presets import Method

_SURELY_FITS = 1e9  # bytes, below which the machine is not asked


def check_batch(session: Session) -> None:
    method, model, batch = session.method, session.model, session.batch
    features = batch.images.features
    rows, width = features.shape
    distinct = count_distinct_rows(features) if batch.k else rows
    check_session(method, batch.session, classes=len(set(batch.labels) - {""}), distinct=distinct, k=batch.k)
    check_room(method, batch.session, rows=rows, width=width, categories=len(model.labels), k=batch.k)


def check_session(method: Method, session: int, *, classes: int, distinct: int, k: int | None) -> None:
    """Refuse a session that cannot be run, given how many labelled classes and distinct rows it has."""
    if session == 0 and (method.counter.needs_labels or (classes and not method.active_reviser)):
        require_classes(classes, "this method", "label more classes, or use the default method, which needs none")
    if k is None:
        return
    if k < 0:
        raise FacError(f"k cannot be {k}; give the number of new classes in session {session}")
    if k > MOST_NEW_CLASSES:
        raise FacError(f"k is {k:,}, and the limit for one session is {MOST_NEW_CLASSES:,}; divide session {session}")
    if k > distinct:
        raise FacError(
            f"k is {k}, but session {session} has only {counted(distinct, 'distinct image')}; "
            "lower --k, or leave it out to estimate it"
        )


def check_room(method: Method, session: int, *, rows: int, width: int, categories: int, k: int | None) -> None:
    """Refuse a session that would pass a limit, or end in the system's killing the process."""
    check_images(session, rows)
    new = k or 0
    if categories + new > MOST_CATEGORIES:
        raise FacError(f"session {session} would pass the limit of {MOST_CATEGORIES:,} categories; start another store")

    # The float32 arrays that are held at the peak, roughly.
    features = 4 * rows * width
    memberships = 5 * min(rows, MOST_CLUSTERED) * new
    factors = 2 * (categories + new) * min(method.memory.rank, width) * width
    needed = 4 * (features + memberships + factors)
    if needed <= _SURELY_FITS:
        return
    import psutil

    total = psutil.virtual_memory().total
    if needed > total:
        raise FacError(
            f"session {session} needs about {needed / 1e9:.0f} GB of memory, and this machine has "
            f"{total / 1e9:.0f} GB; divide it into smaller sessions, or lower memory.rank"
        )
