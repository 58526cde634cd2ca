"""What a session changed in the sessions before it, in words."""

import numpy as np

from fac.core.text import counted
from fac.learner.model import category_name
from fac.runs.assignments import Assignments

_MOST_TOLD = 5  # founded, divided or joined categories of a session; the others are counted


def images_moved(assignments: Assignments, session: int) -> int:
    moves = assignments.moves[session]
    return len(moves.sources) + sum(images for _, _, images in moves.joins)


def revisions(assignments: Assignments, session: int) -> list[str]:
    """A sentence for each of the largest changes, and one for the rest. Empty where no earlier image moved."""
    moves = assignments.moves[session]
    taken = set(assignments.labels.values())

    def name(category: int) -> str:
        return category_name(category, assignments.labels.get(category, ""), taken)

    def moved(images: int) -> str:
        return f"{counted(images, 'earlier image')} moved"

    changes = [
        (images, f"{name(category)} was the same kind as {name(target)}; {moved(images)} there")
        for category, target, images in moves.joins
    ]
    is_founded = np.isin(moves.targets, moves.founded)
    for category in np.unique(moves.targets[is_founded]).tolist():
        sources, sizes = np.unique(moves.sources[moves.targets == category], return_counts=True)
        source, images = int(sources[sizes.argmax()]), int(sizes.sum())
        if images == 1:
            continue
        if 2 * sizes.max() <= images:
            changes.append((images, f"{name(category)} was hidden among other categories; {moved(images)} to it"))
        elif assignments.labels.get(source):
            changes.append((images, f"{name(category)} had been taken for {name(source)}; {moved(images)} to it"))
        else:
            changes.append((images, f"{name(source)} was two kinds; {moved(images)} to {name(category)}"))

    told = sorted(changes, key=lambda change: -change[0])[:_MOST_TOLD]
    sentences = [sentence for _, sentence in told]
    if rest := images_moved(assignments, session) - sum(images for images, _ in told):
        sentences.append(f"{counted(rest, 'other earlier image' if told else 'earlier image')} moved to a better fit")
    return sentences
