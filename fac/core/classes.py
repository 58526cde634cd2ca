"""An image's class in its two roles: a label is supervision, and truth is for evaluation."""

from collections.abc import Sequence

from fac.core.errors import FacError
from fac.core.types import Item


def true_classes(session: int, items: Sequence[Item]) -> list[str]:
    """Empty where an image has none."""
    names = [item.truth or item.label for item in items]
    if not any(names):
        raise FacError(
            f"session {session} has no true classes; extract or import it again with --truth, or with a truth column"
        )
    return names


def given_labels(items: Sequence[Item], *, supervised: bool) -> list[str]:
    """What a method is told. This is the one place where truth can stand in for a label."""
    return [item.label or (item.truth if supervised else "") for item in items]
