"""Which of a run's categories a person would have meant, where they were looking at another run.

The images that they spoke of go to their class in any case. This decides whether the category's other images do too.
"""

from typing import NamedTuple

import numpy as np

from fac.core.decisions import CategoryReference
from fac.runs.placed import Placed
from fac.runs.said import FREE, Said

_LEAST_PART = 0.25  # of what was spoken of, for a category that has mostly come since


class Claim(NamedTuple):
    key: str
    share: float  # of the category's images that the person could have seen, those that were of the class


def claims_of(reference: CategoryReference, sizes: tuple[int, ...], placed: Placed, said: Said) -> dict[int, Claim]:
    """The categories that consist mostly of the reference's images, as far as theirs were there at the time."""
    sample, members = placed.rows_of(reference.images), placed.rows_of(reference.members)

    def counts(rows: np.ndarray) -> np.ndarray:
        return np.bincount(placed.categories[rows], minlength=placed.issued)

    of_class = np.maximum(counts(sample) * max(reference.size / max(len(reference.images), 1), 1), counts(members))
    root = said.root(reference.key)
    own = [spoken.position for key, spoken in said.classes.items() if said.root(key) == root]
    is_open = (said.levels == FREE) | np.isin(said.held_in, own)
    is_seen = placed.were_there(sizes) & is_open
    is_seen[sample] = is_seen[members] = True
    shares = of_class / counts(is_seen).clip(1)
    is_enough = (of_class >= _LEAST_PART * reference.size) | (2 * of_class > counts(is_open))
    claimed = np.flatnonzero((shares > 0.5) & is_enough).tolist()
    return {category: Claim(reference.key, min(float(shares[category]), 1)) for category in claimed}
