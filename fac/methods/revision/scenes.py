"""Photos from fixed cameras, whose features tell more of the scene than of the subject.

There a change of season makes a tight, distinct cluster, so that a cluster is no evidence of a class. What still
speaks for a new class is a picture unlike every earlier one.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from fac.compute.blocks import map_rows
from fac.compute.partitions import rows_by_group
from fac.core.types import State
from fac.methods.heads.subspace import SubspaceHead
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import RevisionTask
from fac.methods.revision.mixture import Mixture
from fac.methods.revision.pool import LABELLED, SETTLED
from fac.methods.revision.setting import Setting
from fac.methods.revision.shifts import squared_distances

# These were set by hand, with one real camera trap in view.
_LEAST_IN_BURSTS = 0.25  # of a batch's images, for it to be taken for a fixed camera's where no site is given
# Scenes repeat if a tenth of the groups have another within this share of the squared distance usual in a class.
_REPEATED = 0.17
# They do too if this share of the named bursts are so like another that the grouper has made them one.
_LEAST_REPEATED = 0.1
_QUANTILE = 0.95  # of the distances from a group to its nearest, which sets the span
_SLOPE = 5  # of the log-odds
_MOST_MEASURED = 1024  # groups
_FEWEST_MEASURED = 20


def with_repeats_noted(state: State, task: RevisionTask) -> State:
    """The pool cannot show that bursts repeat, as it has one row for them all. So the state keeps the fact."""
    repeats = task.share_repeated >= _LEAST_REPEATED and len(task.batch) >= _FEWEST_MEASURED
    return {**state, "repeats": np.array(True)} if repeats else state


def with_scenes_recognised(state: State, task: RevisionTask, reach: float) -> tuple[RevisionTask, float]:
    """Where scenes repeat, settle each group that is within reach of a labelled one in its likeliest category.

    ``reach`` is a share of `_span`. It is also returned as a squared distance, or 0 where scenes do not repeat.
    """
    pool, batch = task.pool, task.batch
    is_labelled = pool.standing == LABELLED
    lacks_labels = len(np.unique(pool.categories[is_labelled])) < 2  # the one may be that of empty frames
    may_be_scenes = task.fixed_camera or task.sites.any() or task.share_in_bursts >= _LEAST_IN_BURSTS
    measured = pool.features[is_labelled | lacks_labels]
    repeats = task.fixed_camera or "repeats" in state
    limit = reach * _span(measured, task.gaussians, repeats=repeats) if may_be_scenes else 0
    if not limit:
        return task, 0

    # Only labelled groups vouch for others. One stranger taken for a known class would else let in all of its kind.
    is_familiar = ~batch.is_fixed & (_to_nearest(batch.features, measured) < limit)
    scorer = SubspaceHead().scorer(task.gaussians)
    likeliest = map_rows(lambda block: scorer.score(block).scores.argmax(1), batch.features)
    is_familiar &= task.is_labelled[likeliest] | lacks_labels
    settled = replace(
        batch,
        categories=np.where(is_familiar, likeliest, batch.categories),
        standing=np.where(is_familiar, SETTLED, batch.standing),
    )
    return replace(task, batch=settled), limit


def log_odds_by_reach(setting: Setting, limit: float, mixture: Mixture) -> np.ndarray:
    """(K,) that each category is worth keeping: 5 · log(median squared distance to its rival's nearest row / limit).

    Where the rival has labelled or settled rows, only those count.
    """
    categories = np.r_[mixture.categories, setting.ranks(setting.rows.categories[setting.fixed])]
    features = setting.rows.features[np.r_[setting.free, setting.fixed]]
    members, rivals = rows_by_group(categories), mixture.main_rivals
    vouched = members | rows_by_group(np.where(np.arange(len(categories)) < len(setting.free), -1, categories))
    distances = np.full(len(mixture), np.inf)
    for category in np.flatnonzero(mixture.anchors.counts == 0).tolist():
        if category in members and rivals[category] in members:
            sample = members[category][:: ceil(len(members[category]) / _MOST_MEASURED)]
            distances[category] = np.median(_to_nearest(features[sample], features[vouched[rivals[category]]]))
    return _SLOPE * np.log(np.maximum(distances / limit, 1e-6)) - setting.task.caution


def _to_nearest(features: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n,) the squared distance from each of (n, d) rows to the nearest of the (m, d) others."""
    return map_rows(lambda block: squared_distances(block, others).min(1), features)


def _span(features: np.ndarray, gaussians: Gaussians, *, repeats: bool) -> float:
    """How far, squared, a group of a known class may lie from all others; or 0 where scenes do not repeat.

    ``features`` is (n, d), a row for each group. So it is measured across bursts, never within one.
    """
    if len(features) < _FEWEST_MEASURED:
        return 0
    sample = features[:: ceil(len(features) / _MOST_MEASURED)]
    to_nearest = np.partition(squared_distances(sample, features), 1, axis=1)[:, 1]
    if not repeats and np.quantile(to_nearest, 0.1) > _REPEATED * 2 * gaussians.variance:
        return 0
    return float(np.quantile(to_nearest, _QUANTILE))
