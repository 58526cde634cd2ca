"""Fixed cameras through the commands, with no flag unless one is given."""

import io
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import card, is_boxed, shown

import fac
from fac.pages.thumbnails import thumbnail
from fac.store.root import Store
from fac.store.spaces import Origin

RED, GREEN, NOTHING = "red red empty empty", "green green green", "empty empty empty"


def wrong(rows):
    return [(row.id, row.name) for row in rows if row.name != shown(row)]


def items(session, store="features"):
    return Store(store).space_in_use(None).session(session).items()


@pytest.fixture
def watched(cli, tiny):
    """Red and green are labelled at the weir. Nobody has labelled an empty frame."""
    card("april/weir", 0, ["red red red", GREEN] * 4, labelled=True)
    assert "come from fixed cameras" in cli("add", "april", "--layout", "site/label", "--set", "adapt.epochs=1", *tiny)
    return cli


def test_animals_and_empty_frames_are_known_at_a_new_site_and_after_a_move(watched):
    card("may/weir", 0, [RED, NOTHING, GREEN], day=30)
    card("may/ford", 1, [GREEN, RED], day=30)
    assert not wrong(fac.predict("may", layout="site").rows)
    watched("add", "may", "--layout", "site")
    rows = fac.export().rows
    assert not wrong(rows)
    assert Counter(record.name for record in fac.records().records) == {"red": 6, "green": 6}
    assert all(is_boxed(row.id, row.columns["subject_box"]) for row in rows if row.name != "empty")
    assert len({row.confidence for row in rows if row.name == "empty"}) > 1

    # A thumbnail is a close-up, even of an animal at the frame's edge.
    for item in (item for item in items(1) if shown(item) == "red"):
        red, green, _ = np.asarray(Image.open(io.BytesIO(thumbnail(Path("kept"), item))), float).T
        assert np.mean(red > 2 * green) > 0.15

    watched.decide(("empty", "name", "leer"))
    card("june/weir", 2, [RED] * 2, day=60)  # the camera has been moved
    predicted = fac.predict("june", layout="site").rows
    fac.add("june", layout="site")
    assert all((row.name == "leer") == (shown(row) == "empty") for row in predicted + fac.export().rows)


def test_where_nothing_moves_at_an_unknown_camera_empty_is_doubtful_and_a_person_can_overrule_it(watched):
    card("may/weir", 0, [RED, NOTHING] * 2, day=30)
    card("may/ford", 1, [NOTHING], day=30)
    watched("add", "may", "--layout", "site")
    rows = [row for row in fac.export().rows if row.name == "empty"]
    assert all(row.confidence < min(each.confidence for each in rows[3:]) for row in rows[:3])
    assert {row.status for row in rows[3:]} == {"confident"}

    watched.decide(("", "move", "green", 1, rows[-1].id))
    card("june/weir", 0, [RED], day=60)
    fac.add("june", layout="site")
    assert {row.id: row.name for row in fac.export(1).rows}[rows[-1].id] == "green"


def test_a_class_in_which_nothing_moves_takes_the_empty_frames_whatever_it_is_called(cli, tiny):
    card("april/weir", 0, ["red red red", GREEN, NOTHING] * 5, labelled=True, empty="vide")
    card("may/weir", 0, [RED, NOTHING], day=30)
    cli("add", "april", "--layout", "site/label", "--no-adapt", *tiny)
    predicted = fac.predict("may", layout="site").rows
    cli("add", "may", "--layout", "site")
    assert all(row.name == shown(row).replace("empty", "vide") for row in predicted + fac.export().rows)


def test_a_single_frame_is_sorted_by_the_background_that_a_model_holds(watched, tiny):
    fac.export(model="cameras.fac")
    card("few", 0, ["red", "empty", "green"], day=40)
    Path("features").rename("away")
    for photo in Path("few").iterdir():
        assert not wrong(fac.predict(photo, model="cameras.fac", weights=tiny[3]).rows)
    card("stranger", 5, ["red"], day=40)
    assert fac.predict("stranger", model="cameras.fac", weights=tiny[3]).rows[0].name != "empty"


def test_without_any_label_the_empty_frames_are_one_category(cli, tiny, monkeypatch):
    monkeypatch.setattr("fac.cameras.stretches.STRETCH_LENGTH", 20)
    card("card", 0, [RED, "blue blue empty empty"] * 5)
    Path("card/broken.jpg").write_text("not a photo")
    cli("add", "card", *tiny)
    assert all((row.name == "empty") == (shown(row) == "empty") for row in fac.export().rows)
    assert "Nothing has changed" in cli("extract", "card", "--session", 0, "--unlabelled")


