"""`fac.verify`: finding a store's damaged and missing files, and the command that rebuilds each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shlex import quote

from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import TEST, Item, StrPath, session_title
from fac.store.codecs import is_intact
from fac.store.root import DEFAULT_STORE, Store
from fac.store.sessions import Session
from fac.store.spaces import Space

_BACKUP = "restore it from a backup"


@dataclass(frozen=True)
class Fault:
    path: str
    problem: str
    fix: str


@dataclass(frozen=True)
class Verification:
    files: int  # whose every byte was checked
    faults: list[Fault]


def verify(*, store: StrPath = DEFAULT_STORE, progress: Progress = silent) -> Verification:
    """Find the store's damaged and missing files, and say how to rebuild each. Nothing is changed."""
    feature_store = Store(store)
    paths = feature_store.arrays_files()
    if not paths:
        feature_store.require_features()
    damaged = set()
    with progress("Checking", len(paths), "files") as advance:
        for path in paths:
            if not is_intact(path):
                damaged.add(path)
            advance(1)
    faults: list[Fault] = []
    for space in feature_store.spaces(with_lost=True):
        faults += _space_faults(feature_store, space, damaged)
    faults += _run_and_review_faults(feature_store, damaged)
    told = {fault.path for fault in faults}
    faults += [Fault(str(path), "damaged", "delete it") for path in sorted(damaged) if str(path) not in told]
    return Verification(len(paths), faults)


def _space_faults(store: Store, space: Space, damaged: set[Path]) -> Iterator[Fault]:
    anew = f"{_BACKUP}, or extract again into another --space"
    if _fails(space.origin):
        yield _broken(space.origin_path, anew)
        return
    recipe = space.origin().recipe
    if recipe and recipe.adaptation and (space.adapter_path in damaged or not space.adapter_path.exists()):
        yield _broken(space.adapter_path, anew)
    command = "extract" if recipe else "import"
    space_flag = f" --space {space.name}" if len(store.spaces()) > 1 else ""
    for session in space.sessions(with_unlisted=True):
        yield from _session_faults(session, damaged, command, space_flag)
    for path in sorted(path for path in damaged if path.parent.match(f"{space.name}/view-*")):
        yield _broken(path, f"delete it, then run fac {command} as before")


def _session_faults(session: Session, damaged: set[Path], command: str, space_flag: str) -> Iterator[Fault]:
    again = f"run fac {command} for {session_title(session.key)}"
    if session.table_path in damaged:
        yield _broken(session.table_path, f"delete it, then {again}")
    elif not session.exists:
        yield Fault(str(session.table_path), "missing, or still being extracted", again)
    elif broken := sorted(path for path in damaged if path.parent == session.folder):
        commands = _rebuilding_commands(session, session.items(), command, space_flag)
        yield from (_broken(path, f"delete it, then run {commands}") for path in broken)
    elif lost := [item for item in session.items() if item.hash not in session.shards]:
        commands = _rebuilding_commands(session, lost, command, space_flag)
        yield Fault(str(session.folder), f"lacks the features of {counted(len(lost), 'image')}", f"run {commands}")


def _rebuilding_commands(session: Session, items: list[Item], command: str, space_flag: str) -> str:
    """Those that listed the items, with the flag that keeps their classes in the role that they have."""
    commands = []
    for source in dict.fromkeys(item.source for item in items):
        listed = [item for item in items if item.source == source]
        flags = " --test" if session.key == TEST else f" --session {session.key}"
        if session.key != TEST and not any(item.label for item in listed):
            flags += " --truth" if any(item.truth for item in listed) else " --unlabelled"
        elif session.key not in (0, TEST) and command == "extract":
            flags += " --labelled"
        commands.append(f"fac {command} {quote(source)}{flags}{space_flag}")
    return " and ".join(commands)


def _run_and_review_faults(store: Store, damaged: set[Path]) -> Iterator[Fault]:
    told: set[Path] = set()  # runs share results
    applied: set[int] = set()  # entries of the review log
    for name in store.run_names():
        run = None if _fails(partial(store.run, name)) else store.run(name)
        if run is None:
            yield _broken(store.run_path(name), f"delete it, then run fac discover --run {name} with its options")
            continue
        for step in run.steps:
            applied.update(step.reviews)
            path = store.results.path(step)
            if path not in told and (path in damaged or not path.exists()):
                told.add(path)
                fix = f"run fac discover --run {name}"
                yield _broken(path, f"delete it, then {fix}" if path.exists() else fix)
    for number in range(1, max([store.reviews.last(), *applied]) + 1):
        if _fails(partial(store.reviews.entry, number)):
            yield _broken(store.reviews.path(number), _BACKUP)


def _fails(read: Callable[[], object]) -> bool:
    try:
        read()
    except (FacError, OSError):
        return True
    return False


def _broken(path: Path, fix: str) -> Fault:
    return Fault(str(path), "damaged" if path.exists() else "missing", fix)
