"""`fac.clean`: what takes a store's disk space, and removing runs and caches."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fac.core.errors import FacError, check_known
from fac.core.files import size_of
from fac.core.own_folders import CACHES
from fac.core.types import StrPath
from fac.store.root import DEFAULT_STORE, Store


@dataclass(frozen=True)
class Usage:
    kind: str  # "space", "run", "cache", "reviews", "shared" (by several runs) or "leftovers"
    name: str
    bytes: int
    removable: bool


@dataclass(frozen=True)
class Cleaning:
    removed: list[str]
    freed: int  # bytes
    usage: list[Usage]  # afterwards


def clean(
    *,
    runs: Sequence[str] = (),
    old_runs: bool = False,
    caches: Sequence[str] = (),
    leftovers: bool = False,
    spaces: Sequence[str] = (),
    store: StrPath = DEFAULT_STORE,
) -> Cleaning:
    """Say what takes disk space, after removing what is named. Review, the current run and its features always stay.

    ``old_runs`` are all but the current one. ``caches`` are ``"tokens"``, ``"trials"``, ``"thumbnails"``,
    ``"suggestions"`` or ``"index"``. ``spaces`` go with their runs. ``leftovers`` are the files of killed commands;
    they go with any other removal too.
    """
    root = Store(store)
    root.require_features()
    runs = [runs] if isinstance(runs, str) else list(runs)
    caches = [caches] if isinstance(caches, str) else list(caches)
    spaces = [spaces] if isinstance(spaces, str) else list(spaces)
    if not (runs or old_runs or caches or leftovers or spaces):
        return Cleaning([], 0, _measure_usage(root))
    check_known("cache", caches, CACHES)
    with root.writing():
        before = root.size()
        gone = _choose_runs(root, runs, old_runs=old_runs)
        for name in spaces:
            if root.existing_space(name).name == root.space_in_use(None).name:
                raise FacError(f"{name} is the space in use; first move to another with fac reembed or fac discover")
        for name in spaces:
            root.remove_space(name)
        # A run goes before its results, so that an interruption leaves none that lacks them.
        for name in gone:
            root.remove_run(name)
        for path in _list_leftovers(root):
            path.unlink(missing_ok=True)
        for name in caches:
            root.empty_cache(name)
        return Cleaning([*spaces, *gone, *caches], before - root.size(), _measure_usage(root))


def _choose_runs(store: Store, named: Sequence[str], *, old_runs: bool) -> list[str]:
    known = store.runs()
    check_known("run", named, known)
    current = store.current_run
    if current in named:
        raise FacError(f"{current} is the current run; first pick another with fac discover --run NAME")
    if old_runs and known and not current:
        raise FacError("no run is the current one; pick the one to keep with fac discover --run NAME")
    return [name for name in known if name in named or (old_runs and name != current)]


def _measure_usage(store: Store) -> list[Usage]:
    users: dict[Path, list[str]] = {}  # the runs that point at each result
    for name, run in store.runs().items():
        for step in run.computed:
            users.setdefault(store.results.path(step), []).append(name)
    in_use = store.existing_run(None)[1].space if store.current_run else None
    usage = [
        Usage("space", space.name, size_of(space.folder), in_use not in (None, space.name)) for space in store.spaces()
    ]
    for name in store.run_names():
        alone = size_of(*(path for path, names in users.items() if names == [name]))
        usage.append(Usage("run", name, alone, name != store.current_run))
    others = [
        Usage("shared", "", size_of(*(path for path, names in users.items() if len(names) > 1)), False),
        Usage("reviews", "", size_of(store.reviews.folder), False),
        *(Usage("cache", name, size_of(store.folder / name), True) for name in CACHES),
        Usage("leftovers", "", size_of(*_list_leftovers(store)), True),
    ]
    return usage + [other for other in others if other.bytes]


def _list_leftovers(store: Store) -> list[Path]:
    return [*store.unused_results(), *store.abandoned_files()]
