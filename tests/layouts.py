"""Small copies of the public benchmarks, laid out as their publishers ship them."""

import json
import pickle
from pathlib import Path

import numpy as np
from conftest import COLOURS, paint
from scipy.io import savemat

NAMES = list(COLOURS)
TRAIN, TEST = ([(name, number) for name in NAMES for number in numbers] for numbers in ([0, 1, 2], [3]))


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\r\n" for line in lines))


def painted(root, path, name, number):
    paint(root / path, name, number)
    return path


def cub200(root):
    rows = list(enumerate(TEST + TRAIN, 1))
    write(root / "classes.txt", (f"{n} {name}" for n, name in enumerate(NAMES, 1)))
    write(root / "images.txt", (f"{n} {painted(root / 'images', f'x/{n}.jpg', *row)}" for n, row in rows))
    write(root / "image_class_labels.txt", (f"{n} {NAMES.index(row[0]) + 1}" for n, row in reversed(rows)))
    write(root / "train_test_split.txt", (f"{n} {int(row in TRAIN)}" for n, row in reversed(rows)))


def cars196(root):
    (root / "devkit").mkdir(parents=True)
    savemat(root / "devkit/cars_meta.mat", {"class_names": np.array([NAMES], object)})
    for part, rows, file in [("train", TRAIN, "devkit/cars_train_annos"), ("test", TEST, "cars_test_annos_withlabels")]:
        records = [
            (NAMES.index(row[0]) + 1, painted(root / f"cars_{part}", f"{n}.jpg", *row)) for n, row in enumerate(rows)
        ]
        savemat(root / f"{file}.mat", {"annotations": np.array([records], [("class", "O"), ("fname", "O")])})


def tiny_imagenet(root):
    write(root / "wnids.txt", NAMES)
    for name, number in TRAIN:
        painted(root, f"train/{name}/images/{number}.JPEG", name, number)
    write(
        root / "val/val_annotations.txt",
        (f"{painted(root / 'val/images', f'{n}.JPEG', *row)}\t{row[0]}\t0\t0" for n, row in enumerate(TEST)),
    )


def inat550(root):
    species = [{"id": n, "name": name, "supercategory": "ABC"[n % 3]} for n, name in enumerate(NAMES)]
    for part, rows in [("train_mini", TRAIN), ("val", TEST)]:
        images = [{"id": n, "file_name": painted(root, f"{part}/x/{n}.jpg", *row)} for n, row in enumerate(rows)]
        links = [{"image_id": n, "category_id": NAMES.index(row[0])} for n, row in enumerate(rows)][::-1]
        (root / f"{part}.json").write_text(json.dumps({"categories": species, "images": images, "annotations": links}))


def mit67(root):
    for part, rows in [("Train", TRAIN), ("Test", TEST)]:
        write(root / f"{part}Images.txt", (painted(root / "Images", f"{name}/a {n}.jpg", name, n) for name, n in rows))
    painted(root, "Images/red/unlisted.jpg", "blue", 0)


def dogs(root):
    for part, rows in [("train", TRAIN), ("test", TEST)]:
        files = [[painted(root / "Images", f"{name}/{n}.jpg", name, n)] for name, n in rows]
        savemat(root / f"{part}_list.mat", {"file_list": np.array(files, object)})


def aircraft(root):
    write(root / "data/variants.txt", (f"F/A-18 {name}" for name in NAMES))
    for part, rows in [("trainval", TRAIN), ("test", TEST)]:
        lines = (f"{painted(root / 'data/images', f'00{name}{n}.jpg', name, n)[:-4]} F/A-18 {name}" for name, n in rows)
        write(root / f"data/images_variant_{part}.txt", lines)


def cifar100(root):
    root.mkdir(parents=True)
    (root / "meta").write_bytes(pickle.dumps({"fine_label_names": NAMES}, 4))
    for part, rows in [("train", TRAIN), ("test", TEST)]:
        data = np.array([np.repeat(COLOURS[name], 1024) for name, _ in rows], np.uint8)
        (root / part).write_bytes(
            pickle.dumps({"data": data, "fine_labels": [NAMES.index(name) for name, _ in rows]}, 4)
        )
