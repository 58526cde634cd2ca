"""Keeping close calls as they were last time. The previous categories tip a decision, and cannot carry one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fac.methods.mixture.observations import Observations
from fac.methods.mixture.partition import Partition, cross_table


@dataclass(frozen=True)
class Steadiness:
    observed: Observations
    most: float  # in log-odds, between a decision that agrees with the previous categories and one that does not

    @cached_property
    def share(self) -> float:
        """Near 1 after a small batch, and near 0 where most unlabelled rows are new."""
        return float((self.observed.previous[self.observed.unlabelled] >= 0).mean() ** 2) if self.most else 0.0

    def of_rows(self, partition: Partition) -> np.ndarray | None:
        """(K, P + 1) what each category gains for a row of each previous one. The last column is for new rows."""
        if not self.share:
            return None
        table = self._table(partition)
        return np.pad(self.most * self.share * table / table.sum(1, keepdims=True).clip(1), ((0, 0), (0, 1)))

    def of_merges(self, partition: Partition, sources: np.ndarray, targets: np.ndarray) -> np.ndarray | float:
        """Positive for two that were one category, and negative for two that were not."""
        if not self.share:
            return 0
        table = self._table(partition)
        earlier = table.sum(1)
        were_one = np.vecdot(table[sources], table[targets]) / (earlier[sources] * earlier[targets]).clip(1)
        weights = (earlier / partition.sizes)[sources] * (earlier[targets] > 0)
        return self.most * self.share * weights * (were_one - 0.5)

    def of_categories(self, partition: Partition) -> np.ndarray | float:
        """(K,) positive for one that continues a previous category. Nothing is held against a new one."""
        if not self.share:
            return 0
        table = self._table(partition)
        inherited = (table / table.sum(0).clip(1)).max(1)
        return self.most * self.share * table.sum(1) / partition.sizes * (inherited - 0.5).clip(0)

    def _table(self, partition: Partition) -> np.ndarray:
        """(K, P) how many rows of each category were in each previous one."""
        previous = self.observed.previous
        shape = len(partition), int(previous.max()) + 1
        return cross_table(partition.categories[previous >= 0], previous[previous >= 0], shape)
