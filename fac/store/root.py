"""A store, with its one writer at a time."""

import errno
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from fac.core.errors import FacError
from fac.core.own_folders import LOCK, LOCK_MARKER
from fac.store.codecs import read_json, write_sealed_json
from fac.store.contents import Contents
from fac.store.removal import Removal, apply_removal

DEFAULT_STORE = "features"

_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())  # the stores that this thread may write


class Store(Contents):
    """The contents of a store, and the lock on them. A writer first finishes any removal that was cut short."""

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store for one writer, making it if need be. Readers need not wait, and holding it twice is free."""
        if (place := self.folder.resolve()) in _held.get():
            yield
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with _lock(self.folder):
            token = _held.set(_held.get() | {place})
            try:
                self.record_contents()
                self._finish_removal()
                yield
                self.record_contents()
            finally:
                _held.reset(token)

    def remove(self, removal: Removal) -> None:
        write_sealed_json(self.removal_path, removal)
        self._finish_removal()

    def _finish_removal(self) -> None:
        if self.removal_path.exists():
            apply_removal(self, read_json(self.removal_path, Removal, "delete it, and run fac remove again"))
            self.removal_path.unlink()

    @contextmanager
    def writing_once_there(self) -> Iterator[Callable[[], None]]:
        """Lock as `writing` does, but make a store that does not exist only when the yielded function is called."""
        with ExitStack() as stack:
            existed = self.header_path.exists()
            if existed:
                stack.enter_context(self.writing())

            def begin() -> None:
                if not existed:
                    stack.enter_context(self.writing())
                    if self.spaces():
                        raise FacError(f"another fac command has just made {self.folder}; run this one again")

            yield begin


def _lock(folder: Path) -> AbstractContextManager[object]:
    """Take the system's lock, which ends with its process, or a marker file where the file system has no locks."""
    from filelock import FileLock, SoftFileLock, Timeout

    busy = f"another fac command is writing to {folder}; wait for it to finish"
    try:
        return FileLock(folder / LOCK, fallback_to_soft=False).acquire(blocking=False)
    except Timeout as error:
        raise FacError(busy) from error
    except (OSError, NotImplementedError) as error:
        # filelock's own fallback knows only the first of these. NFS without its lock daemon gives the second.
        if isinstance(error, OSError) and error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    try:  # the second try follows the removal of a marker whose process has died
        return SoftFileLock(folder / LOCK_MARKER).acquire(timeout=0.5)
    except Timeout as error:
        raise FacError(f"{busy} or, if none is running, delete {folder / LOCK_MARKER}") from error
