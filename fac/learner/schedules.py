"""Running sessions in a row, with each one's head learnt while the next lessons are prepared."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self

import numpy as np

from fac.compute.threads import in_halves
from fac.core.types import Placement, State
from fac.learner.model import Model
from fac.methods.presets import Method
from fac.methods.protocols import Context

_MOST_ROWS, _MOST_CATEGORIES = 16_000, 1500  # of a usual session
_HEADS_AT_ONCE = 2

Keep = Callable[[Model, Placement], None]


def is_usual(method: Method, model: Model, rows: int, context: Context) -> bool:
    """Small, and all in NumPy: torch has threads of its own, and a user's head may not bear being run beside itself."""
    is_plain = method.settings["trainer"] == "none" and "head.code" not in method.settings
    is_small = rows <= _MOST_ROWS and len(model.labels) <= _MOST_CATEGORIES
    return is_plain and is_small and context.engine.backend.device is None


class Relay:
    """Heads that are still being learnt. They are kept, and ``ended`` is told of them, in order."""

    def __init__(self, ended: Callable[[int], None]) -> None:
        self._ended, self._held = ended, ExitStack()
        self._pool: ThreadPoolExecutor | None = None
        self._running: deque[tuple[int, Future[Model]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        """A lesson that fails costs none of the sessions before it. Ctrl-C waits only for the heads under way."""
        with self._held:
            if kind is None or issubclass(kind, Exception):
                self.finish()

    def begin(self) -> None:
        """Before a lesson whose head is to be handed over."""
        if self._pool is None:
            self._held.enter_context(in_halves())
            self._pool = ThreadPoolExecutor(_HEADS_AT_ONCE)
            self._held.callback(self._pool.shutdown, cancel_futures=True)

    def hand_over(self, session: int, learn: Callable[[], tuple[Model, Placement]], keep: Keep) -> State:
        """The new head is returned at once, and waits when it is first read."""

        def job() -> Model:
            model, placement = learn()
            if earlier:
                earlier.result()
            keep(model, placement)
            return model

        assert self._pool is not None
        earlier = self._running[-1][1] if self._running else None
        self._running.append((session, future := self._pool.submit(job)))
        while self._running and (self._running[0][1].done() or len(self._running) > _HEADS_AT_ONCE):
            self._end_oldest()
        return _Awaited(future)

    def finish(self) -> None:
        while self._running:
            self._end_oldest()
        self._held.close()
        self._pool = None

    def _end_oldest(self) -> None:
        session, future = self._running.popleft()
        future.result()
        self._ended(session)


class _Awaited(Mapping[str, np.ndarray]):
    """A head that starts from replay alone never reads the one before, and so never waits for it."""

    def __init__(self, model: Future[Model]) -> None:
        self._model = model

    def __getitem__(self, name: str) -> np.ndarray:
        return self._model.result().head[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._model.result().head)

    def __len__(self) -> int:
        return len(self._model.result().head)
