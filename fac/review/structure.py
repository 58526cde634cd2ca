"""How the images lie within their categories, and the categories beside each other.

It works on the cached features, in the default method's view, and so is the same for any method.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fac.compute.partitions import renumbered, rows_by_group
from fac.compute.vectors import l2_normalise, leave_one_out_cosines
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.whitening.whitened import WhitenedMetric
from fac.review.subclusters import Cells, gaps, last_gap

FREE, LABELLED, VOUCHED = 0, 1, 2  # what is known of an image
_NEIGHBOURS, _HIDDEN_CLASSES = 4, 4
_MOST_MEASURED = 20_000  # rows that the view is measured on


@dataclass(frozen=True)
class Subcluster:
    """Images that stand apart within their category."""

    images: np.ndarray  # the most typical of them first
    gap: float  # to the rest, as in `gaps`


class Shape:
    """One category. Of each burst it holds one image."""

    def __init__(self, seen: np.ndarray, images: np.ndarray, standing: np.ndarray, usual: float) -> None:
        fit = leave_one_out_cosines(seen[images], np.ones((len(images), 1), np.float32))[:, 0]
        order = np.argsort(-fit, kind="stable")
        self._seen, self._usual = seen, usual
        self.images, self.fit, self.standing = images[order], fit[order], standing[images[order]]
        self.mean = seen[images].mean(0)

    @cached_property
    def showing(self) -> np.ndarray:
        """Its images, led by the most typical of those that are known to belong."""
        first = (self.standing != FREE).argmax()
        return np.r_[self.images[first], np.delete(self.images, first)]

    def is_typical(self, image: int) -> bool:
        return image in self.images[: (len(self.images) + 1) // 2]

    @cached_property
    def part(self) -> Subcluster | None:
        """The likeliest to be of another class than the images that are known to belong."""
        return self._loosest(self.standing)

    def halving(self) -> Subcluster | None:
        """As `part`, but labelled images may leave too."""
        return self._loosest(self._unlabelled)

    def around(self, image: int, *, spare_labelled: bool) -> Subcluster | None:
        """The part that the image would take along, or None where it is the category's last anchor."""
        standing, place = (
            np.array(self.standing if spare_labelled else self._unlabelled),
            self.images.tolist().index(image),
        )
        standing[place] = FREE
        if len(standing) == 1:
            return None
        return self._part(self._cells(standing, but=place).around(place, chosen=True))

    @property
    def _unlabelled(self) -> np.ndarray:
        return np.where(self.standing == LABELLED, FREE, self.standing)

    def _cells(self, standing: np.ndarray, but: int = -1) -> Cells:
        anchors = np.select([standing == LABELLED, standing == VOUCHED], [0, 1 + np.arange(len(standing))], -1)
        if anchors.max() < 0:
            anchors[int(but == 0)] = 0
        return Cells(self._seen[self.images], anchors)

    def _loosest(self, standing: np.ndarray) -> Subcluster | None:
        cells = self._cells(standing)
        return None if (start := cells.loosest()) is None else self._part(cells.around(start, chosen=False))

    def _part(self, found: np.ndarray) -> Subcluster:
        rows, own = self._seen[self.images], np.flatnonzero(found == found.max())
        order = np.argsort(-rows[own] @ rows[own].mean(0), kind="stable")
        return Subcluster(self.images[own[order]], last_gap(rows, found, self._usual))


@dataclass(frozen=True)
class Border:
    """How a category's images, in the order of its `Shape`, stand to the nearest other categories."""

    rivals: np.ndarray  # the one that each is most like
    margins: np.ndarray  # by how much its cosine to its own is greater


