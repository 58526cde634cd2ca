"""The questions on which two people have disagreed. They come before all others."""

from collections.abc import Iterator

import numpy as np

from fac.review.questions import Candidate
from fac.review.structure import Structure
from fac.runs.assignments import Assignments
from fac.runs.disputes import Dispute


def disagreements(assignments: Assignments, structure: Structure) -> Iterator[Candidate]:
    def images_of(category: int) -> np.ndarray:
        profile = structure.profiles.get(category)
        return profile.display_order if profile else assignments.members(category)

    for dispute in assignments.disputes:
        homes = [assignments.homes[key] for key in dispute.keys if key in assignments.homes]
        if len(rows := np.sort(assignments.rows_of(dispute.images))):
            category = int(assignments.categories[rows[0]])
            rival = next((home for home in homes if home != category), category)
            yield Candidate("doubt", category, rows, rival, (), len(rows), 1, _in_words(dispute, assignments))
        else:
            size = len(assignments.members(homes[0]))
            words = _in_words(dispute, assignments)
            yield Candidate(
                "merge" if homes[1:] else "name", homes[0], images_of(homes[0]), homes[-1], (), size, 1, words
            )


def _in_words(dispute: Dispute, assignments: Assignments) -> str:
    sides = list(dispute.sides)
    for place, key in enumerate(dispute.keys if dispute.images else ()):
        home = assignments.homes.get(key)
        sides[place] = sides[place] or ("a category of its own" if home is None else assignments.name(home))
    return f"one person says {', and another '.join(sides)}"