def test_workers_shards_and_repairs_give_the_same_features(watched):
    from distributed import LocalCluster

    card("may/weir", 0, [RED, GREEN], day=30)
    card("may/west", 1, [GREEN, RED], day=30)
    for store in ("workers", "shards"):
        shutil.copytree("features", store)
    options = {"layout": "site", "precision": "float32"}
    fac.extract("may", 1, views=1, **options)
    cluster = LocalCluster(n_workers=1, processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp")
    with cluster:
        fac.extract("may", 1, store="workers", scheduler=cluster.scheduler_address, **options)
    for shard in ("1/2", "2/2", None):
        assert fac.extract("may", 1, store="shards", shard=shard, **options).embedded == (7 if shard else 0)
    shutil.copytree("features", "repaired")
    for path in Store("repaired").space(None).session(1).shards.paths():
        path.unlink()
    fac.verify(store="repaired", repair=True)

    expected = Store("features").space(None).features(items(1))
    for store in ("workers", "shards", "repaired"):
        assert items(1, store) == items(1)
        assert np.allclose(Store(store).space(None).features(items(1)), expected, atol=0.05)


def test_the_flags_and_a_detectors_boxes_overrule_what_fac_sees(watched):
    card("may/weir", 0, [RED, GREEN], day=30)
    assert "come from fixed" not in watched("extract", "may", "--session", 1, "--layout", "site", "--no-fixed-camera")
    assert "reembed --fixed-camera" in watched("extract", "may", "--session", 1, "--layout", "site", "--fixed-camera")
    assert not any(item.subject for item in items(1))

    card("june", 0, [RED], day=60)
    first, *others = sorted(Path("june").iterdir())
    Path("boxes.csv").write_text(f"path,box\n{first},0 0 0.5 0.5\n" + "".join(f"{path},\n" for path in others))
    watched("extract", "boxes.csv", "--session", 2)
    assert [bool(item.subject) for item in items(2)] == [False, True, True, True]

    for scene in range(12):
        card("album", 10 + scene, ["red"], day=90 + scene)
    assert "come from fixed" not in watched("extract", "album", "--session", 3)
    watched("reembed", "--no-adapt")
    assert [any(item.subject for item in items(session)) for session in (0, 3)] == [True, False]
    watched("reembed", "--no-fixed-camera")
    assert not any(item.subject for item in items(0))


def test_erasing_a_frame_erases_the_pictures_of_its_site(watched):
    backgrounds = Store("features").space(None).backgrounds
    assert all(len(scenes) for scenes in backgrounds.values())
    watched("remove", min(Path("april").rglob("*.jpg")))
    assert [len(scenes) for scenes in backgrounds.values()] == [0]


def test_no_close_up_is_cut_from_a_photo_that_has_taken_anothers_place(watched):
    first, *_, last = sorted(Path("april").rglob("*.jpg"))
    shutil.copyfile(last, first)
    card("may", 0, [RED], day=30)
    assert "another photo has taken its place" in watched("extract", "may", "--session", 1, "--views", 1)


@pytest.mark.parametrize("has_patch_features", [False, True])
def test_a_space_of_format_2_goes_on_as_it_was_until_it_is_embedded_again(cli, tiny, has_patch_features):
    card("april/weir", 0, ["red red red", GREEN] * 2, labelled=True)
    cli("extract", "april", "--session", 0, "--layout", "site/label", "--no-adapt", "--no-fixed-camera", *tiny)
    space = Store("features").space(None)
    width, recipe = space.origin().width, replace(space.recipe(), fit="crop", subjects=None)
    space.clear()
    if has_patch_features:
        width, recipe = 2 * width + 5, replace(recipe, fixed_camera=True)
    space.write_origin(Origin(width, recipe))

    assert "run fac reembed" in cli("add", "april", "--layout", "site/label")
    assert not any(item.subject for item in items(0))
    card("may/weir", 0, [RED], day=30)
    fac.export(model="old.fac")
    assert len(fac.predict("may", layout="site", model="old.fac").rows) == 4
    cli("reembed", "--no-adapt")
    assert all(is_boxed(item.id, item.subject) for item in items(0))
    assert not wrong(fac.predict("may", layout="site").rows)
