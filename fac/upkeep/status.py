from collections.abc import Mapping
from dataclasses import dataclass

from fac.core.decisions import Entry
from fac.core.types import SessionKey, Skipped, StrPath
from fac.runs.history import History
from fac.store.reviews import standing
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run
from fac.store.sessions import Session


@dataclass(frozen=True)
class SessionStatus:
    session: SessionKey
    images: int
    labelled: int
    classes: int
    with_truth: int
    skipped: list[Skipped]


@dataclass(frozen=True)
class SpaceStatus:
    name: str
    features: str  # what made them
    sessions: list[SessionStatus]


@dataclass(frozen=True)
class RunStatus:
    """The method, seed and settings are those of the last session."""

    name: str
    space: str
    method: str
    seed: int
    supervised: bool
    settings: Mapping[str, object]
    k: list[int | None]  # as given for sessions 1, 2, …
    last_session: int
    categories: int
    changed_sessions: list[int]  # whose images or labels differ from those that the run saw


@dataclass(frozen=True)
class Status:
    store: str
    bytes: int
    spaces: list[SpaceStatus]
    runs: list[RunStatus]
    current_run: str | None
    decisions: int  # made in review, and not undone


def status(*, store: StrPath = DEFAULT_STORE) -> Status:
    """What a store holds. One that does not exist yet holds nothing."""
    home = Store(store)
    spaces = [
        SpaceStatus(space.name, str(space.origin()), [_session_status(session) for session in space.sessions()])
        for space in home.spaces()
    ]
    log = home.reviews.read()
    runs = [_run_status(home, name, run, log) for name, run in home.runs().items()]
    return Status(
        str(home.folder),
        home.size(),
        spaces,
        runs,
        home.current_run,
        sum(len(entry.decisions) for entry in standing(log)),
    )


def _session_status(session: Session) -> SessionStatus:
    held = session.summary()
    return SessionStatus(session.key, held.images, held.labelled, held.classes, held.with_truth, session.skipped())


def _run_status(store: Store, name: str, run: Run, log: list[Entry]) -> RunStatus:
    space, last = store.space(run.space), run.steps[-1]
    tables = [(number, space.session(number), step) for number, step in enumerate(run.steps)]
    return RunStatus(
        name,
        run.space,
        last.method,
        last.seed,
        bool(last.truth),
        last.settings,
        k=[step.k for step in run.steps[1:]],
        last_session=len(run.steps) - 1,
        categories=len(History(store, space, log).reach(run.steps, len(run.steps)).assignments.labels),
        changed_sessions=[n for n, table, step in tables if table.exists and table.summary().digest != step.images],
    )
