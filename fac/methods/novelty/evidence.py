"""Telling new classes from known ones cluster by cluster, since many rows give surer evidence than any one."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.novelty.rare_classes import hold_rare_classes
from fac.methods.novelty.reassignment import drop_known_rows, reassign_rows
from fac.methods.novelty.scores import KnownFit, NoveltyScores, score_novelty
from fac.methods.protocols import ClusterRows, Note, NoveltySplit, NoveltyTask
from fac.methods.seeds import Seed

# The log-odds that a cluster is new, for each of its `NoveltyScores`, as tools/fit_evidence.py fits them.
_WEIGHTS = [24.5, 0.9, 10.2, 2.1]
_INTERCEPT = -8.1
# A less distinct cluster belongs to a known category, however new the rest of the session is. Set by hand.
_MIN_DISTINCTNESS = 0.1


@dataclass(frozen=True, kw_only=True)
class EvidenceSplitter:
    """Cluster the session, keep the clusters that are new, and let each row choose between those and the known.

    A cluster is new if a logistic model of its `score_novelty` says so. A later pass clusters only the
    rows that seemed new.
    """

    caution: Annotated[float, msgspec.Meta(ge=-100, le=100)] = -1.0  # the log-odds that a new cluster must pass
    sharpness: Positive = 30.0  # the inverse temperature of the cosines
    conformity: NonNegative = 1.0  # how strongly a session of mostly new classes draws each row toward them
    passes: Count = 2  # rounds of counting, clustering and scoring
    min_size: Count = 5  # the fewest rows of a new category
    rare: bool = True  # whether to keep statistics of classes too small to announce
    rare_size: Count = 7  # the number of rows at which such a class is announced
    rare_margin: NonNegative = 0.05  # the lead in cosine that its rows need over their best category

    def split(self, state: State, task: NoveltyTask, cluster: ClusterRows, seed: Seed, note: Note) -> NoveltySplit:
        fit = KnownFit.of(task.projected, task.prototypes, self.sharpness)
        clusters = np.full(len(task.features), -1)
        is_candidate = np.ones(len(clusters), bool)
        novelty = None
        for _ in range(self.passes):
            if task.k == 0 or is_candidate.sum() < self.min_size:
                break
            clusters[is_candidate] = cluster(is_candidate, None)
            clusters = drop_known_rows(fit, clusters, self.min_size)
            scores = score_novelty(fit, clusters, novelty)
            clusters = reassign_rows(fit, clusters, self._is_new(scores), self.conformity, self.min_size)
            is_candidate = clusters >= 0
            novelty = scores.novelty.max(initial=0)  # reused, since a later pass sees only the rows that seemed new

        if task.k:
            # The user gave the count, so if too few rows seem new, the least familiar ones are added.
            needed = task.k * self.min_size
            if is_candidate.sum() < needed:
                is_candidate[np.argsort(-fit.shortfalls)[:needed]] = True
            clusters[is_candidate] = cluster(is_candidate, task.k)

        categories = np.where(clusters >= 0, len(task.prototypes) + clusters, fit.likeliest)
        if task.k is not None or not self.rare:
            return NoveltySplit(categories, state)
        return hold_rare_classes(state, task, categories, margin=self.rare_margin, size=self.rare_size)

    def _is_new(self, scores: NoveltyScores) -> np.ndarray:
        log_odds = np.column_stack(scores) @ _WEIGHTS + _INTERCEPT
        return (log_odds > self.caution) & (scores.distinctness > _MIN_DISTINCTNESS)
