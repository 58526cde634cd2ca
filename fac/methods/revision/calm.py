"""A batch that brings no news should change little.

Every session tries the earlier rows again, so without a higher bar chance alone would go on dividing categories.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fac.methods.revision.mixture import Mixture
from fac.methods.revision.proposals import misfits

_CALM, _EVENTFUL = 1, 3  # in standard errors
_BAR = 1.0  # in log-odds. Chosen on training rows.


@dataclass(frozen=True)
class Calm:
    degree: float  # from 0 to 1
    was_misfit: np.ndarray  # (m,) the free rows that fitted nothing before the search

    @classmethod
    def of(cls, start: Mixture, counted: int) -> Self:
        """A batch is calm if it seemed to hold no new class, and has no more misfits than the earlier rows have.

        The two shares are compared by the z-test for proportions. The degree falls from 1 at z = 1 to 0 at z = 3.
        """
        in_batch = start.rows.homes < 0
        if counted or in_batch.all() or not in_batch.any():
            return cls(0, np.zeros_like(in_batch))
        is_misfit = misfits(start)
        excess = is_misfit[in_batch].mean() - is_misfit[~in_batch].mean()
        variance = is_misfit.var() * (1 / in_batch.sum() + 1 / (~in_batch).sum())
        z = excess / np.sqrt(variance + 1e-9)
        return cls(float(np.clip((_EVENTFUL - z) / (_EVENTFUL - _CALM), 0, 1)), is_misfit)

    def bar(self, mixture: Mixture) -> np.ndarray:
        """(K,) further log-odds to ask of each new category, by the share of its rows that fitted where they were."""
        share_content = 1 - mixture.total_of(self.was_misfit) / np.maximum(mixture.counts, 1)
        return _BAR * self.degree * share_content * ~mixture.anchors.is_old
