from collections.abc import Callable, Iterator
from dataclasses import dataclass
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
    home = Store(store)
    if not (paths := home.arrays_files()):
        home.require_features()
    damaged = set()
    with progress("Checking", len(paths), "files") as advance:
        for path in paths:
            damaged |= set() if is_intact(path) else {path}
            advance(1)
    faults = [fault for space in home.spaces(with_lost=True) for fault in _of_space(home, space, damaged)]
    faults += _of_runs(home, damaged)
    told = {fault.path for fault in faults}
    faults += [Fault(str(path), "damaged", "delete it") for path in sorted(damaged) if str(path) not in told]
    return Verification(len(paths), faults)


def _of_space(store: Store, space: Space, damaged: set[Path]) -> Iterator[Fault]:
    anew = f"{_BACKUP}, or extract again into another --space"
    if _fails(space.origin):
        yield _broken(space.origin_path, anew)
        return
    recipe = space.origin().recipe
    if recipe and recipe.adaptation and (space.adapter_path in damaged or not space.adapter_path.exists()):
        yield _broken(space.adapter_path, anew)
    where = f" --space {space.name}" * (len(store.spaces()) > 1)
    for session in space.sessions(with_unlisted=True):
        again = f"run fac {'extract' if recipe else 'import'} for {session_title(session.key)}"
        if session.table_path in damaged:
            yield _broken(session.table_path, f"delete it, then {again}")
        elif not session.exists:
            yield Fault(str(session.table_path), "missing, or still being extracted", again)
        elif broken := sorted(path for path in damaged if path.parent == session.folder):
            commands = _commands(session, session.items(), where, is_imported=not recipe)
            yield from (_broken(path, f"delete it, then run {commands}") for path in broken)
        elif lost := [item for item in session.items() if item.hash not in session.shards]:
            problem = f"lacks the features of {counted(len(lost), 'image')}"
            yield Fault(str(session.folder), problem, f"run {_commands(session, lost, where, is_imported=not recipe)}")
    for path in sorted(path for path in damaged if path.parent.match(f"{space.name}/view-*")):
        yield _broken(path, f"delete it, then run fac {'extract' if recipe else 'import'} as before")


def _commands(session: Session, items: list[Item], where: str, *, is_imported: bool) -> str:
    """Those that listed the items, with the flag that keeps their classes in the role that they have."""
    commands = []
    for source in dict.fromkeys(item.source for item in items):
        own = [item for item in items if item.source == source]
        flags = " --test" if session.key == TEST else f" --session {session.key}"
        if session.key != TEST and not any(item.label for item in own):
            flags += " --truth" if any(item.truth for item in own) else " --unlabelled"
        elif session.key not in (0, TEST) and not is_imported:
            flags += " --labelled"
        commands.append(f"fac {'import' if is_imported else 'extract'} {quote(source)}{flags}{where}")
    return " and ".join(commands)


def _of_runs(store: Store, damaged: set[Path]) -> Iterator[Fault]:
    told, applied = set(), set[int]()
    for name in store.run_names():
        if _fails(lambda: store.run(name)) or (run := store.run(name)) is None:  # noqa: B023 - it is called at once
            yield _broken(store.run_path(name), f"delete it, then run fac discover --run {name} with its options")
            continue
        applied.update(number for step in run.steps for number in step.reviews)
        for path in (store.results.path(step) for step in run.steps):
            if path not in told and (path in damaged or not path.exists()):
                told.add(path)
                yield _broken(path, f"{'delete it, then ' * path.exists()}run fac discover --run {name}")
    for number in range(1, max([store.reviews.last(), *applied]) + 1):
        if _fails(lambda: store.reviews.entry(number)):  # noqa: B023 - it is called at once
            yield _broken(store.reviews.path(number), _BACKUP)


def _fails(read: Callable[[], object]) -> bool:
    try:
        read()
    except (FacError, OSError):
        return True
    return False


def _broken(path: Path, fix: str) -> Fault:
    return Fault(str(path), "damaged" if path.exists() else "missing", fix)
