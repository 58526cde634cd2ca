"""A saved `Learner`: one HDF5 file of arrays and JSON, with all that it needs to go on learning."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.core.types import State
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
    parts=("state", "collection", "placements", "pool"),  # the last has arrays in format 2 alone
    noun="a saved Learner",
    verb="save",
    fix="give a file from Learner.save",
)


def write_learner(path: Path, card: LearnerCard, model: Model, table: AssignmentTable) -> None:
    state = {name: np.asarray(array) for name, array in model.to_state().items()}
    _FILE.write(path, card, [state, model.collection.to_state() if model.collection else {}, table.to_state(), {}])


def read_learner(path: Path) -> tuple[LearnerCard, Model, AssignmentTable]:
    card, (state, collection, columns, pool) = _FILE.read(path)
    model, table = Model.from_state(state), AssignmentTable.from_state(columns)
    kept = Collection.from_state(collection) if collection else _rebuild_collection(model, table, pool)
    return card, replace(model, collection=kept), table


def _rebuild_collection(model: Model, table: AssignmentTable, pool: State) -> Collection:
    """For a file of format 2, whose ``pool`` has the mean features of a sample of the bursts, or of none.

    An image of any other burst takes its category's mean, and stays in that category.
    """
    bursts = np.split(table.groups - np.repeat(table.starts[:-1], table.sizes), table.starts[1:-1])
    sessions = tuple(map(SessionImages.without_features, bursts))
    is_fixed = table.status == "labelled"
    if pool and pool["features"].size and model.gaussians:
        row_of_burst = np.full(len(is_fixed), -1)
        row_of_burst[np.array(table.starts)[pool["sessions"]] + pool["groups"]] = np.arange(len(pool["groups"]))
        rows, means = row_of_burst[table.groups], model.gaussians.means[np.searchsorted(model.ids, table.categories)]
        features = l2_normalise(np.where(rows[:, None] < 0, means, pool["features"][rows]))
        parts = zip(sessions, np.split(features, table.starts[1:-1]), strict=True)
        sessions = tuple(images._replace(features=part, groups=images.bursts) for images, part in parts)
        is_fixed |= rows < 0
    return Collection(sessions, table.categories.copy(), is_fixed, table.confidence.copy(), table.status.copy())
