"""`fac.status`: the spaces, sessions and runs that a store holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fac.core.fingerprints import seems_unchanged
from fac.core.times import without_zone
from fac.core.types import TEST, Item, SessionKey, Skipped, StrPath
from fac.runs.decided.log import Log
from fac.runs.finished_run import FinishedRun
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run
from fac.store.sessions import SessionFiles
from fac.store.spaces import Space


@dataclass(frozen=True)
class SessionStatus:
    session: SessionKey
    images: int
    labelled: int
    classes: int
    with_truth: int
    skipped: list[Skipped]
    sources: list[str]  # the folders, manifests and feature files that it came from
    added: str | None  # the day, if the store has recorded it
    first: str | None  # the day of its earliest photo, if any has a time
    last: str | None
    bytes: int  # of its photos
    missing: list[str]  # the photos that are no longer where they were, or have changed
    is_sorted: bool | None  # as it is now, by the current run; None for the test set and in another space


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
    root = Store(store)
    runs = [_describe_run(root, name, run) for name, run in root.runs().items()]
    current = next((run for run in runs if run.name == root.current_run), None)
    return Status(
        str(root.folder),
        root.size(),
        [_describe_space(space, current) for space in root.spaces()],
        runs,
        root.current_run,
        sum(entry.decisions for entry in Log(root.reviews).in_force()),
    )


def _describe_space(space: Space, current: RunStatus | None) -> SpaceStatus:
    def is_sorted(key: SessionKey) -> bool | None:
        if key == TEST or (current and current.space != space.name):
            return None
        return bool(current and int(key) <= current.last_session and key not in current.changed_sessions)

    sessions = [_describe_session(session, is_sorted=is_sorted(session.key)) for session in space.sessions()]
    return SpaceStatus(space.name, str(space.origin()), sessions)


def _describe_session(session: SessionFiles, *, is_sorted: bool | None) -> SessionStatus:
    summary, items = session.summary(), session.items()
    days = sorted({without_zone(time).date().isoformat() for item in items if (time := item.time)})
    files = list({item.path: item for item in items if item.path}.values())
    return SessionStatus(
        session.key,
        summary.images,
        summary.labelled,
        summary.classes,
        summary.with_truth,
        session.skipped(),
        sources=_list_sources(items or session.excluded()),
        added=summary.added or None,
        first=days[0] if days else None,
        last=days[-1] if days else None,
        bytes=sum(int(item.stamp.partition(":")[0] or 0) for item in files),
        missing=[item.path for item in files if not seems_unchanged(item)],
        is_sorted=is_sorted if summary.images else None,
    )


def _list_sources(items: Sequence[Item]) -> list[str]:
    """A photo that was added by itself stands for its folder."""
    places = (str(Path(item.path).parent) if item.path == item.source else item.source for item in items)
    return list(dict.fromkeys(places))


def _describe_run(store: Store, name: str, run: Run) -> RunStatus:
    steps = run.all_steps
    finished = FinishedRun(store.folder, name) if run.computed else None
    return RunStatus(
        name,
        run.space,
        steps[-1].method,
        steps[-1].seed,
        any(step.truth for step in steps),
        steps[-1].settings,
        k=[step.k for step in steps[1:]],
        last_session=len(run.steps) - 1,
        categories=len(finished.history().assignments.labels) if finished else 0,
        changed_sessions=finished.changed_sessions if finished else [],
    )
