"""Public benchmarks, read from the annotation files that their publishers ship."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from fac.core.digests import random_stream
from fac.core.errors import FacError, unknown
from fac.core.types import Item
from fac.sources.dataset import Dataset

_SPECIES_A_GROUP = 50  # iNat550 is 11 super-categories of so many


@dataclass(frozen=True)
class Layout:
    read: Callable[[Path, int], Dataset]  # given the root and a seed
    marker: str  # a file that the root holds
    protocol: str  # the usual one
    unpack: Callable[[Path, Path], None] | None = None  # writes the images out, where they are not files


def find_layout(name: str) -> Layout:
    if name not in LAYOUTS:
        raise unknown("data set", name, LAYOUTS)
    return LAYOUTS[name]


def read_layout(name: str, root: Path, seed: int) -> Dataset:
    """``root`` may also be the folder that the archive was unpacked in."""
    layout = find_layout(name)
    inside = (folder for folder in (root, *sorted(root.glob("*/"))) if (folder / layout.marker).exists())
    if (found := next(inside, None)) is None:
        raise FacError(f"{root} has no {layout.marker}; give --root the folder of {name} as its publisher ships it")
    try:
        return layout.read(found, seed)
    except FileNotFoundError as error:
        raise FacError(f"{error.filename} is missing; unpack {name} again") from error
    except (KeyError, IndexError, ValueError, msgspec.DecodeError) as error:
        raise FacError(
            f"the annotations of {name} in {found} are damaged ({error!r:.200}); unpack them again"
        ) from error


def _read_cub(root: Path, seed: int) -> Dataset:
    def by_number(name: str) -> dict[str, str]:
        return dict(line.split(maxsplit=1) for line in _read_lines(root / name))

    names = by_number("classes.txt")
    paths = by_number("images.txt")
    classes = by_number("image_class_labels.txt")
    is_train = by_number("train_test_split.txt")

    def part(flag: str) -> list[Item]:
        numbers = [number for number in paths if is_train[number] == flag]
        return _make_items((f"images/{paths[number]}", names[classes[number]]) for number in numbers)

    return Dataset(root, part("1"), part("0"), list(names.values()))


def _read_cars(root: Path, seed: int) -> Dataset:
    names = _read_mat(root / "devkit/cars_meta.mat")["class_names"].tolist()

    def part(folder: str, annotations: Path) -> list[Item]:
        rows = _read_mat(annotations)["annotations"]
        return _make_items((f"{folder}/{row['fname']}", names[row["class"] - 1]) for row in rows)

    # The first download left the test labels out, and later copies put them in either place.
    labels = (folder / "cars_test_annos_withlabels.mat" for folder in (root, root / "devkit"))
    test = next((part("cars_test", path) for path in labels if path.exists()), None)
    return Dataset(root, part("cars_train", root / "devkit/cars_train_annos.mat"), test, names)


def _read_tiny_imagenet(root: Path, seed: int) -> Dataset:
    classes = _read_lines(root / "wnids.txt")
    files = (path for name in classes for path in sorted((root / "train" / name / "images").iterdir()))
    train = _make_items((path.relative_to(root).as_posix(), path.parts[-3]) for path in files if path.name[0] != ".")
    rows = (line.split() for line in _read_lines(root / "val/val_annotations.txt"))
    return Dataset(root, train, _make_items((f"val/images/{row[0]}", row[1]) for row in rows), classes)


class _Species(msgspec.Struct):
    id: int
    name: str
    supercategory: str


class _Photo(msgspec.Struct):
    id: int
    file_name: str


class _Annotation(msgspec.Struct):
    image_id: int
    category_id: int


class _Coco(msgspec.Struct):
    categories: list[_Species]
    images: list[_Photo]
    annotations: list[_Annotation]


def _read_inat550(root: Path, seed: int) -> Dataset:
    """Draw 50 species of each super-category, which fill one session. The paper's own draw is unpublished."""
    train = msgspec.json.decode((root / "train_mini.json").read_bytes(), type=_Coco)
    test = msgspec.json.decode((root / "val.json").read_bytes(), type=_Coco)
    groups = defaultdict(list)
    for species in sorted(train.categories, key=lambda species: species.id):
        groups[species.supercategory].append(species)
    group_size = min(_SPECIES_A_GROUP, *map(len, groups.values()))
    kinds = sorted(groups)
    drawn = {}  # class names by species id, in the benchmark's order
    for kind_number in random_stream(seed, "super-categories").permutation(len(kinds)):
        kind = kinds[kind_number]
        for position in random_stream(seed, "species", kind).permutation(len(groups[kind]))[:group_size]:
            species = groups[kind][position]
            drawn[species.id] = f"{species.id:05} {species.name}"

    def part(coco: _Coco) -> list[Item]:
        paths = {photo.id: photo.file_name for photo in coco.images}
        return _make_items(
            (paths[row.image_id], drawn[row.category_id]) for row in coco.annotations if row.category_id in drawn
        )

    return Dataset(root, part(train), part(test), list(drawn.values()), keeps_order=True)


