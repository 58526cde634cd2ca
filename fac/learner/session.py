"""What a session is given, and what each of its stages is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fac.compute.engines import Engine
from fac.core.types import EMPTY
from fac.learner.corrections import Corrections
from fac.learner.model import Model
from fac.methods.inputs.images import Images
from fac.methods.presets import Method
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class Batch:
    session: int  # from 0
    images: Images  # n of them
    labels: Sequence[str]  # (n,) empty where an image has none
    groups: Sequence[str]  # (n,) the user's name for an image's burst, or empty
    sites: Sequence[str]  # (n,) where each was taken, or empty
    k: int | None  # the number of new classes; None has it estimated
    novel_only: bool  # no known class is among the images
    seed: int
    times: np.ndarray | None = None  # (n,) in seconds, or NaN
    corrections: Corrections | None = None  # what review has changed since the session before
    p_animal: np.ndarray | None = None  # (n,) the probability that a fixed camera's frame shows an animal, or NaN
    empty_label: str = EMPTY  # for those that do not, unless a class has a name that means the same


@dataclass(frozen=True)
class Session:
    """The first argument of every stage. Its other arguments are the results of earlier stages."""

    method: Method
    model: Model  # as the sessions before, and any review since, have left it
    batch: Batch
    engine: Engine
    notes: list[str] = field(default_factory=list)

    @property
    def seed(self) -> Seed:
        return Seed(self.batch.seed, self.batch.session)

    def note(self, text: str) -> None:
        """Tell the user of something that bears on the result."""
        self.notes.append(text)
