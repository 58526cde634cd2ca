"""Where a part's random numbers come from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fac.core.digests import random_stream


@dataclass(frozen=True)
class Seed:
    """The numbers depend on these fields alone, so no stage's draws affect another's."""

    run: int  # the user's --seed
    session: int
    path: tuple[str, ...] = ()  # the stage, and any step within it. Renaming one changes the results.

    def child(self, name: str) -> Self:
        return replace(self, path=(*self.path, name))

    def generator(self) -> np.random.Generator:
        """Make a fresh generator. Each call gives the same numbers."""
        return random_stream(self.run, self.session, *self.path)