def _read_mit67(root: Path, seed: int) -> Dataset:
    train = _list_in_class_folders(_read_lines(root / "TrainImages.txt"))
    test = _list_in_class_folders(_read_lines(root / "TestImages.txt"))
    return Dataset(root, train, test)


def _read_dogs(root: Path, seed: int) -> Dataset:
    train = _list_in_class_folders(_read_mat(root / "train_list.mat")["file_list"])
    test = _list_in_class_folders(_read_mat(root / "test_list.mat")["file_list"])
    return Dataset(root, train, test, list(dict.fromkeys(item.truth for item in train)))


def _list_in_class_folders(paths: Iterable[str]) -> list[Item]:
    return _make_items((f"Images/{path}", path.split("/")[0]) for path in paths)


def _read_aircraft(root: Path, seed: int) -> Dataset:
    def part(name: str) -> list[Item]:
        rows = (line.split(maxsplit=1) for line in _read_lines(root / f"data/images_variant_{name}.txt"))
        return _make_items((f"data/images/{number}.jpg", variant) for number, variant in rows)

    return Dataset(root, part("trainval"), part("test"), _read_lines(root / "data/variants.txt"))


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


def _read_cifar100(root: Path, seed: int) -> Dataset:
    """The Python version's images lie in pickles. The ids name the PNG files that `_write_cifar100` makes of them."""
    names = _read_pickle(root / "meta")["fine_label_names"]

    def items(part: str) -> list[Item]:
        labels = _read_pickle(root / part)["fine_labels"]
        return [Item(f"{part}/{row:05}.png", truth=names[label]) for row, label in enumerate(labels)]

    return Dataset(root, items("train"), items("test"), names)


def _write_cifar100(root: Path, folder: Path) -> None:
    for part in ("train", "test"):
        (folder / part).mkdir(parents=True, exist_ok=True)
        for row, pixels in enumerate(_read_pickle(root / part)["data"].reshape(-1, 3, 32, 32)):
            path = folder / part / f"{row:05}.png"
            content = BytesIO()
            Image.fromarray(pixels.transpose(1, 2, 0)).save(content, "PNG")
            if not path.exists() or path.read_bytes() != content.getvalue():
                path.write_bytes(content.getvalue())


def _read_pickle(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return dict(_ArraysOnly(file, encoding="latin1").load())
        except (pickle.UnpicklingError, EOFError, TypeError) as error:
            raise FacError(f"{path} is not a file of CIFAR-100 ({error}); download it again") from error


def _make_items(pairs: Iterable[tuple[str, str]]) -> list[Item]:
    return [Item(path, truth=truth) for path, truth in pairs]


def _read_lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with path.open("rb") as file:
        try:
            return loadmat(file, simplify_cells=True)
        except (MatReadError, OSError) as error:
            raise ValueError(path.name) from error


LAYOUTS = {
    "cub200": Layout(_read_cub, "image_class_labels.txt", "disjoint-4"),
    "cars196": Layout(_read_cars, "devkit/cars_meta.mat", "disjoint-4"),
    "tiny-imagenet": Layout(_read_tiny_imagenet, "wnids.txt", "disjoint-10"),
    "inat550": Layout(_read_inat550, "train_mini.json", "disjoint-11"),
    "mit67": Layout(_read_mit67, "TrainImages.txt", "8:2"),
    "dogs": Layout(_read_dogs, "train_list.mat", "8:2"),
    "aircraft": Layout(_read_aircraft, "data/variants.txt", "8:2"),
    "cifar100": Layout(_read_cifar100, "meta", "recurring-6", _write_cifar100),
}
