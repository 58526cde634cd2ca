"""A saved `Learner`: one HDF5 file of arrays and JSON, with all that it needs to go on learning."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fac.learner.assignment_table import AssignmentTable
from fac.learner.collection import Collection, SessionImages
from fac.learner.model import Model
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


def write_learner(path: Path, card: LearnerCard, model: Model, table: AssignmentTable) -> None:
    state = {name: np.asarray(array) for name, array in model.to_state().items()}
    _FILE.write(path, card, [state, model.collection.to_state() if model.collection else {}, table.to_state()])


def read_learner(path: Path) -> tuple[LearnerCard, Model, AssignmentTable]:
    card, (state, collection, columns) = _FILE.read(path)
    table = AssignmentTable.from_state(columns)
    kept = Collection.from_state(collection) if collection else _rebuild_collection(table)
    return card, replace(Model.from_state(state), collection=kept), table


def _rebuild_collection(table: AssignmentTable) -> Collection:
    """Rebuild the collection for a file of format 2, which holds the images' categories but not their features."""
    groups = np.split(table.groups - np.repeat(table.starts[:-1], table.sizes), table.starts[1:-1])
    sessions = tuple(map(SessionImages.without_features, groups))
    is_given = table.status == "labelled"
    return Collection(sessions, table.categories.copy(), is_given, table.confidence.copy(), table.status.copy())
