"""A user's own splitter: ``split(session)``."""

import numpy as np

from fac.compute.vectors import count_distinct_rows
from fac.core.text import counted
from fac.core.types import State
from fac.methods.protocols import ClusterRows, Note, NoveltySplit, NoveltyTask
from fac.methods.seeds import Seed
from fac.methods.user_parts.adapter import Adapter, CategoryStatistics


class SplitterSession(CategoryStatistics):
    """This session's rows, and the statistics of the C categories before it."""

    def __init__(self, task: NoveltyTask, seed: Seed) -> None:
        assert task.gaussians is not None
        super().__init__(task.gaussians, seed)
        self.features = np.array(task.features)  # (n, d)
        self.class_weights = None if task.proxies is None else np.array(task.proxies)  # (C, d)
        self.k = task.k


class UserSplitter(Adapter):
    needs = ("split",)

    def split(self, state: State, task: NoveltyTask, cluster: ClusterRows, seed: Seed, note: Note) -> NoveltySplit:
        """The rows that it calls new, -1, are counted and clustered."""
        known, k = len(task.prototypes), task.k
        result = self._call("split", SplitterSession(task, seed))
        categories = self._as_integers("split", result, len(task.features), range(-1, known))
        is_new = categories < 0
        distinct = count_distinct_rows(task.features[is_new]) if is_new.any() else 0
        if k and distinct < k:
            note(f"k is {k}, but your splitter called only {counted(distinct, 'distinct image')} new")
            k = distinct
        if distinct and k == 0:
            note("k is 0, so the images that your splitter called new went to the nearest known category")
            categories[is_new] = (task.projected[is_new] @ task.prototypes.directions.T).argmax(1)
        elif distinct:
            categories[is_new] = known + cluster(is_new, k)
        return NoveltySplit(categories, state)
