"""Symbolic links to photos."""

import errno
import os
from pathlib import Path

from fac.core.errors import FacError

_WINDOWS_LACKS_PRIVILEGE = 1314  # ERROR_PRIVILEGE_NOT_HELD
# What a disk without links gives, such as a memory card's exFAT.
_WINDOWS_NO_LINKS = (1, 50)  # ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED
_NO_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS)


def link(target: Path, place: Path) -> None:
    try:
        place.symlink_to(target)
    except OSError as error:
        # Not a hard link instead: an edit to that would change the original, though it looks like a copy.
        code = getattr(error, "winerror", None)
        if code == _WINDOWS_LACKS_PRIVILEGE:
            raise FacError("Windows does not let you make links; pass --copy, or turn on Developer Mode") from error
        if code in _WINDOWS_NO_LINKS or error.errno in _NO_LINKS:
            raise FacError(f"links cannot be made on that disk ({error.strerror}); pass --copy") from error
        raise


def relative_target(photo: Path, place: Path) -> Path:
    """For a link at ``place`` that holds no absolute path."""
    try:
        return Path(os.path.relpath(photo, place.parent.resolve()))
    except ValueError as error:
        raise FacError(f"{photo} is on another drive, so a link would give away its path; pass --copy") from error
