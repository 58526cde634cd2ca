"""Telling new classes from known ones, cluster by cluster: many rows together are surer than any one."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.memory.gaussians import Gaussians
from fac.methods.novelty.rare_classes import hold_rare
from fac.methods.novelty.scores import Contest
from fac.methods.protocols import Context, Propose, Split
from fac.methods.whitening.projection import Projection, Prototypes

# The log-odds that a cluster is new, for each of its signs, as tools/fit_evidence.py fits them.
_WEIGHTS, _BASE = [24.5, 0.9, 10.2, 2.1], -8.1
# A cluster less distinct than this is its rival category, however new the rest of the session is.
_SAME_BELOW = 0.1


@dataclass(frozen=True, kw_only=True)
class EvidenceSplitter:
    """Cluster the session, keep the clusters that are new, and let each row choose between those and the known."""

    caution: Annotated[float, msgspec.Meta(ge=-100, le=100)] = -1.0  # the log-odds that a new cluster must pass
    sharpness: Positive = 30.0  # of the cosines
    conformity: NonNegative = 1.0  # how strongly a session of mostly new classes draws each row toward them
    passes: Count = 2
    min_size: Count = 5  # rows that a new category needs
    rare: bool = True  # keep provisional statistics of classes too small to announce
    rare_size: Count = 7  # rows at which such a class is announced
    rare_margin: NonNegative = 0.05  # of the cosine, by which its rows must fit it better than any category

    def split(
        self,
        state: State,
        rows: np.ndarray,
        gaussians: Gaussians,
        view: Projection,
        propose: Propose,
        k: int | None,
        context: Context,
    ) -> Split:
        contest = Contest(view(rows), Prototypes.of(gaussians, view), self.sharpness)
        candidates, clusters, novelty = np.ones(len(rows), bool), np.full(len(rows), -1), None
        for _ in range(self.passes):
            if k == 0 or candidates.sum() < self.min_size:
                break
            clusters[candidates] = propose(candidates, None)
            clusters = contest.thin(clusters, self.min_size)
            signs = contest.signs(clusters, novelty)
            _, distinctness, novelties, _ = signs.T
            is_new = (signs @ _WEIGHTS + _BASE > self.caution) & (distinctness > _SAME_BELOW)
            clusters = contest.settle(clusters, is_new, self.conformity, self.min_size)
            # A later pass sees only what seemed new, so the first one's novelty stands.
            candidates, novelty = clusters >= 0, novelties.max(initial=0)
        if k:
            # The count is the user's word, so the least familiar rows make up any lack.
            if candidates.sum() < (needed := k * self.min_size):
                candidates[np.argsort(-contest.shortfall)[:needed]] = True
            clusters[candidates] = propose(candidates, k)
        categories = np.where(clusters >= 0, len(gaussians.counts) + clusters, contest.likeliest)
        if k is not None or not self.rare:
            return Split(categories, state, {})
        return hold_rare(state, rows, view, contest, categories, margin=self.rare_margin, size=self.rare_size)
