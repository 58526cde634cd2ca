"""Reading and writing a store's JSON and HDF5 files. Each is written whole under another name, then renamed."""

import errno
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import h5py
import msgspec
import numpy as np
from zlib_ng.zlib_ng import crc32

from fac.core.errors import FacError
from fac.core.files import atomic_write
from fac.core.fingerprints import stamp_of

T = TypeVar("T")

_BLOCK = 512  # bytes before the HDF5 data, which hold its checksum: the smallest user block that HDF5 allows
_BYTES_A_READ = 256 << 10  # few enough to be still in the cache when they are summed
_FILES_REMEMBERED = 10_000  # a round number


def write_json(path: Path, value: object) -> None:
    content = msgspec.json.format(msgspec.json.encode(value)) + b"\n"
    if not path.exists() or path.read_bytes() != content:
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)


def write_sealed_json(path: Path, record: object) -> None:
    """Write a record with a checksum of its fields, which `read_json` verifies."""
    fields = msgspec.to_builtins(record)
    write_json(path, fields | {"checksum": _checksum(fields)})


def read_json(path: Path, kind: type[T], fix: str = "restore it from a backup") -> T:
    content = path.read_bytes()
    try:
        record = msgspec.json.decode(content, type=kind)
        fields = msgspec.json.decode(content, type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FacError(f"{path} is damaged ({error}); {fix}") from error
    if "checksum" in fields and fields.pop("checksum") != _checksum(fields):
        raise FacError(f"{path} is damaged (its checksum is wrong); {fix}")
    return record


def _checksum(fields: dict[str, object]) -> str:
    return f"{crc32(msgspec.json.encode(fields)):08x}"


# No file changes once it has its name, so HDF5's locks, which many network file systems lack, are not needed.
@contextmanager
def writing_hdf5(path: Path) -> Iterator[h5py.File]:
    """Build the file in memory, since HDF5 does not recover from a write that fails, as on a full disk."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", userblock_size=_BLOCK) as file:
        yield file
    content = buffer.getbuffer()
    seal = _seal(crc32(content[_BLOCK:]))
    content[: len(seal)] = seal
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def is_intact(path: Path) -> bool:
    """Whether an HDF5 file is there, and every byte of it as it was written."""
    try:
        with path.open("rb") as file:
            block = file.read(_BLOCK)
            checksum = 0
            while part := file.read(_BYTES_A_READ):
                checksum = crc32(part, checksum)
    except OSError as error:
        if is_lost(error):
            return False
        raise
    return block.startswith(_seal(checksum))


def is_lost(error: OSError) -> bool:
    """Whether the file is gone or beyond reading. A lack of rights or a network's failure says nothing of it."""
    return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EIO)


@lru_cache(_FILES_REMEMBERED)
def _is_intact_cached(path: Path, _stamp: str) -> bool:
    return is_intact(path)


def _seal(checksum: int) -> bytes:
    return f"fac crc32 {checksum:08x}\n".encode()


@contextmanager
def reading_hdf5(path: Path, fix: str, *, checked: bool = True) -> Iterator[h5py.File]:
    """Open a file, or raise an error that names the ``fix``. A process verifies each version of a file once."""
    try:
        if checked and not _is_intact_cached(path.absolute(), stamp_of(path.stat())):
            raise FacError(f"{path} is damaged; {fix}")
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        if is_intact(path):  # the fix may be to delete it
            raise FacError(f"{path} is as it was written, but cannot be read: {error}") from error
        raise FacError(f"{path} is missing or damaged; {fix}") from error


def write_texts(group: h5py.Group, name: str, texts: Sequence[str]) -> None:
    encoded = np.array([text.encode(errors="surrogateescape") for text in texts], dtype=object)
    group.create_dataset(name, data=encoded, dtype=h5py.string_dtype())


def read_texts(group: h5py.Group, name: str) -> list[str]:
    return _decode(read_raw(group, name))


def write_array(group: h5py.Group, name: str, array: np.ndarray, *, compress: bool = False) -> None:
    if array.dtype.kind == "U":
        write_texts(group, name, array.tolist())
    elif compress and array.ndim > 1:
        group.create_dataset(name, data=array, compression="gzip", shuffle=True, fletcher32=True)
    else:
        group.create_dataset(name, data=array)


def read_array(group: h5py.Group, name: str) -> np.ndarray:
    array = read_raw(group, name)
    return np.array(_decode(array), str) if h5py.check_string_dtype(array.dtype) else array


def read_raw(group: h5py.Group, name: str) -> np.ndarray:
    """Read a whole dataset, with text as bytes. h5py's low-level calls take half the time where it is small."""
    dataset = h5py.h5d.open(group.id, name.encode())
    array = np.empty(dataset.shape, dataset.dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, array)
    return array


def _decode(texts: np.ndarray) -> list[str]:
    return [text.decode("utf-8", "surrogateescape") for text in texts.tolist()]
