"""Keeping a store to one writer at a time."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fac.core.errors import FacError

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """By the system's lock, which ends with its process; on a file system that has none, by a marker file."""
    from filelock import FileLock, SoftFileLock, Timeout

    marker = folder / ".writing"
    held = ExitStack()
    busy = f"another fac command is writing to {folder}; wait for it to finish"
    try:
        held.enter_context(FileLock(folder / ".lock", blocking=False, fallback_to_soft=False))
    except Timeout as error:
        raise FacError(busy) from error
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        try:  # the second try follows the removal of a marker whose process has died
            held.enter_context(SoftFileLock(marker, timeout=0.5))
        except Timeout as error:
            raise FacError(f"{busy} or, if none is running, delete {marker}") from error
    with held:
        yield
