"""Unpacking a zip file of photos and tables, without letting it write elsewhere or fill the disk."""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.files import staged_folder

# Round numbers. Photos barely shrink, and tables to about a tenth.
_MOST_EXPANSION, _ALWAYS_UNPACKED = 50, 100 << 20
_MOST_MEMBERS = 2_000_000


def list_members(path: Path) -> list[PurePosixPath]:
    """Return the names of its files, except for hidden ones."""
    with _open(path) as archive:
        return [PurePosixPath(member.filename) for member in _check_members(path, archive)]


def unpack(path: Path, is_wanted: Callable[[PurePosixPath], bool]) -> Path:
    """Put the wanted files into a folder beside the archive, which is named by their content and made only once."""
    with _open(path) as archive:
        members = [member for member in _check_members(path, archive) if is_wanted(PurePosixPath(member.filename))]
        content = digest([(member.filename, member.CRC) for member in members])[:8]
        folder = path.resolve().with_name(f"{path.stem}-{content}")
        if not folder.exists():
            _check_room(path, sum(member.file_size for member in members))
            with staged_folder(folder) as staged:
                archive.extractall(staged, members)
    return folder


@contextmanager
def _open(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise FacError(f"{path} cannot be unpacked ({error}); download it again, or unpack it yourself") from error


def _check_members(path: Path, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    if len(archive.infolist()) > _MOST_MEMBERS:
        raise FacError(f"{path} holds more than the limit of {_MOST_MEMBERS:,} files; export it in parts")
    members = []
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts:
            raise FacError(f"{path} holds {member.filename!r}, which would lie outside its folder; export it again")
        if not (member.is_dir() or name.name.startswith(".")):
            member.filename = str(name)
            members.append(member)
    return members


def _check_room(path: Path, size: int) -> None:
    if size > max(_MOST_EXPANSION * path.stat().st_size, _ALWAYS_UNPACKED):
        raise FacError(f"{path} would grow to {size / 1e9:.1f} GB, too much for photos; if that is right, unpack it")
    if size > shutil.disk_usage(path.resolve().parent).free:
        raise FacError(f"{path} needs {size / 1e9:.1f} GB beside it to be unpacked; free some, or move it")
