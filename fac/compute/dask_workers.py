"""``--scheduler ADDRESS``: running tasks on the workers of a Dask scheduler."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from fac.core.errors import FacError

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_TO_CONNECT = 15


class DaskWorkers:
    """Dask runs a lost worker's tasks again elsewhere, so each must be safe to repeat."""

    def __init__(self, client: "Client") -> None:
        self._client = client

    @property
    def workers(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def submit(self, function: Callable[..., object], *arguments: object) -> Any:
        """Submit a task and return its future. If an argument is an earlier future, its result stays on the workers."""
        return self._client.submit(function, *arguments, pure=False)

    def iter_completed(self, futures: Sequence[Any]) -> Iterator[Any]:
        from distributed import as_completed

        return as_completed(futures, loop=self._client.loop)

    def map(self, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        return (future.result() for future in [self.submit(function, task) for task in tasks])


@contextmanager
def connect(scheduler: str | None) -> Iterator[DaskWorkers | None]:
    """Connect to a scheduler, and turn Dask's failures into `FacError`. Without an address, this yields None."""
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
        yield DaskWorkers(client)
    except KilledWorker as error:
        raise FacError("one task killed several workers, perhaps for lack of memory; give them more") from error
    except CancelledError as error:
        raise FacError(f"the scheduler at {scheduler} was lost; run the command again to go on") from error
    finally:
        client.close()
