"""An exported model: one HDF5 file of arrays and JSON, which stands without its store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from fac.core.errors import FacError
from fac.core.types import State, StrPath
from fac.store.codecs import is_intact, read_array, reading_hdf5, write_array, writing_hdf5
from fac.store.spaces import Origin

MODEL_FORMAT = 2
_PARTS = ("state", "adapter", "backgrounds")
_FIX = "give --model a file from fac export --model"


@dataclass(frozen=True)
class ModelCard:
    run: str
    method: str
    settings: Mapping[str, Any]
    origin: Origin
    junk: Sequence[int]
    verdicts: Mapping[str, tuple[int, str]]


def write_model(path: StrPath, card: ModelCard, state: State, adapter: State, backgrounds: State) -> None:
    with writing_hdf5(Path(path)) as file:
        file.attrs["fac_model_format"] = MODEL_FORMAT
        file["card"] = msgspec.json.encode(card)
        for part, arrays in zip(_PARTS, (state, adapter, backgrounds), strict=True):
            group = file.create_group(part)
            for name, array in arrays.items():
                write_array(group, name, array, compress=True)


def read_model(path: StrPath) -> tuple[ModelCard, State, State, State]:
    """Its card, the model's state, the backbone's tuned parameters, and the backgrounds of fixed cameras."""
    with reading_hdf5(Path(path), _FIX, checked=False) as file:
        if (found := file.attrs.get("fac_model_format")) is None:
            raise FacError(f"{path} is not a model; {_FIX}")
        if found > MODEL_FORMAT:
            raise FacError(f"{path} has format {found}, and this fac reads up to {MODEL_FORMAT}; upgrade fac")
        if not is_intact(Path(path)):
            raise FacError(f"{path} is damaged; copy or export it again")
        try:
            card = msgspec.json.decode(file["card"][()], type=ModelCard)
        except msgspec.DecodeError as error:
            raise FacError(f"{path} is damaged ({error}); export it again") from error
        state, adapter, backgrounds = (
            {name: read_array(dataset) for name, dataset in file.get(part, {}).items()} for part in _PARTS
        )
        return card, state, adapter, backgrounds