class Structure:
    def __init__(self, features: np.ndarray, categories: np.ndarray, units: np.ndarray) -> None:
        """A row of zeros is an image whose features are gone. The view is fixed by these ``categories``."""
        self.present, self._units = features.any(1), units
        rows, measured = l2_normalise(features), _one_of_each(np.flatnonzero(self.present), units)
        measured = measured[:: len(measured) // _MOST_MEASURED + 1]
        self.seen, self._usual = rows, 0.5
        if len(measured):
            groups = renumbered(categories[measured])
            gaussians = GaussianMemory(rank=_HIDDEN_CLASSES).update(None, rows[measured], groups)
            self.seen = WhitenedMetric().projection(_without_own_directions(gaussians), rows[measured])(rows)
            sums, sizes = (
                (self.seen[measured[group]].sum(0) for group in rows_by_group(groups).values()),
                gaussians.counts,
            )
            pairs = sum(float(own @ own) for own in sums) - len(measured)
            self._usual = (pairs + self._usual) / ((sizes * (sizes - 1)).sum() + 1)
        self.shapes: dict[int, Shape] = {}
        self.neighbours: dict[int, list[tuple[int, float]]] = {}  # the nearest categories, with their gaps
        self._borders: dict[int, tuple[list[Shape], Border]] = {}
        self._categories, self._standing = np.full(len(rows), -1), np.zeros(len(rows), int)

    def update(self, categories: np.ndarray, standing: np.ndarray) -> None:
        """Follow the images to where they are now, -1 for nowhere. Only what has changed is measured again."""
        categories = np.where(self.present, categories, -1)
        changed = (categories != self._categories) | (standing != self._standing)
        if not len(touched := np.setdiff1d(np.r_[categories[changed], self._categories[changed]], -1)):
            return
        self._categories, self._standing = categories, standing.copy()
        for category in touched.tolist():
            self.shapes.pop(category, None)
            if len(own := np.flatnonzero(categories == category)):
                images = _one_of_each(own[np.argsort(-standing[own], kind="stable")], self._units)
                self.shapes[category] = Shape(self.seen, images, standing, self._usual)
        self.shapes, self.neighbours = dict(sorted(self.shapes.items())), {}
        if shapes := self.shapes.values():
            between = gaps(np.stack([s.mean for s in shapes]), np.array([len(s.images) for s in shapes]), self._usual)
            np.fill_diagonal(between, np.inf)
            ids, nearest = np.array(list(self.shapes)), np.argsort(between)[:, : min(_NEIGHBOURS, len(between) - 1)]
            found = ids[nearest].tolist(), np.take_along_axis(between, nearest, 1).tolist()
            self.neighbours = {
                own: list(zip(*pair, strict=True)) for own, *pair in zip(self.shapes, *found, strict=True)
            }

    def border(self, category: int) -> Border:
        shape, rivals = self.shapes[category], [rival for rival, _ in self.neighbours[category]]
        depends = [shape, *(self.shapes[rival] for rival in rivals)]
        if category not in self._borders or self._borders[category][0] != depends:
            cosines = self.seen[shape.images] @ l2_normalise(np.stack([other.mean for other in depends])).T
            cosines[:, 0] = -1  # stands in where there is no other category
            border = Border(np.array([category, *rivals])[cosines.argmax(1)], shape.fit - cosines.max(1))
            self._borders[category] = depends, border
        return self._borders[category][1]

    def holds(self, image: int) -> bool:
        return bool(self._categories[image] >= 0)

    def stand_in(self, image: int) -> int:
        """The image of its burst that its category's `Shape` holds."""
        images = self.shapes[int(self._categories[image])].images
        return int(images[self._units[images] == self._units[image]][0])

    def with_bursts(self, images: np.ndarray) -> np.ndarray:
        """The images, which are of one category, and the rest of their bursts in it."""
        return np.flatnonzero(
            np.isin(self._units, self._units[images]) & (self._categories == self._categories[images[0]])
        )


def _without_own_directions(gaussians: Gaussians) -> Gaussians:
    """A direction in which one category alone varies may part two classes in it, and must not be damped."""
    variances, directions = gaussians.axes
    factors = np.vstack(gaussians.factors * np.sqrt(gaussians.counts - 1, dtype=np.float32)[:, None, None])
    totals = gaussians.degrees_of_freedom * (variances + variances.mean()) + 1e-12
    own = factors[(np.square(factors @ directions) / totals).sum(1) > 0.5]
    return replace(gaussians, scatter=gaussians.scatter - own.T @ own)


def _one_of_each(images: np.ndarray, units: np.ndarray) -> np.ndarray:
    return images[np.unique(units[images], return_index=True)[1]]
