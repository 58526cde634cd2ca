"""A 2-D map of a sample of the images."""

from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.pages.overview import Json, records
from fac.review.session import ReviewSession
from fac.review.structure import Structure

_MOST_POINTS = 3500


@dataclass(frozen=True)
class ImageMap:
    rows: np.ndarray
    places: np.ndarray  # (rows, 2) from 0 to 1

    def panel(self, review: ReviewSession) -> Json:
        points = [[row, *place] for row, place in zip(self.rows.tolist(), self.places.round(4).tolist(), strict=True)]
        return {"points": points, "images": records(review, self.rows)}


def draw_map(structure: Structure, categories: np.ndarray) -> ImageMap:
    """t-SNE, in the view that categories are compared in. Small categories keep all of their images."""
    from sklearn.manifold import TSNE

    rows = np.random.default_rng(0).permutation(np.flatnonzero(structure.present))
    turns = np.empty(len(rows), int)
    for group in rows_by_group(categories[rows]).values():
        turns[group] = np.arange(len(group))
    rows = np.sort(rows[np.argsort(turns, kind="stable")[:_MOST_POINTS]])
    places = structure.seen[rows, :2]
    # Copies would each be the other's whole neighbourhood, and fly off the map together.
    distinct, copies = np.unique(structure.seen[rows], axis=0, return_inverse=True)
    if len(distinct) >= 4:
        each = len(rows) / len(np.unique(categories[rows]))
        perplexity = min(np.clip(each, 8, 30), (len(distinct) - 1) / 3)
        embedding = TSNE(perplexity=perplexity, max_iter=500, angle=0.7, random_state=0)
        places = embedding.fit_transform(distinct)[copies.ravel()]
    places = places.astype(float) - places.min(0, initial=np.inf)
    return ImageMap(rows, places / np.maximum(places.max(0, initial=0), 1e-9))
