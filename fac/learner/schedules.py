"""When a session's last stage, its head, is run, and where the result is kept."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Protocol, Self

import numpy as np

from fac.compute.threads import split_threads
from fac.core.types import State
from fac.learner.fit_head import PseudoLabelledSession, SessionResult
from fac.learner.model import Model
from fac.learner.session import Session
from fac.methods.user_parts.head import UserHead

# Up to these sizes a session is light. They bound the memory of the few sessions that are held at once.
_MOST_LIGHT_ROWS = 16_000
_MOST_LIGHT_CATEGORIES = 1500
_HEADS_AT_ONCE = 2

HeadStage = Callable[[PseudoLabelledSession], SessionResult]


def is_light(session: Session) -> bool:
    """Whether the session is done sooner as two jobs at once, with half of the threads each.

    It must be small, and all in NumPy: torch has threads of its own, and a user's head may not bear being run
    beside itself.
    """
    is_small = len(session.batch.labels) <= _MOST_LIGHT_ROWS and len(session.model.labels) <= _MOST_LIGHT_CATEGORIES
    is_numpy = session.engine.backend.device is None and not session.method.trains
    return is_small and is_numpy and not isinstance(session.method.head, UserHead)


class Schedule(Protocol):
    def threads(self, is_light: bool) -> AbstractContextManager[object]:
        """Held while a session runs. The number of threads can change the rounding."""

    def submit(self, stage: HeadStage, session: PseudoLabelledSession) -> State:
        """Run the stage, now or later, and keep its result. Returns the head for the next session."""


class AtOnce:
    """`Learner`'s: each result is handed to ``keep`` before the session returns."""

    def __init__(self, keep: Callable[[SessionResult], None]) -> None:
        self._keep = keep

    def threads(self, is_light: bool) -> AbstractContextManager[object]:
        return split_threads() if is_light else nullcontext()

    def submit(self, stage: HeadStage, session: PseudoLabelledSession) -> State:
        result = stage(session)
        self._keep(result)
        return result.model.head


class Postponed:
    """A sweep's: the sessions are kept without their heads, for each trial that shares them to fit its own."""

    def __init__(self) -> None:
        self.sessions: list[PseudoLabelledSession] = []

    def threads(self, is_light: bool) -> AbstractContextManager[object]:
        return nullcontext()  # a sweep's processes fill the cores

    def submit(self, stage: HeadStage, session: PseudoLabelledSession) -> State:
        self.sessions.append(session)
        return {}


class InBackground:
    """`discover`'s: a light session's head is fitted and kept while the next sessions start.

    Results are what `AtOnce` gives, and reach ``keep`` in order, perhaps on another thread. ``ended`` is then
    told the session's number on this one.
    """

    def __init__(self, keep: Callable[[SessionResult], None], ended: Callable[[int], None]) -> None:
        self._keep, self._ended = keep, ended
        self._held = ExitStack()  # the pool and the split of the threads, from one light session to the next
        self._pool: ThreadPoolExecutor | None = None
        self._running: deque[tuple[int, Future[Model]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        """A session that fails costs none of those before it. Ctrl-C waits only for the heads under way."""
        with self._held:
            if kind is None or issubclass(kind, Exception):
                self.wait()

    def threads(self, is_light: bool) -> AbstractContextManager[object]:
        if not is_light:
            self.wait()
        elif self._pool is None:
            self._held.enter_context(split_threads())
            self._pool = ThreadPoolExecutor(_HEADS_AT_ONCE)
            self._held.callback(self._pool.shutdown, cancel_futures=True)
        return nullcontext()

    def submit(self, stage: HeadStage, session: PseudoLabelledSession) -> State:
        earlier = self._running[-1][1] if self._running else None

        def job() -> Model:
            result = stage(session)
            if earlier:
                earlier.result()
            self._keep(result)
            return result.model

        if self._pool is None:
            head = job().head
            self._ended(session.number)
            return head
        future = self._pool.submit(job)
        self._running.append((session.number, future))
        while self._running and (self._running[0][1].done() or len(self._running) > _HEADS_AT_ONCE):
            self._end_oldest()
        return _FutureHead(future)

    def wait(self) -> None:
        """Until every session so far has been kept."""
        while self._running:
            self._end_oldest()
        self._held.close()
        self._pool = None

    def _end_oldest(self) -> None:
        session, future = self._running.popleft()
        future.result()
        self._ended(session)


class _FutureHead(Mapping[str, np.ndarray]):
    """It waits when it is first read. A head that starts from replay alone never reads the one before."""

    def __init__(self, model: Future[Model]) -> None:
        self._model = model

    def __getitem__(self, name: str) -> np.ndarray:
        return self._model.result().head[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._model.result().head)

    def __len__(self) -> int:
        return len(self._model.result().head)
