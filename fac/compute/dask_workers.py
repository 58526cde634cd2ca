"""Sharing work out: to the workers of a Dask scheduler, or to the jobs of an array."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fac.core.errors import FacError

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_TO_CONNECT = 15


@dataclass(frozen=True)
class Shard:
    number: int  # from 1
    count: int

    @classmethod
    def parse(cls, text: str | None, scheduler: str | None) -> Self | None:
        if text is None:
            return None
        if scheduler is not None:
            raise FacError("--shard and --scheduler are two ways to share out the work; give one of them")
        if not (found := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)) or not 1 <= int(found[1]) <= int(found[2]):
            raise FacError(f"the shard cannot be {text!r}; give I/N with I from 1 to N, as in 3/16")
        return cls(int(found[1]), int(found[2]))

    def of(self, whole: Sequence[T]) -> Sequence[T]:
        return whole[len(whole) * (self.number - 1) // self.count : len(whole) * self.number // self.count]

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


class Cluster:
    """Dask runs a lost worker's tasks again elsewhere, so each must be safe to repeat."""

    def __init__(self, client: "Client") -> None:
        self._client = client

    @property
    def workers(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def submit(self, function: Callable[..., object], *arguments: object) -> Any:
        """A future. An argument may be an earlier one, whose result then stays among the workers."""
        return self._client.submit(function, *arguments, pure=False)

    def as_they_end(self, futures: Sequence[Any]) -> Iterator[Any]:
        from distributed import as_completed

        return as_completed(futures, loop=self._client.loop)

    def map(self, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        return (future.result() for future in [self.submit(function, task) for task in tasks])


@contextmanager
def connected(scheduler: str | None) -> Iterator[Cluster | None]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise FacError("--scheduler needs Dask; install fac with its extra, as in pip install '.[cluster]'") from error
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FacError(f"no Dask scheduler answers at {scheduler}; check the address, as in tcp://HOST:8786") from error
    try:
        yield Cluster(client)
    except KilledWorker as error:
        raise FacError("one task killed several workers, perhaps for lack of memory; give them more") from error
    except CancelledError as error:
        raise FacError(f"the scheduler at {scheduler} was lost; run the command again to go on") from error
    finally:
        client.close()
