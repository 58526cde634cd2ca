"""A store's top folder: its header, and the way to its spaces, runs and caches."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from fac.core.errors import FacError, unknown
from fac.core.files import PARTIAL_SUFFIX, size_of
from fac.core.own_folders import ADDRESS, CACHES, HEADER, PARTS, REMOVAL
from fac.core.types import StrPath
from fac.store.codecs import read_json, write_json, write_sealed_json
from fac.store.draws import Draws
from fac.store.index import Index
from fac.store.names import NameFiles
from fac.store.reviews import Reviews
from fac.store.runs import ResultFiles, Run
from fac.store.spaces import Space

T = TypeVar("T")

FORMAT = 3
_DEFAULT_SPACE = "default"
_HEADER_FIX = "delete it, then pick the current run with fac discover --run NAME"
_SECONDS_TO_WRITE = 600  # a round number, taken as the longest that writing one file can take


@dataclass(frozen=True)
class _Version:
    """All that can be assumed of a later format's header."""

    format: int


@dataclass(frozen=True)
class _Header(_Version):
    current_run: str | None = None
    # What the store should hold, so that a loss is noticed.
    runs: tuple[str, ...] = ()
    reviews: int = 0  # the number of the newest entry
    space: str | None = None  # that the project has been moved to
    moving_to: str | None = None  # the space of a move that has not ended


