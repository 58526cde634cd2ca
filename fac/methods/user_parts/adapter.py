"""Calling a user's part, and checking what it returns."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fac.core.errors import FacError, where_and_what
from fac.core.types import State

STORED_PREFIX = "own."  # before the names of a user's arrays in a part's state


@dataclass(frozen=True)
class Adapter:
    """The part is given copies, since a sweep's trials share arrays, and the store compares old state with new."""

    needs: ClassVar[tuple[str, ...]]  # the methods that the part must have

    part: Any

    def _call(self, method: str, *arguments: object) -> Any:
        function = getattr(self.part, method)
        try:
            return function(*arguments)
        except Exception as error:  # it is the user's code, and can raise anything
            code = getattr(inspect.unwrap(function), "__code__", None)
            raise self._fault(method, f"failed with {where_and_what(error, code and code.co_filename)}") from error

    def _fault(self, method: str, what: str) -> FacError:
        return FacError(f"{type(self.part).__name__}.{method} {what}")

    def _state(self, method: str, result: object) -> State:
        """The arrays that ``method`` has returned, under the names that are stored."""
        if not isinstance(result, Mapping):
            raise self._fault(method, f"must return a dict of arrays, but gave {type(result).__name__}")
        state = {}
        for name, value in result.items():
            array = as_array(value)
            if not isinstance(name, str) or not re.fullmatch(r"[\w.]+", name) or array.dtype.kind not in "fiub":
                raise self._fault(
                    method, f"must return a dict of arrays of numbers, under names such as 'weights'; {name!r} is none"
                )
            state[STORED_PREFIX + name] = array
        return state

    def _numbers(self, method: str, result: object, shape: tuple[int, ...], what: str = "finite numbers") -> np.ndarray:
        array = as_array(result)
        if array.shape != shape or array.dtype.kind not in "fiub":
            raise self._fault(method, f"must return {what} of shape {shape}, but gave {_described(result)}")
        if not (np.abs(array) <= np.finfo(np.float32).max).all():
            raise self._fault(method, f"must return {what}, but some are NaN or infinite")
        return array.astype(np.float32)

    def _whole_numbers(self, method: str, result: object, rows: int, among: range | None = None) -> np.ndarray:
        array = as_array(result)
        wanted = "a whole number" if among is None else f"a category from {among[0]} to {among[-1]}"
        wanted = f"must return {wanted} for each of its {rows} rows"
        if array.shape != (rows,) or array.dtype.kind not in "iu":
            raise self._fault(method, f"{wanted}, but gave {_described(result)}")
        if among is not None and len(others := np.setdiff1d(array, among)):
            raise self._fault(method, f"{wanted}, but gave {others[0]}")
        return array.astype(np.int64)


def users_arrays(state: State) -> dict[str, np.ndarray]:
    """Copies, under the names that the user gave them."""
    stored = [name for name in state if name.startswith(STORED_PREFIX)]
    return {name.removeprefix(STORED_PREFIX): np.array(state[name]) for name in stored}


def as_array(value: Any) -> np.ndarray:
    """A copy of an array or a tensor. What is neither gives an array that holds no numbers."""
    try:
        return np.array(value.numpy(force=True) if hasattr(value, "detach") else value)
    except (ValueError, TypeError, RuntimeError):
        return np.array(None)


def _described(result: object) -> str:
    array = as_array(result)
    return type(result).__name__ if array.dtype.kind == "O" else f"{array.dtype} of shape {array.shape}"
