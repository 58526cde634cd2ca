"""JSON files that users supply."""

from pathlib import Path
from typing import TypeVar

import msgspec

from fac.core.errors import FacError
from fac.sources.text_files import read_text

T = TypeVar("T")


def read_json_as(path: Path, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FacError(f"{path} is not {what} ({error}); check that it is whole") from error
