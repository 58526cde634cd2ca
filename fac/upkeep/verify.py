"""`fac.verify`: finding a store's damaged and missing files, and the command that rebuilds each."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shlex import quote

from fac.core.errors import FacError
from fac.core.fingerprints import is_unchanged
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import StrPath, session_title
from fac.extraction.embedder import BackboneSetup, Embedder
from fac.sources.feature_files import read_features
from fac.store import draws
from fac.store.codecs import is_intact, is_lost
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run
from fac.store.sessions import SessionFiles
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


def verify(
    *, repair: bool = False, give_up: bool = False, store: StrPath = DEFAULT_STORE, progress: Progress = silent
) -> Verification:
    """Find the store's damaged and missing files, and say how to rebuild each. By default nothing is changed.

    ``repair`` first makes lost features again, from the photos or files that they were made from.
    ``give_up`` first accepts the loss of review entries and runs that cannot be read.
    """
    root = Store(store)
    if not root.hdf5_files():
        root.require_features()
    if repair or give_up:
        with root.writing():
            if repair:
                _repair(root, progress)
            if give_up:
                _give_up(root)
    paths = root.hdf5_files()
    damaged = set()
    with progress("Checking", len(paths), "files") as advance:
        for path in paths:
            if not is_intact(path):
                damaged.add(path)
            advance(1)
    faults: list[Fault] = []
    if not root.header_path.exists():
        fix = f"pick the current run with {_spell_command(root, 'discover --run NAME')}"
        faults.append(_make_fault(root.header_path, f"{_BACKUP}, or {fix}"))
    if root.removal_path.exists():
        fix = "run that fac remove again, or any other command that changes the store"
        faults.append(Fault(str(root.removal_path), "a removal was interrupted", fix))
    for space in root.spaces(with_lost=True):
        faults += _check_space(root, space, damaged)
    faults += _check_runs_and_review(root, damaged)
    reported = {fault.path for fault in faults}
    faults += [Fault(str(path), "damaged", "delete it") for path in sorted(damaged) if str(path) not in reported]
    return Verification(len(paths), faults)


def _repair(store: Store, progress: Progress) -> None:
    for space in store.spaces():
        for session in space.sessions():
            if not is_intact(session.table_path):
                continue
            # What is left of a damaged file is kept until all of it has been made again.
            for path in session.shards.paths():
                if not is_intact(path):
                    path.replace(path.with_suffix(".damaged"))
            _rebuild_features(space, session, progress)
            if not session.shards.lacking(session.items()):
                for path in session.folder.glob("*.damaged"):
                    path.unlink()


def _rebuild_features(space: Space, session: SessionFiles, progress: Progress) -> None:
    """Use only the photos and rows that still have the hash that the session records. The others stay lost."""
    shards, items = session.shards, session.items()
    lost = [item for item in items if item.hash not in shards]
    if space.origin().recipe:
        embedder = Embedder(BackboneSetup(space.folder, None, "auto", "auto"), None, progress)
        embedder.fill(shards, shards.lacking(filter(is_unchanged, lost)), "Rebuilding", kept_tokens=None)
        return
    for source in dict.fromkeys(item.source for item in lost):
        wanted = {item.hash for item in shards.lacking(lost)}
        with suppress(FacError):
            items, (features, *_) = read_features(Path(source))
            if rows := {item.hash: row for row, item in enumerate(items) if item.hash in wanted}:
                shards.add(list(rows), features[list(rows.values())])


def _give_up(store: Store) -> None:
    for name in store.expected_runs():
        if _try_reading_run(store, name) is None:
            store.remove_run(name)
    for number in _list_lost_entries(store):
        store.reviews.give_up(number)


def _check_space(store: Store, space: Space, damaged: set[Path]) -> Iterator[Fault]:
    anew = f"{_BACKUP}, or extract again into another --space"
    if _fails(space.origin):
        yield _make_fault(space.origin_path, anew)
        return
    if space.adaptation() and (space.adapter_path in damaged or not space.adapter_path.exists()):
        yield _make_fault(space.adapter_path, anew)
    if space.adapted_on_path.exists() and _fails(space.adapted_on):
        yield _make_fault(space.adapted_on_path, f"{_BACKUP}, or delete it")
    command = "extract" if space.origin().recipe else "import"
    for session in space.sessions(with_unlisted=True):
        yield from _check_session(store, session, damaged, command)
    for path in sorted(path for path in damaged if path.parent.match(f"{space.name}/view-*")):
        yield _make_fault(path, f"delete it, then run fac {command} as before")


def _check_session(store: Store, session: SessionFiles, damaged: set[Path], command: str) -> Iterator[Fault]:
    again = f"run fac {command} for {session_title(session.key)} as before, with the same labels and options"
    repair = f"run {_spell_command(store, 'verify --repair')}"
    if session.table_path in damaged:
        yield _make_fault(session.table_path, f"delete it, then {again}")
    elif not session.exists:
        yield Fault(str(session.table_path), "missing, or still being extracted", again)
    elif broken := [path for path in session.shards.paths() if path in damaged]:
        yield from (_make_fault(path, repair) for path in broken)
    elif lost := [item for item in session.items() if item.hash not in session.shards]:
        problem = f"lacks the features of {counted(len(lost), 'image')}"
        yield Fault(str(session.folder), problem, f"with {lost[0].source} as it was, {repair}")


def _check_runs_and_review(store: Store, damaged: set[Path]) -> Iterator[Fault]:
    give_up = f"{_BACKUP}, or do without it by {_spell_command(store, 'verify --give-up')}"
    spaces = {space.name for space in store.spaces(with_lost=True)}
    reported: set[Path] = set()  # runs share results
    for name in store.expected_runs():
        run = _try_reading_run(store, name)
        if run is None:
            yield _make_fault(store.run_path(name), give_up)
            continue
        if run.space not in spaces:
            fix = f"{_BACKUP}, or remove the run with {_spell_command(store, f'clean --run {name}')}"
            yield _make_fault(store.space(run.space).folder, fix)
            continue
        for path in map(store.results.path, run.computed):
            if path not in reported and (path in damaged or not path.exists()):
                reported.add(path)
                fix = f"run {_spell_command(store, f'discover --run {name}')}"
                yield _make_fault(path, f"delete it, then {fix}" if path.exists() else fix)
    for number in _list_lost_entries(store):
        yield _make_fault(store.reviews.path(number), give_up)
    yield from (_make_fault(path, draws.FIX) for path in store.draws.paths() if _fails(partial(draws.read_draw, path)))


def _try_reading_run(store: Store, name: str) -> Run | None:
    return None if _fails(partial(store.run, name)) else store.run(name)


def _list_lost_entries(store: Store) -> list[int]:
    runs = [run for name in store.run_names() if (run := _try_reading_run(store, name))]
    applied = [number for run in runs for step in run.steps for number in step.reviews]
    numbers = range(1, max([store.reviews.last(), *applied]) + 1)
    return [number for number in numbers if _fails(partial(store.reviews.entry, number))]


def _spell_command(store: Store, words: str) -> str:
    """Spell a command as it is to be typed for this store."""
    is_default = store.folder == Path(DEFAULT_STORE)
    return f"fac {words}" if is_default else f"fac {words} --store {quote(str(store.folder))}"


def _fails(read: Callable[[], object]) -> bool:
    try:
        read()
    except FacError:
        return True
    except OSError as error:
        if is_lost(error):
            return True
        raise
    return False


def _make_fault(path: Path, fix: str) -> Fault:
    return Fault(str(path), "damaged" if path.exists() else "missing", fix)
