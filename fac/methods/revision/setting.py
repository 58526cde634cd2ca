"""Turning a reviser's task into a mixture: which categories take part, in what projection, and what anchors them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fac.compute.blocks import map_rows
from fac.compute.partitions import group_means, group_sums, renumbered, rows_by_group
from fac.compute.thin import scatter_of
from fac.compute.vectors import l2_normalise
from fac.methods.protocols import RevisionTask
from fac.methods.revision.mixture import Anchors, FreeRows
from fac.methods.revision.pool import Pool
from fac.methods.revision.scatter import lone_scatter, scatter_owed_to
from fac.methods.revision.shifts import Blindness
from fac.methods.whitening.projection import Projection
from fac.methods.whitening.prototypes import Prototypes

_MOST_IN_PLAY = 500  # earlier categories, beside those that the batch has rows in; it bounds a session's time
_ENOUGH_POOLED = 8  # rows; with fewer, a category's statistics speak for the rest of it
_LITTLE = 2 / 3  # of the earlier rows. Chosen on training rows.
_COHORT_QUANTILE = 0.2  # of a category's sessions, so that a few stray rows do not decide when it came


@dataclass(frozen=True)
class Setting:
    """A mixture knows the categories in play by their rank among `categories`."""

    task: RevisionTask
    blindness: Blindness
    rows: Pool  # the task's pool, then its batch
    categories: np.ndarray  # (K,) the positions of the categories in play, ascending
    free: np.ndarray  # (m,) the rows that may move
    fixed: np.ndarray  # the other rows of the categories in play

    @classmethod
    def of(cls, task: RevisionTask, blindness: Blindness) -> "Setting":
        rows, categories = task.rows, _in_play(task)
        takes_part = np.isin(rows.categories, categories) | (rows.categories < 0)
        free, fixed = np.flatnonzero(takes_part & ~rows.is_fixed), np.flatnonzero(takes_part & rows.is_fixed)
        return cls(task, blindness, rows, categories, free, fixed[rows.categories[fixed] >= 0])

    @cached_property
    def start(self) -> np.ndarray:
        """(m,) the free rows' categories, as a mixture knows them."""
        return self.ranks(self.rows.categories[self.free])

    @cached_property
    def counted(self) -> int:
        """How many new categories the batch alone seemed to hold."""
        return int((np.unique(self.task.batch.categories) >= len(self.task.gaussians.counts)).sum())

    @cached_property
    def unwhitened(self) -> np.ndarray:
        """The free rows and then the fixed ones, centred and L2-normalised."""
        features = self.rows.features[np.r_[self.free, self.fixed]]
        centre = features.mean(0)
        return map_rows(lambda block: l2_normalise(block - centre), features)

    def ranks(self, positions: np.ndarray) -> np.ndarray:
        return np.where(positions < 0, -1, np.searchsorted(self.categories, positions))

    def positions(self, ranks: np.ndarray) -> np.ndarray:
        """A mixture's further clusters are numbered on from the task's categories."""
        further = len(self.task.is_labelled) + np.arange(max(ranks.max() + 1 - len(self.categories), 0))
        return np.r_[self.categories, further, -1][ranks]

    def laid_out(self, ranks: np.ndarray) -> tuple[FreeRows, Anchors]:
        """In the projection that follows from giving the free rows these (m,) categories."""
        task, rows, free, fixed = self.task, self.rows, self.free, self.fixed
        categories = rows.categories.copy()
        categories[free] = self.positions(ranks)
        taking_part = np.r_[free, fixed]
        if task.projected is not None and self._adds_little:
            projection, projected = None, task.projected[taking_part]
        else:
            projection = self._projection(categories)
            projected = projection(self.blindness(rows.features[taking_part]))
        sessions = np.zeros(len(rows), int)
        sessions[taking_part] = renumbered(np.r_[0, rows.sessions[taking_part]])[1:]
        homes = np.where(free < len(task.pool), self.start, -1)

        total, holders = len(self.categories), self.ranks(rows.categories[fixed])
        presence = np.zeros((total, sessions.max() + 1))
        np.add.at(presence, (holders, sessions[fixed]), 1)
        is_old = self.categories < len(task.gaussians.counts)
        anchors = Anchors(
            sums=group_sums(projected[len(free) :], holders, total),
            presence=presence,
            sizes=np.bincount(holders, rows.weights[fixed], total),
            cohorts=np.where(is_old, 0, sessions.max()),
            is_old=is_old,
            is_labelled=task.is_labelled[self.categories],
        )
        for category, members in rows_by_group(homes).items():
            if category >= 0 and not anchors.is_labelled[category]:
                anchors.cohorts[category] = np.quantile(sessions[free[members]], _COHORT_QUANTILE, method="lower")
        if projection:
            self._add_unpooled(anchors, projection)
        return FreeRows(projected[: len(free)], sessions[free], rows.weights[free], homes), anchors

    @property
    def _adds_little(self) -> bool:
        """Whether only the batch takes part, and is not worth whitening by."""
        is_small = len(self.task.batch) < _LITTLE * self.task.gaussians.counts.sum()
        return self.task.novel_only and is_small and not len(self.blindness.shifts)

    def _projection(self, categories: np.ndarray) -> Projection:
        """The metric's, were the task's rows remembered in these categories."""
        earlier, pool, batch = self.task.gaussians, self.task.pool, self.task.batch
        has_moved = categories[: len(pool)] != pool.categories
        is_added = np.r_[has_moved, np.ones(len(batch), bool)] & (categories >= 0)
        if not is_added.any():
            return self.task.metric.projection(earlier if len(earlier.counts) else None, batch.features)
        features, groups = self.rows.features[is_added], renumbered(categories[is_added])
        counts, means = np.bincount(groups), group_means(features, groups)
        offsets = self.blindness(features - means[groups])
        scatter = earlier.scatter + scatter_of(offsets) - scatter_owed_to(pool.take(has_moved), earlier)
        degrees_of_freedom = earlier.degrees_of_freedom - has_moved.sum() + len(groups) - len(counts)
        taking_part = np.r_[self.free[categories[self.free] >= 0], self.fixed]
        rows = self.rows.take(taking_part)
        rows = replace(rows, features=self.blindness(rows.features), categories=renumbered(categories[taking_part]))
        both = replace(
            earlier,
            counts=np.r_[earlier.counts, counts],
            means=self.blindness(np.vstack([earlier.means, means])),
            scatter=scatter - lone_scatter(rows, scatter, degrees_of_freedom),
        )
        return self.task.metric.projection(both, self.blindness(batch.features))

    def _add_unpooled(self, anchors: Anchors, projection: Projection) -> None:
        """Anchor each earlier category that has too few rows in the pool by its other rows, from its statistics.

        So too one that must stay, but whose labelled or judged rows are not in the pool.
        """
        gaussians, pool = self.task.gaussians, self.task.pool
        old = self.categories[anchors.is_old]
        pooled = np.bincount(pool.categories, minlength=len(gaussians.counts))
        must_stay = self.task.is_labelled[old] | self.task.has_judged[old]
        needs_anchor = (pooled[old] < _ENOUGH_POOLED) | (must_stay & ~anchors.presence[: len(old)].any(1))
        (lacking,) = np.nonzero(needs_anchor & (pooled[old] < gaussians.counts[old]))
        if not len(lacking):
            return
        prototypes = Prototypes.of(replace(gaussians, means=self.blindness(gaussians.means)), projection)
        positions = old[lacking]
        rest = (gaussians.counts - pooled)[positions]
        anchors.sums[lacking] += prototypes.means[positions] * (rest / prototypes.radii[positions])[:, None]
        anchors.presence[lacking, 0] += rest
        anchors.sizes[lacking] += rest


def _in_play(task: RevisionTask) -> np.ndarray:
    """The batch's categories and, unless no known class returns, the earlier ones that some row of it is most like."""
    gaussians, batch = task.gaussians, task.batch
    known, total = len(gaussians.counts), len(task.is_labelled)
    if task.novel_only:
        return np.arange(known, total)
    if known <= _MOST_IN_PLAY:
        return np.arange(total)
    directions = l2_normalise(gaussians.means - gaussians.centre)
    likeness = map_rows(lambda block: (block @ l2_normalise(batch.features - gaussians.centre).T).max(1), directions)
    nearest = np.argsort(-likeness, kind="stable")[:_MOST_IN_PLAY]
    return np.unique(np.r_[nearest, batch.categories[batch.categories >= 0], known:total])
