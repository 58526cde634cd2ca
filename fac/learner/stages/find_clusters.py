"""Telling new from known, counting and clustering, without regard to what the labels are.

The three are one stage because the splitter drives the other two: it may have several sets of rows clustered.
"""

from dataclasses import dataclass, field

import numpy as np

from fac.compute.blocks import map_rows, select_rows
from fac.compute.partitions import group_means
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.core.types import State
from fac.learner.session import Session
from fac.learner.stages.whiten import Whitened
from fac.methods.inputs.points import Points
from fac.methods.presets import is_users
from fac.methods.protocols import CountFreeClusterer, NoveltySplit, NoveltyTask
from fac.methods.seeds import Seed
from fac.methods.whitening.projection import Projection
from fac.methods.whitening.prototypes import Prototypes

# A larger session is counted and clustered on a random sample, which bounds the time and memory of every part.
MOST_CLUSTERED = 50_000
# A labelled row can name a category only with this share of the cosine that its members have. Set by hand.
_LEAST_FIT = 0.7


@dataclass(frozen=True)
class Clusters(NoveltySplit):
    """The split of all the open groups."""

    evidence: State = field(default_factory=dict)  # how the count was reached


def find_clusters(session: Session, whitened: Whitened) -> Clusters:
    method, model, seed, note = session.method, session.model, session.seed, session.note
    k, novel_only = session.batch.k, session.batch.novel_only
    projected, is_labelled = whitened.projected, whitened.labels != ""
    unassigned = Clusters(np.full(len(projected), -1), model.splitter)
    if not len(projected):
        return unassigned
    may_return = model.gaussians is not None and not novel_only
    prototypes = Prototypes.of(model.gaussians, whitened.projection) if model.gaussians and may_return else None
    if is_labelled.all():
        if prototypes is None:
            return unassigned
        return Clusters(_nearest_fitting_category(projected, prototypes), model.splitter)
    cannot_count = seed.session == 0 and method.counter.needs_labels
    told_nothing_is_new = k == 0 and novel_only and (model.gaussians is not None or is_labelled.any())
    if cannot_count or told_nothing_is_new:
        return unassigned

    rows, share = sample_rows(len(projected), seed)
    views, sampled = whitened.views[:, rows], projected[rows]
    cluster = _CountAndCluster(session, views, whitened.projection, sampled, share)
    if prototypes is None:
        split = NoveltySplit(len(model.labels) + cluster(np.ones(len(sampled), bool), k or None), model.splitter)
    else:
        device = session.engine.device
        task = NoveltyTask(
            views[0], whitened.projection, sampled, prototypes, model.proxies, k, device, model.gaussians
        )
        split = method.splitter.split(model.splitter, task, cluster, seed.child("split"), note)

    if is_users(method.settings, "splitter") and model.gaussians and novel_only:
        note("your splitter was not asked, as the images were said to be of new classes only; give --may-return")
    if is_users(method.settings, "counter") and k is not None and not cluster.has_counted:
        note("your counter was not asked, as the number of new classes was given; give --k auto")

    categories = split.categories.copy()
    if share < 1:
        note(f"the categories were found among {MOST_CLUSTERED:,} of the images, and the others joined the nearest")
        categories = _extend_to_all(projected, rows, categories, len(model.labels), prototypes)
    if prototypes is not None:  # the splitter leaves a lone row in its likeliest category, however poor the fit
        would_name = is_labelled & (categories < len(prototypes))
        categories[would_name] = _nearest_fitting_category(projected[would_name], prototypes)
    return Clusters(categories, split.state, split.announced, cluster.evidence)


def sample_rows(count: int, seed: Seed) -> tuple[slice | np.ndarray, float]:
    """The rows that are counted and clustered, and their share of all."""
    if count <= MOST_CLUSTERED:
        return slice(None), 1
    rows = seed.child("sample").generator().choice(count, MOST_CLUSTERED, replace=False)
    return np.sort(rows), MOST_CLUSTERED / count


@dataclass
class _CountAndCluster:
    """The counter and the clusterer, as the `ClusterRows` that a splitter calls."""

    session: Session
    views: np.ndarray  # (1 + augmented views, m, d)
    projection: Projection
    projected: np.ndarray  # (m, d)
    share: float
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # of the last count
    has_counted: bool = False
    _last: tuple[np.ndarray, Points] | None = None

    def __call__(self, mask: np.ndarray, k: int | None) -> np.ndarray:
        method, seed, note = self.session.method, self.session.seed, self.session.note
        points, clusterer = self._points(mask), method.clusterer
        if not k:
            estimate = method.counter.count(self.session.model.counter, points, seed.child("count"))
            self.evidence.update(estimate.evidence)
            self.has_counted = True
            k = estimate.k
        if k is not None:
            return clusterer.cluster(points, k, seed.child("cluster"), note)
        if not isinstance(clusterer, CountFreeClusterer):
            raise FacError(
                f"the clusterer {method.settings['clusterer']} needs the number of new classes in session "
                f"{seed.session}; give --k, or a counter, as in --set counter=graph"
            )
        return clusterer.find(points, seed.child("cluster"), note)

    def _points(self, mask: np.ndarray) -> Points:
        """The same object for the same rows, so that their neighbours are searched once."""
        if self._last is None or not np.array_equal(mask, self._last[0]):
            views = self.projection(self.views[:, mask]) if len(self.views) > 1 else None
            self._last = mask.copy(), Points(select_rows(self.projected, mask), self.session.engine, views, self.share)
        return self._last[1]


def _nearest_fitting_category(projected: np.ndarray, prototypes: Prototypes) -> np.ndarray:
    """(n,) the category that each row is most like, or -1 where it is not like enough."""

    def of_block(block: np.ndarray) -> np.ndarray:
        cosines = block @ prototypes.directions.T
        best = cosines.argmax(1)
        return np.where(cosines.max(1) >= _LEAST_FIT * prototypes.expected_cosines[best], best, -1)

    return map_rows(of_block, projected)


def _extend_to_all(
    projected: np.ndarray, rows: slice | np.ndarray, found: np.ndarray, known: int, prototypes: Prototypes | None
) -> np.ndarray:
    """The categories ``found`` for the sampled rows, and for each other row the one with the nearest mean."""
    is_new = found >= known
    candidates, clusters = np.unique(found[is_new], return_inverse=True)
    directions = l2_normalise(group_means(projected[rows][is_new], clusters)) if is_new.any() else projected[:0]
    if prototypes is not None:
        candidates = np.r_[:known, candidates]
        directions = np.vstack([prototypes.directions, directions])
    categories = candidates[map_rows(lambda block: (block @ directions.T).argmax(1), projected)]
    categories[rows] = found
    return categories
