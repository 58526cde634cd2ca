"""A saved `Learner`: one HDF5 file of arrays and JSON, with all that it needs to go on learning."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fac.learner.collection import Collection, Seen
from fac.learner.model import Model
from fac.learner.placements import Placements
from fac.store.contents import FORMAT
from fac.store.standalone import StandaloneFormat

Label = bool | int | float | str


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
    parts=("state", "collection", "placements"),
    noun="a saved Learner",
    verb="save",
    fix="give a file from Learner.save",
)


def write_learner(path: Path, card: LearnerCard, model: Model, placements: Placements) -> None:
    state = {name: np.asarray(array) for name, array in model.to_state().items()}
    _FILE.write(path, card, [state, model.collection.to_state() if model.collection else {}, placements.to_state()])


def read_learner(path: Path) -> tuple[LearnerCard, Model, Placements]:
    card, (state, collection, columns) = _FILE.read(path)
    placements = Placements.from_state(columns)
    kept = Collection.from_state(collection) if collection else _without_features(placements)
    return card, replace(Model.from_state(state), collection=kept), placements


def _without_features(placements: Placements) -> Collection:
    """Rebuild the collection for a file of format 2, which holds the images' categories but not their features."""
    groups = np.split(placements.groups - np.repeat(placements.starts[:-1], placements.sizes), placements.starts[1:-1])
    sessions = tuple(map(Seen.without_features, groups))
    is_given = placements.status == "labelled"
    return Collection(
        sessions, placements.categories.copy(), is_given, placements.confidence.copy(), placements.status.copy()
    )
