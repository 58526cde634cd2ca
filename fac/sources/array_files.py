"""Opening NumPy and HDF5 files so that their arrays' shapes are known before their contents are read."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import h5py
import numpy as np

from fac.core.errors import FacError


@dataclass(frozen=True)
class UnreadArray:
    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]


Arrays = dict[str, UnreadArray]


@contextmanager
def open_arrays(path: Path, names: Sequence[str]) -> Iterator[Arrays]:
    """Yield those of the named arrays that the file has. It must have the first, which is all that an ``.npy`` is."""
    if not path.exists():
        raise FacError(f"{path} does not exist; check the path")
    if path.suffix.lower() not in OPENERS:
        raise FacError(f"{path} is not a feature file; give .npz, .npy, .h5 or .hdf5, or use fac extract for photos")
    path.open("rb").close()  # so that a file which may not be read is not called damaged
    try:
        with OPENERS[path.suffix.lower()](path, names) as arrays:
            yield arrays
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise FacError(f"{path} holds pickled objects, which can run code; save text with .astype(str)") from error
        raise FacError(f"{path} is damaged, or is not a {path.suffix} file; save it again") from error


@contextmanager
def _open_npy(path: Path, names: Sequence[str]) -> Iterator[Arrays]:
    with path.open("rb") as stream:
        yield {names[0]: UnreadArray(_read_npy_shape(stream), partial(np.load, path))}


@contextmanager
def _open_npz(path: Path, names: Sequence[str]) -> Iterator[Arrays]:
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file, zipfile.ZipFile(path) as archive:
        if names[0] not in file:
            raise _missing_array_error(path, names[0], file.files)
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        yield {
            name: UnreadArray(_read_npy_shape(archive.open(members[name])), partial(file.__getitem__, name))
            for name in names
            if name in file
        }


def _read_npy_shape(stream: IO[bytes]) -> tuple[int, ...]:
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    return read(stream)[0]


@contextmanager
def _open_hdf5(path: Path, names: Sequence[str]) -> Iterator[Arrays]:
    # By name, since HDF5 finds linked files from there.
    with h5py.File(path, "r", locking=False) as file:
        if names[0] not in list(file):
            raise _missing_array_error(path, names[0], list(file))
        yield {name: _open_dataset(path, file, name) for name in names if name in list(file)}


def _open_dataset(path: Path, file: h5py.File, name: str) -> UnreadArray:
    dataset = file.get(name)
    if dataset is None:
        link = file.get(name, getlink=True)
        target = f"{link.path} in {link.filename}" if isinstance(link, h5py.ExternalLink) else link.path
        raise FacError(f"{name!r} in {path} is a link to {target}, which cannot be opened; put it back")
    if not isinstance(dataset, h5py.Dataset):
        raise FacError(f"{name!r} in {path} is a group, such as pandas writes; it needs an array named {name!r}")
    if dataset.is_virtual:
        _check_sources(dataset, f"{name!r} in {path}")
    properties = dataset.id.get_create_plist()
    for code, _, _, title in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise FacError(
                f"{name!r} in {path} is compressed with HDF5 filter {code} ({title.decode(errors='replace')}), "
                "which is not installed; save it with gzip or uncompressed"
            )
    return UnreadArray(dataset.shape or (), lambda: np.asarray(dataset[()]))


def _check_sources(dataset: h5py.Dataset, what: str) -> None:
    """HDF5 reads a missing part of a virtual dataset as its fill value, without a word."""
    own = Path(dataset.file.filename)
    for name, inner in sorted({(source.file_name, source.dset_name) for source in dataset.virtual_sources()}):
        places = [own] if name == "." else [own.parent / name, Path(name), own.parent / Path(name).name]
        if "%b" not in name and not any(_holds(place, inner) for place in places):  # %b stands for many files
            raise FacError(f"{what} is a virtual dataset, and its part {inner} in {name} is missing; put it back")


def _holds(path: Path, name: str) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r", locking=False) as file:
        return name in file


def _missing_array_error(path: Path, name: str, held: Sequence[str]) -> FacError:
    return FacError(f"{path} holds {', '.join(held) or 'nothing'}; it needs an array named {name!r}")


OPENERS: dict[str, Callable[[Path, Sequence[str]], AbstractContextManager[Arrays]]] = {
    ".npz": _open_npz,
    ".npy": _open_npy,
    ".h5": _open_hdf5,
    ".hdf5": _open_hdf5,
}
