"""Painted cameras: each has its own scene, and a small square of colour is the animal."""

import shutil
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import COLOURS, random_model
from field import START, stamp
from PIL import Image
from safetensors.torch import save_file

import fac
from fac.core.types import Item
from fac.pages.thumbnails import thumbnail
from fac.store.root import Store

SIDE = 128  # 8 x 8 patches


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A ViT whose tokens tell mostly of their own patches, as a trained one's do."""
    weights = random_model("test_vit", img_size=SIDE).state_dict()
    weights |= {name: 0.2 * value for name, value in weights.items() if "attn.proj" in name}
    path = tmp_path_factory.mktemp("weights") / "vit.safetensors"
    save_file(weights, path)
    return ["--backbone", "test_vit", "--weights", path, "--image-size", SIDE]


def card(folder, scene, subjects, *, day=0, labelled=False):
    """A frame an hour. Its name says what it shows and, in patches, where."""
    random = np.random.default_rng([scene, day])
    background = np.random.default_rng(scene).integers(70, 180, (SIDE // 4, SIDE // 2, 1)).repeat(4, 0).repeat(4, 1)
    for number, subject in enumerate(subjects):
        pixels = background * random.uniform(0.9, 1.1) + random.normal(0, 2, (SIDE, 2 * SIDE, 3))
        row, column = random.integers(0, 6, 2)
        if subject != "empty":
            pixels[16 * row : 16 * row + 48, 32 * column : 32 * column + 96] = COLOURS[subject]
        path = Path(folder, subject if labelled else "", f"{day}-{number:03}-{subject}-{column}-{row}.jpg")
        stamp(path, Image.fromarray(pixels.astype(np.uint8)), START + timedelta(day, hours=number))


def shown(row):
    return row.id.split("-")[2]


def wrong(rows):
    return [(row.id, row.name) for row in rows if row.name != shown(row)]


@pytest.fixture
def watched(cli, small):
    """Red and green are labelled at the weir. Nobody has labelled an empty frame."""
    card("april/weir", 0, ["red", "green"] * 12, labelled=True)
    cli("extract", "april", "--session", 0, "--layout", "site/label", "--fixed-camera", *small)
    return cli


def test_empty_frames_are_known_unlabelled_at_a_new_site_and_after_a_move(watched):
    card("may/weir", 0, ["red", "empty", "green", "empty"] * 6, day=30)
    card("may/ford", 1, ["empty", "green", "empty", "red"] * 6, day=30)
    assert "for fixed cameras" in watched("extract", "may", "--session", 1, "--layout", "site")
    watched("discover")
    rows = fac.export().rows
    assert not wrong(rows)
    assert {row.status for row in rows if row.name == "empty"} == {"confident"}
    assert Counter(record.name for record in fac.records().records) == {"red": 24, "green": 24}

    # The box is the subject's, at the frame's edge too, and a thumbnail shows it.
    for row in rows:
        assert ("subject_box" in row.columns) == (shown(row) != "empty")
        if "subject_box" in row.columns:
            left, top, width, height = 8 * np.array(row.columns["subject_box"].split(","), float)
            expected = np.array(Path(row.id).stem.split("-")[3:], float) + 1.5
            assert np.abs([left + width / 2, top + height / 2] - expected).max() <= 1
    item = next(item for item in Store("features").space(None).session(1).items() if "red" in item.id)
    assert thumbnail(Path("kept"), item) != thumbnail(Path("kept"), Item(item.id, item.path, hash=item.hash))

    watched.decide(("empty", "name", "leer"))
    card("june/weir", 2, ["empty", "red", "empty"] * 8, day=60)  # the camera has been moved
    fac.extract("june", 2, layout="site")
    fac.discover()
    assert all((row.name == "leer") == (shown(row) == "empty") for row in fac.export().rows)


def test_a_handful_of_frames_is_sorted_by_the_background_that_was_kept(watched):
    card("may/ford", 1, ["empty", "green", "empty", "red"] * 6, day=30, labelled=True)
    fac.extract("may", 1, layout="site/label")
    fac.discover()
    fac.export(model="cameras.fac")
    card("few/ford", 1, ["red", "empty"], day=40)
    assert not wrong(fac.predict("few", layout="site").rows)
    Path("features").rename("away")
    for photo in Path("few/ford").iterdir():
        assert not wrong(fac.predict(photo, model="cameras.fac").rows)
    card("stranger", 5, ["red"], day=40)
    assert fac.predict("stranger", model="cameras.fac").rows[0].name != "empty"


def test_without_any_label_the_empty_frames_are_one_category(cli, small, monkeypatch):
    monkeypatch.setattr("fac.extraction.fixed_camera._WINDOW", 20)
    card("card", 0, ["red", "empty", "blue"] * 16)
    Path("card/broken.jpg").write_text("not a photo")
    cli("extract", "card", "--session", 0, "--unlabelled", "--fixed-camera", *small)
    cli("discover")
    assert all((row.name == "empty") == (shown(row) == "empty") for row in fac.export().rows)
    assert "Nothing has changed" in cli("extract", "card", "--session", 0, "--unlabelled")


def test_workers_take_whole_sites_and_give_the_same_features(watched):
    from distributed import LocalCluster

    card("may/weir", 0, ["red", "empty"] * 3, day=30)
    card("may/west", 1, ["empty", "green"] * 3, day=30)
    shutil.copytree("features", "copy")
    fac.extract("may", 1, layout="site", precision="float32")
    with LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp"
    ) as cluster:
        fac.extract("may", 1, layout="site", precision="float32", store="copy", scheduler=cluster.scheduler_address)
    here, there = (Store(store).space(None).session(1) for store in ("features", "copy"))
    assert here.items() == there.items()
    assert np.allclose(here.features(here.items()), there.features(here.items()), atol=1e-3)


def test_the_flag_is_suggested_where_photos_share_a_scene(cli, small):
    card("card", 0, ["red", "empty"] * 8)
    for scene in range(16):
        card("album", scene, ["red"], day=scene)
    assert "--fixed-camera" in cli("extract", "card", "--session", 1, "--no-adapt", *small)
    assert "--fixed-camera" not in cli("extract", "album", "--session", 2)
    assert "--fixed-camera does not match" in cli.refuses("extract", "card", "--session", 1, "--fixed-camera")


def test_what_a_space_for_fixed_cameras_cannot_do_is_refused(watched):
    Path("boxes.csv").write_text(f"path,box\n{next(Path('april').rglob('*.jpg'))},0 0 0.5 0.5")
    assert "takes whole frames" in watched.refuses("extract", "boxes.csv", "--session", 1)
    for flags in (["--views", 1], ["--shard", "1/2"], ["--fit", "pad"], ["--adapt"]):
        assert flags[0] in watched.refuses("extract", "april", "--session", 1, *flags)
    assert "is for fixed cameras" in watched.refuses("discover", "--method", "lwf")
    torch.save(random_model("test_resnet").state_dict(), "resnet.pth")
    other = ["--space", "other", "--backbone", "test_resnet", "--weights", "resnet.pth"]
    assert "has none" in watched.refuses("extract", "april", "--session", 1, "--fixed-camera", *other)
