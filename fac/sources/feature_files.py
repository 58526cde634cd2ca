"""Features made elsewhere: ``.npy``, or ``.npz`` and HDF5 with the arrays named in `_ARRAYS`."""

import zipfile
import zlib
from collections import Counter
from pathlib import Path

import h5py
import numpy as np

from fac.core.arrays import as_classes, as_features, as_texts, as_views
from fac.core.digests import array_digest
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.types import Item, SessionKey

FEATURE_SUFFIXES = (".npz", ".npy", ".h5", ".hdf5")
_ARRAYS = ("features", "ids", "labels", "truth", "groups", "sites", "views")


def read_features(
    path: Path, labels_file: Path | None = None, session: SessionKey | None = None
) -> tuple[list[Item], list[np.ndarray]]:
    """One item an image; their features, then those of any augmented views. By default a row's id is its number."""
    arrays = _read(path)
    if labels_file:
        if labels_file.suffix.lower() != ".npy":
            raise FacError(f"{labels_file} is not an .npy file; save the labels with numpy.save")
        arrays["labels"] = _read(labels_file)["features"]
    features = as_features(arrays["features"], str(path))
    rows = len(features)
    source = str(path.resolve())
    if session is not None:
        check_images(session, rows)
    ids = as_texts(arrays.get("ids", np.arange(rows)), rows, f"'ids' in {path}")
    for text, uses in Counter(ids).items():
        if uses > 1 or not text:
            raise FacError(f"{path} has the id {text!r} on {uses} of its rows; give each row an id of its own")
    labels, truths, groups, sites = (
        as_classes(arrays[name], rows, f"{name!r} for {path}") if name in arrays else [""] * rows
        for name in ("labels", "truth", "groups", "sites")
    )
    matrices = [features]
    if "views" in arrays:
        matrices += as_views(arrays["views"], features, str(path))
    items = [
        Item(text, "", source, label, truth, group, array_digest(*row), columns={"site": site} if site else {})
        for text, label, truth, group, site, *row in zip(ids, labels, truths, groups, sites, *matrices, strict=True)
    ]
    return items, matrices


def _read(path: Path) -> dict[str, np.ndarray]:
    if not path.exists():
        raise FacError(f"{path} does not exist; check the path")
    if path.suffix.lower() not in FEATURE_SUFFIXES:
        raise FacError(f"{path} is not a feature file; give .npz, .npy, .h5 or .hdf5, or use fac extract for photos")
    try:
        return _load(path)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise FacError(f"{path} holds pickled objects, which can run code; save text with .astype(str)") from error
        raise FacError(f"{path} is damaged, or is not a {path.suffix} file; save it again") from error


def _load(path: Path) -> dict[str, np.ndarray]:
    if path.suffix.lower() == ".npy":
        return {"features": np.load(path)}
    open_arrays = np.lib.npyio.NpzFile if path.suffix.lower() == ".npz" else h5py.File
    with path.open("rb") as stream, open_arrays(stream) as file:
        arrays = {name: file[name] for name in _ARRAYS if name in file}
        if "features" not in arrays or any(isinstance(array, h5py.Group) for array in arrays.values()):
            raise FacError(f"{path} holds {', '.join(file) or 'nothing'}; it needs an array named 'features'")
        return {name: np.asarray(array[()]) for name, array in arrays.items()}
