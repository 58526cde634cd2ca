"""Settings are frozen dataclasses whose annotations carry their limits."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec
import numpy as np

from fac.core.errors import FacError, unknown

# The upper limits are round numbers, there to catch slips.
Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
CountOrZero = Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

T = TypeVar("T")

_type_hints: Callable[..., dict[str, Any]] = cache(get_type_hints)


def configure(kind: type[T], values: Mapping[str, object], prefix: str) -> T:
    """Build the dataclass ``kind`` from values, or their text, that users know as ``prefix.name``."""
    hints = _type_hints(kind, include_extras=True)
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    checked: dict[str, Any] = {}
    for name, value in values.items():
        if name not in names:
            raise unknown("setting", f"{prefix}.{name}", (f"{prefix}.{known}" for known in names))
        try:
            plain = value.item() if isinstance(value, np.generic) else value
            checked[name] = msgspec.convert(plain, hints[name], strict=False)
        except msgspec.ValidationError as error:
            raise FacError(f"setting {prefix}.{name} cannot be {value!r}: {error}") from error
    return kind(**checked)
