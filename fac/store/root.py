"""A store, with its one writer at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from fac.core.errors import FacError
from fac.store.codecs import read_json, write_sealed_json
from fac.store.contents import Contents
from fac.store.locking import sole_writer
from fac.store.removal import Removal, carry_out

DEFAULT_STORE = "features"

_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())  # the stores that this thread may write


class Store(Contents):
    """A writer first finishes any removal that was cut short."""

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store for one writer, making it if need be. Readers need not wait, and holding it twice is free."""
        if (place := self.folder.resolve()) in _held.get():
            yield
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with sole_writer(self.folder):
            token = _held.set(_held.get() | {place})
            try:
                self.take_stock()
                self._finish_removal()
                yield
                self.take_stock()
            finally:
                _held.reset(token)

    def remove(self, removal: Removal) -> None:
        write_sealed_json(self.removal_path, removal)
        self._finish_removal()

    def _finish_removal(self) -> None:
        if self.removal_path.exists():
            carry_out(self, read_json(self.removal_path, Removal, "delete it, and run fac remove again"))
            self.removal_path.unlink()

    @contextmanager
    def writing_once_there(self) -> Iterator[Callable[[], None]]:
        """As `writing`, but a store that does not exist is not made until the yielded function is called."""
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
