"""Getting results out: folders, features, a model that stands alone, lookalikes, and boxes going in."""

import errno
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import AWKWARD_NAMES, COLOURS, paint, paint_classes, snapshot
from PIL import Image
from reuse import built_once

import fac
from fac.compute.vectors import l2_normalise
from fac.store.root import Store


@pytest.fixture
@built_once
def photos(cli, tiny):
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, *tiny)
    cli("extract", paint_classes("spring", ["blue", "yellow", "black", "cyan"], seed=1), "--session", 1)
    cli("discover", "--novel-only", "--k", 4)


def contents(folder):
    return {inner.name: sorted(path.read_bytes() for path in inner.iterdir()) for inner in Path(folder).iterdir()}


@pytest.mark.parametrize("copy", [[], ["--copy"]])
def test_each_category_gets_one_folder_whatever_its_name(photos, copy):
    photos.decide(
        *((category, "name", name) for category, name in enumerate(["../x", "F/A-18", "F:A-18", "..", "CON"])),
        (5, "junk"),
    )
    before = snapshot(Path())
    photos("export", "--all", "--folders", "sorted", "--with-people", *copy)  # or junk would not be copied
    assert {path: content for path, content in snapshot(Path()).items() if path.parts[0] != "sorted"} == before
    made = contents("sorted")
    assert sorted(made) == sorted(["_x", "F_A-18", "F_A-18 (2)", "_", "CON_", "junk"])
    assert sorted(made.values()) == sorted([*contents("known").values(), *contents("spring").values()])
    assert {path.is_symlink() for path in Path("sorted").glob("*/*")} == {not copy}


def windows_error(code, text):
    """Python gives both of those that are tried here as EINVAL."""
    error = OSError(errno.EINVAL, text)
    error.winerror = code
    return error


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (windows_error(1314, "A required privilege is not held by the client"), "Developer Mode"),
        (windows_error(1, "Incorrect function"), "on that disk"),
        (OSError(errno.EPERM, "Operation not permitted"), "on that disk"),
    ],
)
def test_where_links_cannot_be_made_nothing_is_written_and_copies_work(photos, monkeypatch, error, cause):
    def refuse(*arguments):
        raise error

    monkeypatch.setattr(Path, "symlink_to", refuse)
    message = photos.refuses("export", "--folders", "sorted", "--out", "new.csv")
    assert cause in message
    assert "--copy" in message
    photos("export", "--folders", "sorted", "--copy")
    assert sorted(contents("sorted").values()) == sorted(contents("spring").values())


def test_photos_of_one_name_share_a_folder_and_missing_ones_are_listed(photos):
    photos.decide(*((category, "merge", 2) for category in (3, 4, 5)))
    Path("spring/blue/0.png").unlink()
    assert "blue/0.png: no longer there" in photos("export", "--folders", "sorted")
    assert len(set(contents("sorted")["new-2"])) == 15


def test_each_output_is_given_its_own_count(cli, tiny):
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    cli("add", paint_classes("later", ["red", "blue"], seed=1))
    printed = cli("export", "--format", "xmp", "--out", "keywords", "--folders", "sorted", "--features", "rows.npy")
    assert "8 images to sorted" in printed
    assert "4 images to keywords" in printed

    cli.decide(("red", "name", "person"), ("new-2", "junk"))
    printed = cli("export", "--folders", "shared", "--copy")
    assert "no image" in printed
    assert "8 files" in printed
    summary = cli.json("export", "--out", "all.csv", "--folders", "again", "--copy")
    assert summary["written"] == {"all.csv": 8, "again": 0}


def test_folders_never_replace_anything_or_land_among_the_photos(photos):
    assert "is there already" in photos.refuses("export", "--folders", "known")
    assert "read as more photos" in photos.refuses("export", "--folders", "spring/sorted")
    assert "read as more photos" in photos.refuses("predict", "spring", "--folders", "spring/sorted")
    assert "Say what to write" in photos.refuses("export")
    assert "same file" in photos.refuses("export", "--out", "a.ids.csv", "--features", "a.npy")
    Path("spring").rename("moved")
    assert "have moved" in photos.refuses("export", "--folders", "sorted", "--out", "new.csv")


