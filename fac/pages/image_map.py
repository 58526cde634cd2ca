"""A 2-D map of a sample of the images."""

import numpy as np

from fac.compute.blocks import blocks
from fac.compute.partitions import rows_by_group
from fac.pages.overview import Json, pack
from fac.review.structure import Structure
from fac.review.subclusters import subsample

MOST_POINTS = 3500  # bounds the time that t-SNE takes
_MOST_STAND_INS = 200  # in a category, which bounds the time that finding them takes
_ROWS_AT_ONCE = 10_000

# The rest were chosen by hand.
_FEWEST_POINTS = 4  # with fewer distinct ones, the map is just the first two columns
_PERPLEXITY_RANGE = (8, 30)  # within it, the perplexity is the mean number of points in a category
_ITERATIONS = 500  # half of scikit-learn's default, for speed
_BARNES_HUT_ANGLE = 0.7  # coarser than its default of 0.5, for speed


def draw_map(structure: Structure, categories: np.ndarray) -> Json:
    """Draw t-SNE of the projection that categories are compared in. ``categories`` is (n,), of every image.

    Each of its ``points`` is a row, and its position from 0 to 1. ``standIns`` gives every row the number of a point,
    at which a search can show an image that is not in the sample.
    """
    rows = _balanced_sample(np.flatnonzero(structure.has_features), categories)
    positions = _embed(structure.projected[rows], len(np.unique(categories[rows])))
    positions = positions.astype(float) - positions.min(0, initial=np.inf)
    extent = np.maximum(positions.max(0, initial=0), 1e-9)
    pairs = zip(rows.tolist(), (positions / extent).round(4).tolist(), strict=True)
    points = [[row, x, y] for row, (x, y) in pairs]
    return {"points": points, "standIns": pack(_stand_ins(structure, rows, categories), "<i2")}


def _stand_ins(structure: Structure, sample: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Return the (n,) position in ``sample`` of each image, or of the nearest of its category, or else -1."""
    found = np.full(len(categories), -1)
    members = rows_by_group(categories)
    for category, positions in rows_by_group(categories[sample]).items():
        candidates, rows = subsample(positions, _MOST_STAND_INS), members[category]
        points = structure.projected[sample[candidates]]
        for block in blocks(len(rows), _ROWS_AT_ONCE):
            found[rows[block]] = candidates[(structure.projected[rows[block]] @ points.T).argmax(1)]
    found[sample] = np.arange(len(sample))
    return np.where(structure.has_features, found, -1)


def _balanced_sample(rows: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Return random rows, taken from each category in turn, so that small categories keep all of theirs."""
    shuffled = np.random.default_rng(0).permutation(rows)
    turns = np.empty(len(shuffled), int)
    for members in rows_by_group(categories[shuffled]).values():
        turns[members] = np.arange(len(members))
    taken = np.argsort(turns, kind="stable")[:MOST_POINTS]
    return np.sort(shuffled[taken])


def _embed(points: np.ndarray, category_count: int) -> np.ndarray:
    """Return (m, 2) positions for (m, d) points. Equal points get equal positions."""
    from sklearn.manifold import TSNE

    # Copies would each be the other's whole neighbourhood, and fly off the map together.
    distinct, copy_of = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) < _FEWEST_POINTS:
        return points[:, :2]
    wanted = np.clip(len(points) / category_count, *_PERPLEXITY_RANGE)
    perplexity = min(wanted, (len(distinct) - 1) / 3)  # it looks at 3 · perplexity neighbours
    tsne = TSNE(perplexity=perplexity, max_iter=_ITERATIONS, angle=_BARNES_HUT_ANGLE, random_state=0)
    return tsne.fit_transform(distinct)[copy_of.ravel()]