class Contents:
    """A folder of feature spaces and runs. Opening it writes nothing."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self.results = ResultFiles(self.folder / "results")
        self.reviews = Reviews(self.folder / "reviews", lambda: self._read_header().reviews)
        self.draws = Draws(self.folder / "audits")
        self.thumbnails = self.folder / "thumbnails"
        self.names = NameFiles(self.folder)
        self.address_path = self.folder / ADDRESS
        self.tokens = self.folder / "tokens"
        self.index = Index(self.folder / "index")
        self.header_path = self.folder / HEADER
        self.removal_path = self.folder / REMOVAL
        if self.folder.is_file():
            raise FacError(f"{folder} is a file; --store takes a folder")
        if self.header_path.exists():
            found = read_json(self.header_path, _Version, _HEADER_FIX).format
            if found > FORMAT:
                raise FacError(f"{folder} has format {found}, and this fac reads up to {FORMAT}; upgrade fac")

    def size(self) -> int:
        """Measure the store, in bytes."""
        return size_of(*(self.folder / part for part in (*PARTS, *CACHES)))

    def hdf5_files(self) -> list[Path]:
        return sorted(self.files("[!.]*.h5"))

    def abandoned_files(self) -> list[Path]:
        """List what killed commands left half-written. A recent file may be a worker's, which needs no lock."""
        found = []
        for path in self.files(f".*{PARTIAL_SUFFIX}"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _SECONDS_TO_WRITE:
                    found.append(path)
        return found

    def unused_results(self) -> set[Path]:
        used = {self.results.path(step) for run in self.runs().values() for step in run.computed}
        return set(self.results.paths()) - used

    def files(self, pattern: str) -> Iterator[Path]:
        for part in (*PARTS, *CACHES):
            yield from (self.folder / part).rglob(pattern)

    def empty_cache(self, name: str) -> None:
        assert name in CACHES
        shutil.rmtree(self.folder / name, ignore_errors=True)

    def spaces(self, *, with_lost: bool = False) -> list[Space]:
        """List the spaces. ``with_lost`` adds those that have sessions, but no longer say what made them."""
        found = (Space(path) for path in sorted(self.folder.glob("spaces/[!.]*/")))
        return [space for space in found if space.exists or (with_lost and space.sessions())]

    def space(self, name: str | None) -> Space:
        """Open a space, perhaps a new one. By default it is `reembed`'s latest, the only one, or ``default``."""
        name = name or self._read_header().space
        if name is None:
            names = [space.name for space in self.spaces()]
            if len(names) > 1 and _DEFAULT_SPACE not in names:
                raise FacError(f"{self.folder} has the feature spaces {', '.join(names)}; choose one with --space")
            name = names[0] if len(names) == 1 else _DEFAULT_SPACE
        return Space(self.folder / "spaces" / _checked_name("space", name))

    def space_in_use(self, name: str | None) -> Space:
        """Open a space, by default the current run's, so that what is added there is what `discover` sorts."""
        run = self.run(current) if not name and (current := self.current_run) else None
        return self.space(run.space if run else name)

    @property
    def moving_to(self) -> str | None:
        return self._read_header().moving_to

    def record_move(self, space: str, moving_to: str | None) -> None:
        self._update_header(space=space, moving_to=moving_to)

    def remove_space(self, name: str) -> None:
        """Remove a space and its runs."""
        for run_name, run in self.runs().items():
            if run.space == name:
                self.remove_run(run_name)
        if (space := self.space(name)).folder.exists():
            space.clear()
            shutil.rmtree(space.folder)
        header = self._read_header()
        current, moving_to = (None if each == name else each for each in (header.space, header.moving_to))
        self._update_header(space=current, moving_to=moving_to)

    def existing_space(self, name: str | None) -> Space:
        self.require_features()
        space = self.space(name)
        if not space.exists:
            raise unknown("feature space", space.name, (other.name for other in self.spaces()))
        return space

    def require_features(self) -> None:
        if not any(self.folder.glob("spaces/[!.]*/space.json")):
            raise FacError(f"there are no features in {self.folder}; add some with fac add, or check --store")

    @property
    def current_run(self) -> str | None:
        name = self._read_header().current_run
        return name if name and self.run_path(name).exists() else None

    def run_names(self) -> list[str]:
        return sorted((path.stem for path in self.folder.glob("runs/[!.]*.json")), key=lambda name: (len(name), name))

    def runs(self) -> dict[str, Run]:
        return {name: read_json(self.run_path(name), Run) for name in self.run_names()}

    def run(self, name: str) -> Run | None:
        path = self.run_path(name)
        return read_json(path, Run) if path.exists() else None

    def existing_run(self, name: str | None) -> tuple[str, Run]:
        """Read the named run, or else the current one, and return it with its name."""
        self.require_features()
        name = name or self.current_run
        if not name or not self.run_names():
            raise FacError(f"{self.folder} has no finished run; run fac discover first")
        if (run := self.run(name)) is None:
            raise unknown("run", name, self.run_names())
        return name, run

    def save_run(self, name: str, run: Run) -> None:
        write_sealed_json(self.run_path(name), run)

    def remove_run(self, name: str) -> None:
        header = self._read_header()
        current = None if header.current_run == name else header.current_run
        self._update_header(current_run=current, runs=tuple(other for other in header.runs if other != name))
        self.run_path(name).unlink(missing_ok=True)
        self.index.run_path(name).unlink(missing_ok=True)

    def expected_runs(self) -> list[str]:
        """List the runs that are there, and those that have gone without `remove_run`."""
        header = self._read_header()
        return sorted({*self.run_names(), *header.runs, header.current_run or ""} - {""})

    def make_current(self, name: str) -> None:
        self._update_header(current_run=name)

    def trial(self, key: str, kind: type[T]) -> T | None:
        """Read a sweep's trial, or return None where it is missing or damaged."""
        with suppress(FileNotFoundError, FacError):
            return read_json(self.folder / "trials" / f"{key}.json", kind)
        return None

    def save_trial(self, key: str, outcome: object) -> None:
        write_json(self.folder / "trials" / f"{key}.json", outcome)

    def record_contents(self) -> None:
        """Record what the store holds now, so that a later loss is noticed."""
        self._update_header(runs=tuple(self.expected_runs()), reviews=self.reviews.last())

    def run_path(self, name: str) -> Path:
        return self.folder / "runs" / f"{_checked_name('run', name)}.json"

    def _read_header(self) -> _Header:
        """An earlier format's header is read as this format's, which only adds to it."""
        if not self.header_path.exists():
            return _Header(FORMAT)
        return replace(read_json(self.header_path, _Header, _HEADER_FIX), format=FORMAT)

    def _update_header(self, **changes: Any) -> None:
        write_json(self.header_path, replace(self._read_header(), **changes))


def _checked_name(kind: str, name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,59}", name):
        raise FacError(f"{name!r} cannot name a {kind}; use up to 60 letters, digits, dots, dashes and underscores")
    return name
