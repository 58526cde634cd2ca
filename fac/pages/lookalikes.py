"""For "more like this": the rows that look most like one, the most alike first."""

from collections.abc import Sequence

import numpy as np

from fac.compute.blocks import blocks
from fac.compute.vectors import l2_normalise
from fac.review.session import ReviewSession
from fac.review.similar import similar

# Round numbers.
_IN_REVIEW = 120
_IN_A_REPORT = 24
_ROWS_AT_ONCE = 1000


def lookalikes(review: ReviewSession, row: int) -> list[int]:
    """Return those that ``fac similar`` finds, less any that the run has not sorted."""
    session, image = review.image(row)
    found = similar(image, session=session, top=_IN_REVIEW, store=review.run.store.folder, run=review.run.name)
    places = ((each.session, each.id) for each in found)
    return [other for key, name in places if isinstance(key, int) for other in review.rows_with_id(key, name).values()]


def lookalikes_among(review: ReviewSession, rows: Sequence[int]) -> dict[int, list[int]]:
    """Return those of each of a report's ``rows``, by the same cosine. A search for each would take minutes."""
    held = np.intersect1d(np.array(rows, int), np.flatnonzero(review.structure().has_features))
    if len(held) < 2:
        return {}
    features = l2_normalise(review.run.space.features([review.items[row] for row in held]))
    found: dict[int, list[int]] = {}
    for block in blocks(len(held), _ROWS_AT_ONCE):
        cosines = features[block] @ features.T
        np.fill_diagonal(cosines[:, block], -np.inf)
        nearest = np.argsort(-cosines, axis=1, kind="stable")[:, : min(_IN_A_REPORT, len(held) - 1)]
        found.update(zip(held[block].tolist(), held[nearest].tolist(), strict=True))
    return found
