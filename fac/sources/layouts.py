"""Public benchmarks, read from the annotation files that their publishers ship."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from fac.core.digests import random_stream
from fac.core.errors import FacError, unknown
from fac.core.types import Item
from fac.sources.cifar import read_cifar100, write_images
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


def _cub(root: Path, seed: int) -> Dataset:
    def by_number(name: str) -> dict[str, str]:
        return dict(line.split(maxsplit=1) for line in _lines(root / name))

    names = by_number("classes.txt")
    paths = by_number("images.txt")
    classes = by_number("image_class_labels.txt")
    is_train = by_number("train_test_split.txt")

    def part(flag: str) -> list[Item]:
        numbers = [number for number in paths if is_train[number] == flag]
        return _items((f"images/{paths[number]}", names[classes[number]]) for number in numbers)

    return Dataset(root, part("1"), part("0"), list(names.values()))


def _cars(root: Path, seed: int) -> Dataset:
    names = _mat(root / "devkit/cars_meta.mat")["class_names"].tolist()

    def part(folder: str, annotations: Path) -> list[Item]:
        return _items((f"{folder}/{row['fname']}", names[row["class"] - 1]) for row in _mat(annotations)["annotations"])

    # The first download left the test labels out, and later copies put them in either place.
    labels = (folder / "cars_test_annos_withlabels.mat" for folder in (root, root / "devkit"))
    test = next((part("cars_test", path) for path in labels if path.exists()), None)
    return Dataset(root, part("cars_train", root / "devkit/cars_train_annos.mat"), test, names)


def _tiny_imagenet(root: Path, seed: int) -> Dataset:
    classes = _lines(root / "wnids.txt")
    files = (path for name in classes for path in sorted((root / "train" / name / "images").iterdir()))
    train = _items((path.relative_to(root).as_posix(), path.parts[-3]) for path in files if path.name[0] != ".")
    rows = (line.split() for line in _lines(root / "val/val_annotations.txt"))
    return Dataset(root, train, _items((f"val/images/{row[0]}", row[1]) for row in rows), classes)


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


def _inat550(root: Path, seed: int) -> Dataset:
    """50 species of each super-category, which fill one session. The paper's own draw is unpublished."""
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
        return _items(
            (paths[row.image_id], drawn[row.category_id]) for row in coco.annotations if row.category_id in drawn
        )

    return Dataset(root, part(train), part(test), list(drawn.values()), keeps_order=True)


def _mit67(root: Path, seed: int) -> Dataset:
    train = _in_class_folders(_lines(root / "TrainImages.txt"))
    test = _in_class_folders(_lines(root / "TestImages.txt"))
    return Dataset(root, train, test)


def _dogs(root: Path, seed: int) -> Dataset:
    train = _in_class_folders(_mat(root / "train_list.mat")["file_list"])
    test = _in_class_folders(_mat(root / "test_list.mat")["file_list"])
    return Dataset(root, train, test, list(dict.fromkeys(item.truth for item in train)))


def _in_class_folders(paths: Iterable[str]) -> list[Item]:
    return _items((f"Images/{path}", path.split("/")[0]) for path in paths)


def _aircraft(root: Path, seed: int) -> Dataset:
    def part(name: str) -> list[Item]:
        rows = (line.split(maxsplit=1) for line in _lines(root / f"data/images_variant_{name}.txt"))
        return _items((f"data/images/{number}.jpg", variant) for number, variant in rows)

    return Dataset(root, part("trainval"), part("test"), _lines(root / "data/variants.txt"))


def _items(pairs: Iterable[tuple[str, str]]) -> list[Item]:
    return [Item(path, truth=truth) for path, truth in pairs]


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def _mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with path.open("rb") as file:
        try:
            return loadmat(file, simplify_cells=True)
        except (MatReadError, OSError) as error:
            raise ValueError(path.name) from error


LAYOUTS = {
    "cub200": Layout(_cub, "image_class_labels.txt", "disjoint-4"),
    "cars196": Layout(_cars, "devkit/cars_meta.mat", "disjoint-4"),
    "tiny-imagenet": Layout(_tiny_imagenet, "wnids.txt", "disjoint-10"),
    "inat550": Layout(_inat550, "train_mini.json", "disjoint-11"),
    "mit67": Layout(_mit67, "TrainImages.txt", "8:2"),
    "dogs": Layout(_dogs, "train_list.mat", "8:2"),
    "aircraft": Layout(_aircraft, "data/variants.txt", "8:2"),
    "cifar100": Layout(read_cifar100, "meta", "recurring-6", write_images),
}
