"""`fac.status`: the spaces, sessions and runs that a store holds."""

from collections.abc import Mapping
from dataclasses import dataclass

from fac.core.decisions import Entry
from fac.core.types import SessionKey, Skipped, StrPath
from fac.runs.history import History
from fac.store.reviews import entries_in_force
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run
from fac.store.sessions import Session
from fac.store.spaces import Space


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
    feature_store = Store(store)
    spaces = [_space_status(space) for space in feature_store.spaces()]
    log = feature_store.reviews.read()
    runs = [_run_status(feature_store, name, run, log) for name, run in feature_store.runs().items()]
    return Status(
        str(feature_store.folder),
        feature_store.size(),
        spaces,
        runs,
        feature_store.current_run,
        sum(len(entry.decisions) for entry in entries_in_force(log)),
    )


def _space_status(space: Space) -> SpaceStatus:
    return SpaceStatus(space.name, str(space.origin()), [_session_status(session) for session in space.sessions()])


def _session_status(session: Session) -> SessionStatus:
    held = session.summary()
    return SessionStatus(session.key, held.images, held.labelled, held.classes, held.with_truth, session.skipped())


def _run_status(store: Store, name: str, run: Run, log: list[Entry]) -> RunStatus:
    space = store.space(run.space)
    last = run.steps[-1]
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
        changed_sessions=_changed_sessions(space, run),
    )


def _changed_sessions(space: Space, run: Run) -> list[int]:
    changed = []
    for number, step in enumerate(run.steps):
        session = space.session(number)
        if session.exists and session.summary().digest != step.images:
            changed.append(number)
    return changed
