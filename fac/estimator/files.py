"""A saved `Learner`: one HDF5 file of arrays and JSON, with all that it needs to go on learning."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fac.core.errors import FacError
from fac.core.types import State
from fac.estimator.labels import Label
from fac.learner.model import Model
from fac.learner.placements import Placements
from fac.methods.revision.pool import Pool
from fac.store.codecs import is_intact, read_array, reading_hdf5, write_array, writing_hdf5
from fac.store.root import FORMAT

_FIX = "give a file from Learner.save"
_POOL = tuple(column.name for column in fields(Pool))


@dataclass(frozen=True)
class LearnerCard:
    method: str
    seed: int
    settings: dict[str, Any]  # every one, so that a later release's defaults change nothing
    width: int
    labels: dict[str, Label]  # by their text
    notes: list[str]


def write_learner(path: Path, card: LearnerCard, model: Model, placements: Placements) -> None:
    pool = {name: getattr(model.pool, name) for name in _POOL} if model.pool is not None else {}
    parts = {"state": replace(model, pool=None).to_state(), "pool": pool, "placements": placements.to_state()}
    with writing_hdf5(path) as file:
        file.attrs["fac_learner_format"] = FORMAT
        file["card"] = msgspec.json.encode(card)
        for part, arrays in parts.items():
            group = file.create_group(part)
            for name, array in arrays.items():
                write_array(group, name, np.asarray(array))


def read_learner(path: Path) -> tuple[LearnerCard, Model, Placements]:
    with reading_hdf5(path, _FIX, checked=False) as file:
        if (found := file.attrs.get("fac_learner_format")) is None:
            raise FacError(f"{path} is not a saved Learner; {_FIX}")
        if found > FORMAT:
            raise FacError(f"{path} has format {found}, and this fac reads up to {FORMAT}; upgrade fac")
        if not is_intact(path):
            raise FacError(f"{path} is damaged; copy or save it again")
        card = msgspec.json.decode(file["card"][()], type=LearnerCard)
        parts: dict[str, State] = {
            part: {name: read_array(dataset) for name, dataset in file[part].items()}
            for part in ("state", "pool", "placements")
        }
    model = replace(Model.from_state(parts["state"]), pool=Pool(**parts["pool"]) if parts["pool"] else None)
    return card, model, Placements.from_state(parts["placements"])
