"""Files: which are taken for photos, writing them whole or not at all, and measuring and hashing them."""

import csv
import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fac.core.cells import as_cell

PARTIAL_SUFFIX = ".partial"
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".pgm"}
    | {".jp2", ".avif", ".heic", ".heif"}
)


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` once written: a reader sees all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
        if durable:
            _sync_folder(path.parent)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder whose content goes into the new or empty ``folder`` once it is all there."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=PARTIAL_SUFFIX, dir=folder.parent) as scratch:
        staged = Path(scratch, "staged")
        staged.mkdir()
        yield staged
        if not folder.exists():
            staged.rename(folder)
        else:  # it may be the working directory
            for entry in list(staged.iterdir()):
                entry.rename(folder / entry.name)


def _sync_folder(folder: Path) -> None:
    """Flush a folder, so that after a power cut no file is there without those that were written before it."""
    with suppress(OSError):  # not every system lets a folder be opened or synced
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def size_of(*paths: Path) -> int:
    """Add up the bytes of files, and of the files within folders."""
    total = 0
    for path in paths:
        for file in (path, *path.rglob("*")):
            with suppress(FileNotFoundError):  # another command may be at work
                total += file.stat().st_size if file.is_file() else 0
    return total


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_csv(path: Path, records: Iterable[Iterable[str]], delimiter: str = ",") -> None:
    """Write each cell by `as_cell`. Without the byte-order mark, Excel would read UTF-8 as a local code page."""
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(map(as_cell, record) for record in records)
