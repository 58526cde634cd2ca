import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from fac.core.errors import FacError, unknown
from fac.core.files import PARTIAL_SUFFIX
from fac.core.types import StrPath
from fac.store.codecs import read_json, write_json
from fac.store.reviews import Reviews
from fac.store.runs import Results, Run
from fac.store.spaces import Space

T = TypeVar("T")

FORMAT = 1
DEFAULT_STORE = "features"
_DEFAULT_SPACE = "default"
_PARTS = ("spaces", "runs", "results", "reviews")
_CACHES = ("tokens", "trials", "thumbnails")  # can be deleted, and are written without the lock


@dataclass(frozen=True)
class _Header:
    format: int
    current_run: str | None = None


class Store:
    """A folder of feature spaces and runs. Opening it writes nothing."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self.results = Results(self.folder / "results")
        self.reviews = Reviews(self.folder / "reviews")
        self.thumbnails = self.folder / "thumbnails"
        self.tokens = self.folder / "tokens"
        self._header_path = self.folder / "store.json"
        if self.folder.is_file():
            raise FacError(f"{folder} is a file; --store takes a folder")
        if (found := self._header().format) > FORMAT:
            raise FacError(f"{folder} has format {found}, and this fac reads up to {FORMAT}; upgrade fac")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store for one writer, making it if need be. Readers need not wait."""
        from filelock import FileLock, Timeout

        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise FacError(f"another fac command is writing to {self.folder}; wait for it to finish") from error
        try:
            write_json(self._header_path, self._header())
            for part in _PARTS:
                for left_by_a_crash in (self.folder / part).rglob(f".*{PARTIAL_SUFFIX}"):
                    left_by_a_crash.unlink()
            yield
        finally:
            lock.release()

    @contextmanager
    def writing_once_there(self) -> Iterator[Callable[[], None]]:
        """As `writing`, but a store that does not exist is not made until the yielded function is called."""
        with ExitStack() as stack:
            if existed := self._header_path.exists():
                stack.enter_context(self.writing())

            def begin() -> None:
                if not existed:
                    stack.enter_context(self.writing())
                    if self.spaces():
                        raise FacError(f"another fac command has just made {self.folder}; run this one again")

            yield begin

    def size(self) -> int:
        """In bytes."""
        files = (path for part in (*_PARTS, *_CACHES) for path in (self.folder / part).rglob("[!.]*.*"))
        return sum(path.stat().st_size for path in files if path.is_file())

    def spaces(self) -> list[Space]:
        return [Space(path.parent) for path in sorted(self.folder.glob("spaces/*/space.json"))]

    def space(self, name: str | None) -> Space:
        """The space to write to, which may be new. Without a name: the only one, or ``default``."""
        if name is None:
            names = [space.name for space in self.spaces()]
            if len(names) > 1 and _DEFAULT_SPACE not in names:
                raise FacError(f"{self.folder} has the feature spaces {', '.join(names)}; choose one with --space")
            name = names[0] if len(names) == 1 else _DEFAULT_SPACE
        return Space(self.folder / "spaces" / _checked_name("space", name))

    def existing_space(self, name: str | None) -> Space:
        self.require_features()
        if not (space := self.space(name)).exists:
            raise unknown("feature space", space.name, (space.name for space in self.spaces()))
        return space

    def require_features(self) -> None:
        if not self.spaces():
            raise FacError(f"there are no features in {self.folder}; run fac extract or fac import, or check --store")

    @property
    def current_run(self) -> str | None:
        name = self._header().current_run
        return name if name and self._run_path(name).exists() else None

    def runs(self) -> dict[str, Run]:
        paths = sorted(self.folder.glob("runs/[!.]*.json"), key=lambda path: (len(path.name), path.name))
        return {path.stem: read_json(path, Run) for path in paths}

    def run(self, name: str) -> Run | None:
        return read_json(path, Run) if (path := self._run_path(name)).exists() else None

    def existing_run(self, name: str | None) -> tuple[str, Run]:
        """The named run, or else the current one."""
        self.require_features()
        if not (name := name or self.current_run) or not self.runs():
            raise FacError(f"{self.folder} has no finished run; run fac discover first")
        if (run := self.run(name)) is None:
            raise unknown("run", name, self.runs())
        return name, run

    def save_run(self, name: str, run: Run) -> None:
        write_json(self._run_path(name), run)

    def make_current(self, name: str) -> None:
        write_json(self._header_path, _Header(FORMAT, name))

    def trial(self, key: str, kind: type[T]) -> T | None:
        return read_json(path, kind) if (path := self.folder / "trials" / f"{key}.json").exists() else None

    def save_trial(self, key: str, outcome: object) -> None:
        write_json(self.folder / "trials" / f"{key}.json", outcome)

    def _header(self) -> _Header:
        return read_json(self._header_path, _Header) if self._header_path.exists() else _Header(FORMAT)

    def _run_path(self, name: str) -> Path:
        return self.folder / "runs" / f"{_checked_name('run', name)}.json"


def _checked_name(kind: str, name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,59}", name):
        raise FacError(f"{name!r} cannot name a {kind}; use up to 60 letters, digits, dots, dashes and underscores")
    return name