def test_names_stay_text_in_tables_and_in_the_terminal(photos):
    said = photos.decide(*((category, "name", name) for category, name in enumerate(AWKWARD_NAMES)))
    log = photos("review", "log")
    assert all(name in said and name in log for name in AWKWARD_NAMES)
    assert {row["name"] for row in photos.rows("export", "--all")} == {"'=1+1", *AWKWARD_NAMES} - {"=1+1"}
    assert "Merged =1+1 into ../x" in photos.decide(("'=1+1", "merge", "../x"))


def test_features_come_with_their_ids(imported):
    imported("discover")
    imported("export", "--session", 1, "--features", "spring.npy")
    with np.load("s1.npz") as source:
        np.testing.assert_array_equal(np.load("spring.npy"), source["features"])
        listed = Path("spring.ids.csv").read_text("utf-8-sig").splitlines()[1:]
        assert [line.split(",")[0] for line in listed] == source["ids"].tolist()
    assert [row["session"] for row in imported.rows("export", "--all")] == ["0"] * 120 + ["1"] * 80 + ["2"] * 60
    assert "no image files" in imported.refuses("export", "--folders", "sorted")


@pytest.mark.parametrize(
    "method", [[], ["--method", "slca", "--set", "trainer.epochs=2", "--set", "head.min_steps=40"]]
)
def test_a_model_predicts_as_its_store_did_once_that_is_gone(photos, tiny, method, monkeypatch):
    photos("discover", *method)
    photos.decide((2, "name", "heron"), (3, "merge", 4), (5, "junk"), ("", "move", "heron", 0, "red/0.png"))
    summer = Path(paint_classes("elsewhere/summer", COLOURS, each=2, seed=2)).resolve()
    shutil.copy("known/red/0.png", summer / "copy.png")
    expected = photos.rows("predict", summer)
    assert (expected[4]["id"], expected[4]["name"], expected[4]["status"]) == ("copy.png", "heron", "reviewed")
    photos("export", "--model", "elsewhere/birds.fac")
    shutil.rmtree("features")
    monkeypatch.chdir("elsewhere")
    expected = [row | {"path": row["path"].removeprefix("elsewhere/")} for row in expected]
    shutil.copy(tiny[3], "weights.safetensors")
    assert photos.rows("predict", summer, "--model", "birds.fac", "--weights", "weights.safetensors") == expected
    assert not Path("features").exists()


def test_a_model_of_imported_features_takes_features_and_bad_files_are_named(imported):
    imported("discover")
    imported("export", "--model", "model.fac")
    assert imported.rows("predict", "test.npz", "--model", "model.fac") == imported.rows("predict", "test.npz")

    def refusal(source, model):
        return imported.refuses("predict", source, "--model", model, "--out", "new.csv")

    assert "has no backbone" in refusal(paint_classes("photos", ["red"]), "model.fac")
    assert "missing or damaged" in refusal("test.npz", "s0.npz")
    assert "not a model" in refusal("test.npz", "features/spaces/default/test/images.h5")
    with h5py.File("model.fac", "a") as file:
        file.attrs["fac_model_format"] = 99
    assert "upgrade fac" in refusal("test.npz", "model.fac")


def test_similar_finds_the_photos_of_the_same_colour(photos):
    paint("query.png", "blue", seed=77)
    photos.decide((next(row["category"] for row in photos.rows("export") if row["id"] == "blue/0.png"), "name", "jay"))
    found = photos.json("similar", "query.png", "--top", 5)
    assert [(image["id"].split("/")[0], image["name"]) for image in found[:4]] == [("blue", "jay")] * 4
    assert found[0]["similarity"] >= found[3]["similarity"] > found[4]["similarity"]
    for image in ("spring/blue/1.png", "blue/1.png"):
        assert {image["id"] for image in photos.json("similar", image, "--top", 3)} == {
            f"blue/{n}.png" for n in (0, 2, 3)
        }
    assert "neither a photo nor the id" in photos.refuses("similar", "absent.png")


