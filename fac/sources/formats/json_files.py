"""JSON files that users supply."""

from codecs import BOM_UTF8
from pathlib import Path
from typing import TypeVar

import msgspec

from fac.core.errors import FacError
from fac.core.limits import check_file_size

T = TypeVar("T")


def read_json_as(path: Path, kind: type[T], what: str) -> T:
    check_file_size(path, path.stat().st_size)
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(BOM_UTF8), type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FacError(f"{path} is not {what} ({error}); check that it is whole, and in UTF-8") from error
