"""The default method's reviser."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fac.core.settings import Count, CountOrZero, NonNegative, Positive
from fac.core.types import State
from fac.methods.protocols import Revised, RevisionTask
from fac.methods.revision.calm import Calm
from fac.methods.revision.families import with_families_recounted
from fac.methods.revision.mixture import Mixture
from fac.methods.revision.partly_labelled import held_by_labels, with_settled
from fac.methods.revision.pool import PLACED, WAITING, Pool
from fac.methods.revision.predictors import predictors
from fac.methods.revision.proposals import misfits
from fac.methods.revision.protection import wished_joins, with_protected_kept
from fac.methods.revision.scenes import log_odds_by_reach, with_repeats_noted, with_scenes_recognised
from fac.methods.revision.search import Search
from fac.methods.revision.setting import Setting
from fac.methods.revision.shifts import Blindness, is_far, shared_shifts
from fac.methods.revision.worth import WorthNetwork, beyond_doubt, clear_gap, quiet_bar
from fac.methods.seeds import Seed

_MOST_SHIFTS = 16  # that are kept, the newest first; the whitening has learnt the older ones by then
_MOST_REVISED = 50_000  # groups in a batch


@dataclass(frozen=True, kw_only=True)
class SplitMerge:
    """Founds, divides and joins categories over the batch and a pool of earlier rows.

    It starts from the batch's pseudo-labels. Rows that fit nothing are cut into trial clusters, and then every
    category that has grown is cut in two. After each, the rows choose again (`Mixture`), and the categories
    that are not worth keeping are dissolved (`WorthNetwork`).
    """

    pool: CountOrZero = 20_000  # earlier rows that are kept to look at again, at most
    each: Count = 64  # of those, at most so many labelled, so many placed and so many waiting rows of a category
    steadiness: NonNegative = 3.0  # the lead in log-odds at which an earlier row moves to another earlier category
    sharpness: Positive = 30.0  # the inverse temperature of the cosines
    shifts: bool = True  # ignore a change of look that several categories share
    reach: NonNegative = 1.0  # fixed cameras: a picture is new beyond this share of the known classes' span; 0 is off

    def revise(self, state: State, task: RevisionTask, seed: Seed) -> Revised:
        batch, random = task.batch, seed.generator()
        state = with_repeats_noted(state, task)
        revised = partial(Revised, is_far=is_far(batch.features[~batch.is_fixed], task.gaussians))
        if task.k == 0 or len(batch) > _MOST_REVISED or batch.is_fixed.all():
            return revised(task.rows, state)

        blindness, reach = Blindness.to_nothing(batch.features.shape[1]), 0.0
        looks_for_known = not task.novel_only and task.k is None  # these steps could change a given count
        if looks_for_known:
            task, reach = with_scenes_recognised(state, task, self.reach)
        if looks_for_known and self.shifts and not reach:
            earlier = state.get("shifts", blindness.shifts)
            blindness = shared_shifts(batch.features, task.sites, task.gaussians, earlier, random)
            state = {**state, "shifts": blindness.shifts[-_MOST_SHIFTS:]}
        held = with_settled(task, held_by_labels(task))  # for the search alone
        recounted = with_families_recounted(held, blindness, random) if task.k is None else (held, blindness)
        setting = Setting.of(*recounted)
        if setting.task.batch.is_fixed.all() or not len(setting.categories):
            return revised(task.rows, state)

        mixture = self._searched(setting, reach, random)
        categories, standing = setting.rows.categories.copy(), task.rows.standing.copy()
        categories[setting.free] = setting.positions(mixture.categories)
        standing[setting.free] = np.where(misfits(mixture), WAITING, PLACED)
        homes = np.r_[task.pool.categories, np.full(len(batch), -1)]
        joins = wished_joins(homes, categories, task.is_protected)
        categories, divisions = with_protected_kept(homes, categories, task.is_protected, task.min_size)
        weights = np.r_[task.pool.weights, task.batch.weights]  # a family's were raised for the search alone
        rows = replace(setting.rows, categories=categories, standing=standing, weights=weights)
        return revised(rows, state, divisions, joins)

    def thinned(self, pool: Pool) -> Pool:
        return pool.thinned(self.each, self.pool)

    def judge(self, setting: Setting, calm: Calm, mixture: Mixture) -> np.ndarray:
        """(K,) the log-odds that each category is worth keeping, less the bar."""
        found = predictors(mixture, setting)
        log_odds = WorthNetwork.fitted().log_odds(found) + beyond_doubt(mixture) + clear_gap(mixture, found)
        return log_odds - setting.task.caution - np.maximum(quiet_bar(found), calm.bar(mixture))

    def _searched(self, setting: Setting, reach: float, random: np.random.Generator) -> Mixture:
        def mixture_of(categories: np.ndarray) -> Mixture:
            return Mixture(*setting.laid_out(categories), categories, self.sharpness)

        task, mixture = setting.task, mixture_of(setting.start)
        calm = Calm.of(mixture, setting.counted)
        search = Search(
            judge=partial(log_odds_by_reach, setting, reach) if reach else partial(self.judge, setting, calm),
            min_size=task.min_size,
            steadiness=self.steadiness * (1 + calm.degree),
            engine=task.engine,
            random=random,
        )
        if task.k is not None:
            return search.exchanged(mixture)
        if not task.novel_only:  # or else no earlier row takes part, and the batch has just been clustered
            mixture = search.gathered(mixture, float(np.median(task.class_sizes)))
            mixture = mixture_of(mixture.categories)  # whitened again, by what has been found
        return search.settled(search.divided(mixture))
