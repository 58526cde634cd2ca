"""CIFAR-100's Python version, whose images lie in pickles and are written out as PNG files."""

import pickle
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fac.core.errors import FacError
from fac.core.types import Item
from fac.sources.dataset import Dataset

_ARRAY_BUILDERS = {
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy._core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
}


class _ArraysOnly(pickle.Unpickler):
    """A pickle can call whatever it names, so it may name nothing but what makes an array."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ARRAY_BUILDERS:
            raise pickle.UnpicklingError(f"it would call {module}.{name}")
        return _ARRAY_BUILDERS[module, name]


def read_cifar100(root: Path, seed: int) -> Dataset:
    """Its ids name the files that `write_images` makes."""
    names = _load(root / "meta")["fine_label_names"]

    def items(part: str) -> list[Item]:
        labels = _load(root / part)["fine_labels"]
        return [Item(f"{part}/{row:05}.png", truth=names[label]) for row, label in enumerate(labels)]

    return Dataset(root, items("train"), items("test"), names)


def write_images(root: Path, folder: Path) -> None:
    for part in ("train", "test"):
        (folder / part).mkdir(parents=True, exist_ok=True)
        for row, pixels in enumerate(_load(root / part)["data"].reshape(-1, 3, 32, 32)):
            path = folder / part / f"{row:05}.png"
            content = BytesIO()
            Image.fromarray(pixels.transpose(1, 2, 0)).save(content, "PNG")
            if not path.exists() or path.read_bytes() != content.getvalue():
                path.write_bytes(content.getvalue())


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return dict(_ArraysOnly(file, encoding="latin1").load())
        except (pickle.UnpicklingError, EOFError, TypeError) as error:
            raise FacError(f"{path} is not a file of CIFAR-100 ({error}); download it again") from error
