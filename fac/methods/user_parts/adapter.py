"""What all the roles share: calling a user's part, what it is told of the categories, and checking its result."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fac.core.errors import FacError, describe_error
from fac.core.types import State
from fac.methods.memory.gaussians import Gaussians
from fac.methods.seeds import Seed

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
            raise self._fault(method, f"failed with {describe_error(error, code and code.co_filename)}") from error

    def _fault(self, method: str, what: str) -> FacError:
        return FacError(f"{type(self.part).__name__}.{method} {what}")

    def _as_state(self, method: str, result: object) -> State:
        """Check the arrays that ``method`` has returned, and give them the names that are stored."""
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

    def _as_floats(
        self, method: str, result: object, shape: tuple[int, ...], what: str = "finite numbers"
    ) -> np.ndarray:
        array = as_array(result)
        if array.shape != shape or array.dtype.kind not in "fiub":
            raise self._fault(method, f"must return {what} of shape {shape}, but gave {_describe(result)}")
        if not (np.abs(array) <= np.finfo(np.float32).max).all():
            raise self._fault(method, f"must return {what}, but some are NaN or infinite")
        return array.astype(np.float32)

    def _as_integers(self, method: str, result: object, rows: int, among: range | None = None) -> np.ndarray:
        array = as_array(result)
        wanted = "a whole number" if among is None else f"a category from {among[0]} to {among[-1]}"
        wanted = f"must return {wanted} for each of its {rows} rows"
        if array.shape != (rows,) or array.dtype.kind not in "iu":
            raise self._fault(method, f"{wanted}, but gave {_describe(result)}")
        if among is not None and len(others := np.setdiff1d(array, among)):
            raise self._fault(method, f"{wanted}, but gave {others[0]}")
        return array.astype(np.int64)


class CategoryStatistics:
    """The statistics of C categories, whose rows have d columns."""

    def __init__(self, gaussians: Gaussians, seed: Seed) -> None:
        self.counts = np.array(gaussians.counts)  # (C,)
        self.means = np.array(gaussians.means)  # (C, d)
        self.random = seed.generator()
        self._gaussians = gaussians

    @cached_property
    def covariance(self) -> np.ndarray:
        """The (d, d) covariance, pooled within the categories."""
        return np.asarray(self._gaussians.covariance)

    def replay(self, each: int) -> np.ndarray:
        """Draw (C, each, d) samples from each category's Gaussian."""
        return self._gaussians.sample(each, self.random)


def copy_user_arrays(state: State) -> dict[str, np.ndarray]:
    """Copy the user's arrays out of a state, under the names that the user gave them."""
    stored = [name for name in state if name.startswith(STORED_PREFIX)]
    return {name.removeprefix(STORED_PREFIX): np.array(state[name]) for name in stored}


def as_array(value: Any) -> np.ndarray:
    """Copy an array or a tensor. Anything else gives an array that holds no numbers."""
    try:
        return np.array(value.numpy(force=True) if hasattr(value, "detach") else value)
    except (ValueError, TypeError, RuntimeError):
        return np.array(None)


def _describe(result: object) -> str:
    array = as_array(result)
    return type(result).__name__ if array.dtype.kind == "O" else f"{array.dtype} of shape {array.shape}"
