"""A saved `Learner`: one HDF5 file of arrays and JSON, with all that it needs to go on learning."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from fac.estimator.labels import Label
from fac.learner.model import Model
from fac.learner.placements import Placements
from fac.methods.revision.pool import Pool
from fac.store.root import FORMAT
from fac.store.standalone import StandaloneFormat

_POOL = tuple(column.name for column in fields(Pool))


@dataclass(frozen=True)
class LearnerCard:
    method: str
    seed: int
    settings: dict[str, Any]  # every one, so that a later release's defaults change nothing
    width: int
    labels: dict[str, Label]  # by their text
    notes: list[str]


_FILE = StandaloneFormat(
    attribute="fac_learner_format",
    version=FORMAT,
    card=LearnerCard,
    parts=("state", "pool", "placements"),
    noun="a saved Learner",
    verb="save",
    fix="give a file from Learner.save",
)


def write_learner(path: Path, card: LearnerCard, model: Model, placements: Placements) -> None:
    state = {name: np.asarray(array) for name, array in replace(model, pool=None).to_state().items()}
    pool = {name: getattr(model.pool, name) for name in _POOL} if model.pool is not None else {}
    _FILE.write(path, card, [state, pool, placements.to_state()])


def read_learner(path: Path) -> tuple[LearnerCard, Model, Placements]:
    card, (state, pool, placements) = _FILE.read(path)
    model = replace(Model.from_state(state), pool=Pool(**pool) if pool else None)
    return card, model, Placements.from_state(placements)