def test_similar_works_on_imported_features_before_any_run(imported):
    files = [dict(np.load(f"{name}.npz")) for name in ("s1", "s0", "s2", "test")]
    rows, ids = (np.concatenate([file[name] for file in files]) for name in ("features", "ids"))
    nearest = ids[np.argsort(-l2_normalise(rows) @ rows[0])[1:4]].tolist()
    assert [(image.id, image.name) for image in fac.similar("s1/0", top=3)] == [(name, None) for name in nearest]


@pytest.fixture
def frame(cli, tiny):
    """A frame of 96 x 40 with a red left half and a blue right, and those halves as session 0."""
    paint("halves/red.png", "red")
    paint("halves/blue.png", "blue")
    Image.fromarray(np.hstack([Image.open(f"halves/{colour}.png") for colour in ("red", "blue")])).save("frame.png")
    cli("extract", "halves", "--session", 0, "--unlabelled", *tiny)

    def extract(text):
        Path("boxes.csv").write_text(text)
        result = cli.json("extract", "boxes.csv", "--session", 1)
        return result, Store("features").existing_space(None)

    return extract


@pytest.mark.parametrize(
    "text",
    [
        "path,box\nframe.png,48 0 48 40\nframe.png,0 0 48 40\n",
        'path,Box\nframe.png,"[0.5, 0, 0.5, 1]"\nframe.png,"0,0,0.5,1"\n',
        "path;box\nframe.png;0,5 0 0,5 1\nframe.png;0 0 0,5 1\n",
        "path,xmin,ymin,xmax,ymax\nframe.png,48,-3,200,40\nframe.png,0,0,48.0,40\n",
        "path,box\nturned.png,48 0 48 40\nturned.png,0 0 0.5 1\n",
    ],
)
def test_a_box_embeds_as_its_crop_would(frame, text):
    (exif := Image.Exif())[0x0112] = 6
    Image.open("frame.png").rotate(90, expand=True).save("turned.png", exif=exif)
    _, space = frame(text)
    boxes, halves = (space.features(space.session(number).items()) for number in (1, 0))
    np.testing.assert_allclose(boxes, halves, atol=1e-4)


def test_boxes_keep_their_ids_and_only_new_ones_are_embedded(frame):
    result, space = frame("path,box\nframe.png,0 0 48 40\nframe.png,\nframe.png,200 0 9 9\n")
    assert [item.id for item in space.session(1).items()] == ["frame.png#0,0,48,40", "frame.png"]
    assert "lies outside its 96 x 40" in result["sessions"][0]["skipped"][0]["reason"]
    result, space = frame("path,box\nframe.png,48 0 48 40\nframe.png,0 0 48 40\n")
    assert [item.id for item in space.session(1).items()] == ["frame.png#0,0,48,40", "frame.png#48,0,48,40"]
    assert result["embedded"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,box\nframe.png,1 2 3\n", "give four numbers"),
        ("path,box\nframe.png,1 2 nan 4\n", "give four numbers"),
        ("path,xmin,ymin\nframe.png,1,2\n", "give four numbers"),
        ("path,xmin,ymin,xmax,ymax\nframe.png,9,2,3,4\n", "no area"),
        ("path;xmin;ymin;xmax;ymax\nframe.png;9;2;1,024;40\n", "thousands or a decimal"),
        ("path,box\nframe.png,1 2 3 4\nframe.png,1.0 2 3 4\n", "lines 2 and 3"),
    ],
)
def test_a_bad_box_is_named(cli, text, cause):
    Path("boxes.csv").write_text(text)
    assert cause in cli.refuses("extract", "boxes.csv", "--session", 1)
