"""Refusing a session before any work is spent on it."""

from fac.core.errors import FacError
from fac.core.limits import MOST_CATEGORIES, MOST_NEW_CLASSES, check_images
from fac.core.text import counted
from fac.learner.stages.find_clusters import MOST_SORTED
from fac.methods.presets import Method


def check_session(method: Method, session: int, *, classes: int, distinct: int, k: int | None) -> None:
    """Refuse a session that cannot be run, given how many labelled classes and distinct rows it has."""
    if session == 0 and (classes == 1 or (classes == 0 and method.counter.needs_labels)):
        raise FacError(
            f"session 0 has {counted(classes, 'labelled class')}; give it labels for 2 classes or more"
            + ", or use the default method, which needs none" * (classes == 0)
        )
    if k is not None and k < 0:
        raise FacError(f"k cannot be {k}; give the number of new classes in session {session}")
    if k is not None and k > MOST_NEW_CLASSES:
        raise FacError(f"k is {k:,}, and the limit for one session is {MOST_NEW_CLASSES:,}; divide session {session}")
    if k is not None and k > distinct:
        raise FacError(
            f"k is {k}, but session {session} has only {counted(distinct, 'distinct image')}; "
            "lower --k, or leave it out to estimate it"
        )


def check_room(method: Method, session: int, *, rows: int, width: int, categories: int, k: int | None) -> None:
    """Refuse a session that would pass a limit, or end in the system's killing the process."""
    check_images(session, rows)
    if categories + (k or 0) > MOST_CATEGORIES:
        raise FacError(f"session {session} would pass the limit of {MOST_CATEGORIES:,} categories; start another store")
    rank = min(int(str(method.settings["memory.rank"])), width)
    numbers = 4 * rows * width + 5 * min(rows, MOST_SORTED) * (k or 0) + 2 * (categories + (k or 0)) * rank * width
    if (needed := 4 * numbers) > 1e9:
        import psutil

        if needed > (memory := psutil.virtual_memory().total):
            raise FacError(
                f"session {session} needs about {needed / 1e9:.0f} GB of memory, and this machine has "
                f"{memory / 1e9:.0f} GB; divide it into smaller sessions, or lower memory.rank"
            )
