"""`fac init` on files of features, and the bare `fac import` that follows it."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import blobs

import fac

FEATURES, CLASSES = blobs(range(12), each=8)
IS_TRAIN = np.array([(CLASSES[:row] == name).sum() >= 3 for row, name in enumerate(CLASSES)])


def split():
    with Path("split.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def rows_for_testing():
    return sorted(int(row["row"]) for row in split() if row["session"] == "test")


def sizes():
    return [(session.images, session.labelled) for session in fac.status().spaces[0].sessions]


@pytest.mark.parametrize(
    "arrays",
    [
        {"labels": CLASSES, "train": IS_TRAIN},
        {"classes": CLASSES.astype(float)[:, None], "train": IS_TRAIN.astype(np.uint8)},
        {"truth": np.char.add("é ", CLASSES.astype(str)), "split": np.where(IS_TRAIN, "Train", "val")},
    ],
)
@pytest.mark.parametrize("file", ["all.npz", "all.H5"])
def test_a_file_keeps_its_own_test_rows(cli, arrays, file):
    if file == "all.npz":
        np.savez(file, features=FEATURES, **arrays)
    else:
        with h5py.File(file, "w") as stored:
            stored["features"] = FEATURES
            stored.update({name: np.char.encode(a) if a.dtype.kind == "U" else a for name, a in arrays.items()})
    assert "with fac import" in cli("init", "--root", file, "--sessions", 3)
    assert rows_for_testing() == np.flatnonzero(~IS_TRAIN).tolist()
    cli("import")
    assert sizes() == [(20, 20), (20, 0), (20, 0), (36, 0)]
    assert all(row["truth"].split()[-1] == str(CLASSES[int(row["row"])]) for row in split())


def test_four_plain_arrays_and_a_project_that_moves(cli, monkeypatch):
    Path("here").mkdir()
    for name, rows in [("train", IS_TRAIN), ("test", ~IS_TRAIN)]:
        np.save(f"here/{name}_x.npy", FEATURES[rows])
        np.save(f"here/{name}_y.npy", CLASSES[rows])
    files = {"labels": "here/train_y.npy", "test": "here/test_x.npy", "test_labels": "here/test_y.npy"}
    fac.init("here/train_x.npy", folder="here", dataset="cub200", class_order="listed", **files)
    monkeypatch.chdir(Path("here").rename("there"))
    assert {row["label"] for row in split()} == {"0", "1", "2", ""}
    assert "fac import" in cli.refuses("extract")
    cli("import")
    assert cli.json("reproduce", "fac-2", "--only", "ncm", "--seeds", 1)["rows"][0]["figures"]["last"]["mean"] == 100
    cli("discover", "--method", "ncm", "--k", "true")
    assert (fac.evaluate().last, fac.evaluate().test_images) == (100, 36)


def test_groups_are_held_out_whole_and_views_are_kept(cli):
    labels = np.where(CLASSES == 11, -1, CLASSES)
    groups = 4 * CLASSES + [(CLASSES[:row] == name).sum() // 2 for row, name in enumerate(CLASSES)]
    np.savez("all.npz", features=FEATURES, labels=labels, groups=groups, views=FEATURES[:, None] + 0.1)
    said = cli("init", "--root", "all.npz")
    assert "8 rows without a class" in said
    assert "25% of each class" in said
    assert np.unique(groups[rows_for_testing()], return_counts=True)[1].tolist() == [2] * 11
    cli("import")
    assert Path("features/spaces/default/view-1").exists()


def test_another_cut_replaces_the_first_and_other_rows_are_not_lost(cli):
    np.savez("all.npz", features=FEATURES, labels=CLASSES)
    for options in (["--sessions", 4], ["--protocol", "5:5"]):
        cli("init", "--root", "all.npz", "--force", *options)
        cli("import")
    assert sizes() == [(18, 18), (54, 0), (24, 0)]
    assert "Nothing has changed" in cli("import")

    np.save("more.npy", FEATURES + 1)
    cli("import", "more.npy", "--session", 1)
    assert "--replace" in cli.refuses("import")
    cli("import", "--replace")
    assert sizes() == [(18, 18), (54, 0), (24, 0)]

    np.savez("all.npz", features=FEATURES[::-1], labels=CLASSES[::-1])
    assert "all.npz has changed" in cli.refuses("import")
    cli("init", "--root", "all.npz", "--force")
    Path("split.csv").write_bytes(Path("split.csv").read_bytes().replace(b"label", b"other"))
    assert "with a label" in cli.refuses("import")


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({}, [], "has no classes"),
        ({"classes": np.arange(12)}, [], "one value a row"),
        ({"labels": CLASSES, "split": IS_TRAIN.astype(int)}, [], "write train, test or val"),
        ({"labels": CLASSES, "train": np.flatnonzero(IS_TRAIN)}, [], "one value a row"),
        ({"labels": CLASSES, "train": IS_TRAIN}, ["--test", "all.npz"], "leave out --test"),
        ({"labels": CLASSES}, ["--test", "all.npz"], "its own test set"),
        ({"labels": CLASSES + 100 * IS_TRAIN, "train": IS_TRAIN}, [], "name them alike"),
        ({"labels": CLASSES}, ["--sessions", 12], "too few"),
    ],
)
def test_a_file_that_cannot_be_cut_is_refused(cli, arrays, options, cause):
    np.savez("all.npz", features=FEATURES, **arrays)
    assert cause in cli.refuses("init", "--root", "all.npz", *options)
    assert "fac init" in cli.refuses("import")
