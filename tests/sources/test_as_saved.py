"""Folders, tables and files as people, cameras and other programs leave them."""

import shutil
from pathlib import Path
from unicodedata import normalize

import h5py
import numpy as np
import pytest
from conftest import blobs, paint, paint_classes
from PIL import Image

import fac
from fac.backbone.images import open_image
from fac.core.types import Item
from fac.sources.listing import SourceOptions, list_all_photos


def listed(manifest, root=None):
    Path("list.csv").write_text(manifest, "utf-8")
    return list_all_photos(Path("list.csv"), SourceOptions(root))[0]


@pytest.fixture
def extract(cli, tiny):
    return lambda source, *words: cli("extract", source, "--session", 0, "--no-adapt", *tiny, *words)


def test_a_store_and_other_tools_leftovers_among_the_photos_are_no_classes(cli, extract):
    paint_classes("known", ["red", "green"])
    for folder in ["@eaDir", "$RECYCLE.BIN", "__MACOSX"]:
        paint(f"known/{folder}/preview.png", "blue")
    store = ["--store", "known/features"]
    extract("known", *store)
    cli("discover", *store)
    cli("report", *store)
    assert any(Path("known/features/thumbnails").rglob("*.*"))
    assert "Nothing has changed" in extract("known", *store)
    assert {row.name for row in fac.export(store="known/features").rows} == {"red", "green"}


def test_one_photo_in_two_classes_is_named(extract):
    shutil.copy(Path(paint_classes("known", ["red", "green"]), "red/0.png"), "known/green/copy.png")
    assert "the same image is in two classes" in extract("known")


def test_spellings_of_one_class_and_na_are_named(cli, extract):
    paint_classes("known", ["red"])
    labels = ["Red fox", "red fox", "Red fox ", "NA"]
    Path("list.csv").write_text("path,label\n" + "".join(f"known/red/{n}.png,{x}\n" for n, x in enumerate(labels)))
    said = " ".join(extract("list.csv").split())
    assert "'Red fox' and 'red fox'" in said
    assert "'NA' was taken for the name of a class" in said
    cli("discover")
    assert {row.name for row in fac.export().rows} == {"Red fox", "red fox", "NA"}


def test_a_new_group_column_is_a_change(extract):
    paths = sorted(Path(paint_classes("known", ["red", "green"])).rglob("*.png"))
    for header, more in [("path,label", ""), ("path,label,group", ",{}")]:
        rows = (f"{path},{path.parent.name}{more.format(number // 2)}\n" for number, path in enumerate(paths))
        Path("list.csv").write_text(f"{header}\n{''.join(rows)}")
        assert "Nothing has changed" not in extract("list.csv")


@pytest.mark.parametrize(
    "written", ["D:\\survey\\h\u00e9ron\\1.png", "survey\\h\u00e9ron\\1.png", "survey/he\u0301ron/1.png"], ids=ascii
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_paths_from_other_systems_are_found(cli, written, form):
    photo = Path(normalize(form, "survey/h\u00e9ron/1.png"))
    paint(photo, "red")
    (item,) = listed(f"path\n{written}\n", Path())
    assert Path(item.path).samefile(photo)


def test_a_total_row_is_no_photo(cli):
    paint("1.png", "red")
    assert [item.id for item in listed("path,count\n1.png,3\nTotal,3\n")] == ["1.png"]


def test_a_box_that_overshoots_by_rounding_is_still_fractions(cli):
    paint("1.png", "red")
    (item,) = listed("path,box\n1.png,0 0.25 1.002 0.5\n")
    assert open_image(item, 1).size == (48, 20)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_deep_tiff_is_as_bright_as_its_8_bit_self(cli, bits):
    pixels = np.linspace(0, 250, 32 * 32).reshape(32, 32)
    Image.fromarray((pixels * 2 ** (bits - 8)).astype(np.uint16)).save("deep.tif")
    np.testing.assert_allclose(np.asarray(open_image(Item("", "deep.tif"), 1))[..., 0], pixels, atol=2)


def test_a_virtual_dataset_is_read_or_its_lost_part_named(cli):
    features, classes = blobs(range(3))
    layout = h5py.VirtualLayout(features.shape, features.dtype)
    for start in (0, 30):
        with h5py.File(f"part{start}.h5", "w") as file:
            file["x"] = features[start : start + 30]
            layout[start : start + 30] = h5py.VirtualSource(file["x"])
    with h5py.File("all.h5", "w") as file:
        file.create_virtual_dataset("features", layout)
        file["labels"] = classes
    cli("import", "all.h5", "--session", 0)
    cli("discover")
    cli("export", "--features", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), features)
    Path("part30.h5").unlink()
    assert "part30.h5" in cli.refuses("import", "all.h5", "--session", 1)


@pytest.mark.parametrize(("shape", "limit"), [((10**9, 768), "1,000,000"), ((10**6, 10**6), "8,192")])
def test_limits_are_checked_before_anything_is_loaded(cli, shape, limit):
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset("features", shape, "f4", chunks=True)  # terabytes, were it read
    assert f"the limit is {limit}" in cli.refuses("import", "huge.h5", "--session", 0)
