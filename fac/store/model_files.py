"""An exported model: one HDF5 file of arrays and JSON, which stands without its store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fac.store.spaces import Origin
from fac.store.standalone import StandaloneFormat

MODEL_FORMAT = 3


@dataclass(frozen=True)
class ModelCard:
    run: str
    method: str
    settings: Mapping[str, Any]
    origin: Origin
    junk: Sequence[int]
    verdicts: Mapping[str, tuple[int, str]]
    people: Sequence[int] = ()  # the categories that show people
    empty: int | None = None  # the category of fixed cameras' empty frames


# The parts are the model's state, the backbone's tuned parameters, and the backgrounds of fixed cameras.
MODEL_FILE = StandaloneFormat(
    attribute="fac_model_format",
    version=MODEL_FORMAT,
    card=ModelCard,
    parts=("state", "adapter", "backgrounds"),
    noun="a model",
    verb="export",
    fix="give --model a file from fac export --model",
)
