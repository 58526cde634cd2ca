import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
from conftest import COLOURS, paint, paint_classes, snapshot

import fac
from fac.store.root import Store


def stored(session, store="features", space=None):
    """Features by id."""
    table = Store(store).existing_space(space).session(session)
    items = table.items()
    return dict(zip([item.id for item in items], table.features(items), strict=True))


def assert_same(one, other, tolerance=0):
    assert one
    assert one.keys() == other.keys()
    for name, row in one.items():
        np.testing.assert_allclose(row, other[name], atol=tolerance)


@pytest.fixture
def known(cli, tiny):
    cli("extract", paint_classes("known", ["red", "green", "blue"]), "--session", 0, *tiny)
    return cli


def test_new_colours_are_found_and_then_recognised(known):
    known("extract", paint_classes("spring", ["yellow", "cyan"]), "--session", 1)
    known("discover", "--session", 1, "--method", "fac", "--k", 2)

    found = {(row["id"].split("/")[0], row["name"]) for row in known.rows("export", "--session", 1)}
    assert {name for _, name in found} == {"new-3", "new-4"}
    assert len(found) == 2
    before = snapshot(Path("features"))
    later = known.rows("predict", paint_classes("summer", ["red", "yellow", "cyan"], seed=1))
    assert {(row["id"].split("/")[0], row["name"]) for row in later} == {("red", "red"), *found}
    assert snapshot(Path("features")) == before


def test_a_benchmark_needs_no_paths_after_init(cli, tiny):
    cli("init", "--root", paint_classes("all", COLOURS, each=8), "--sessions", 3, "--store", "elsewhere")
    cli("extract", *tiny)
    cli("discover", "--session", 2, "--method", "fac", "--k", 2)

    result = cli.json("evaluate")
    assert (result["last"], result["test_images"], result["true"]) == (100, 12, [2, 2])
    assert Path("elsewhere/store.json").exists()
    assert not Path("features").exists()


def test_another_cut_reuses_features_and_drops_the_old_sessions(cli, tiny):
    cli("init", "--root", paint_classes("all", COLOURS), "--sessions", 3)
    cli("extract", *tiny)
    assert "--force" in cli.refuses("init", "--root", "all", "--sessions", 2)
    cli("init", "--root", "all", "--sessions", 2, "--seed", 1, "--force")

    result = cli.json("extract")
    assert result["embedded"] == 0
    assert "earlier session 0" in result["notes"][0]
    sessions = cli.json("status")["spaces"][0]["sessions"]
    assert [(session["session"], session["images"]) for session in sessions] == [(0, 9), (1, 9), ("test", 6)]


def test_init_keeps_a_folders_own_split(cli):
    paint_classes("all/train", COLOURS, each=3)
    paint_classes("all/val", COLOURS, each=2, seed=1)
    parts = cli.json("init", "--root", "all", "--sessions", 2)["sessions"]
    assert [(part["images"], part["classes"]) for part in parts] == [(9, 3), (9, 3), (12, 6)]


def test_what_sub_folders_mean_after_session_0(known):
    roles = [["--session", 1], ["--session", 2, "--labelled"], ["--session", 3, "--truth"], ["--test"]]
    for seed, words in enumerate(roles):
        known("extract", paint_classes(f"later-{seed}", ["yellow", "cyan"], seed=seed), *words)
    sessions = known.json("status")["spaces"][0]["sessions"][1:]
    assert [(each["labelled"], each["with_truth"]) for each in sessions] == [(0, 0), (8, 0), (0, 8), (0, 8)]


def test_nothing_new_writes_nothing_and_loads_no_backbone(known):
    Path("known/red/broken.jpg").write_text("not a photo")
    known("extract", "known", "--session", 0)
    before = snapshot(Path("features"))

    program = "import fac, sys; print(fac.extract('known', 0).embedded, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["0", "False"]
    assert snapshot(Path("features")) == before


def test_only_new_and_changed_files_are_embedded(known):
    before, adapter = stored(0), Path("features/spaces/default/adapter.h5").read_bytes()
    paint("known/red/0.png", "red", seed=50)
    paint("known/red/extra.png", "red", seed=51)
    Path("known/blue/1.png").touch()

    result = known.json("extract", "known", "--session", 0)
    assert (result["embedded"], result["sessions"][0]["added"], result["sessions"][0]["changed"]) == (2, 1, 1)
    after = stored(0)
    assert [name for name, row in before.items() if (row != after[name]).any()] == ["red/0.png"]
    assert Path("features/spaces/default/adapter.h5").read_bytes() == adapter


def test_a_moved_folder_costs_nothing(known):
    shutil.move("known", "archive")
    result = known.json("extract", "archive", "--session", 0)
    assert (result["embedded"], result["sessions"][0]["images"]) == (0, 12)
    known("discover")
    assert [Path(row["path"]).exists() for row in known.rows("export")] == [True] * 12


def test_a_photo_moved_to_another_class_is_relabelled(known):
    shutil.move("known/red/0.png", "known/blue/moved.png")
    known("extract", "known", "--session", 0)
    assert len(stored(0)) == 12
    labels = {item.id: item.label for item in Store("features").existing_space(None).session(0).items()}
    assert labels["blue/moved.png"] == "blue"


def test_a_deleted_photo_stays_until_replace(known):
    Path("known/red/0.png").unlink()
    assert "--replace" in known("extract", "known", "--session", 0)
    assert len(stored(0)) == 12
    known("extract", "known", "--session", 0, "--replace")
    assert "red/0.png" not in stored(0)


def test_a_second_source_adds_and_a_taken_id_is_told_apart(known):
    paint("card-a/IMG_1.png", "yellow")
    paint("card-b/IMG_1.png", "cyan")
    for source in ["card-a", "card-b", "card-a", "card-b"]:
        known("extract", source, "--session", 1)
    assert list(stored(1)) == ["IMG_1.png", "IMG_1.png~2"]


def test_unreadable_files_are_listed_and_ids_stay_aligned(cli, tiny):
    paint_classes("clean", ["red", "green", "blue"])
    shutil.copytree("clean", "dirty")
    Path("dirty/blue/00.png").touch()
    Path("dirty/green/1a.png").write_bytes(Path("clean/green/1.png").read_bytes()[:900])
    Path("dirty/red/2a.jpg").write_text("not a photo")
    Path("dirty/red/._0.png").write_text("a Mac's attributes")
    cli("extract", "clean", "--session", 0, *tiny, "--store", "clean-store")

    skipped = cli.json("extract", "dirty", "--session", 0, *tiny)["sessions"][0]["skipped"]
    reasons = {Path(entry["path"]).name: entry["reason"] for entry in skipped}
    assert reasons.keys() == {"00.png", "1a.png", "2a.jpg"}
    assert "empty" in reasons["00.png"]
    assert "truncated" in reasons["1a.png"]
    assert "2a.jpg: not an image" in cli("status", "--skipped")
    assert_same(stored(0), stored(0, "clean-store"), 0.05)

    paint("dirty/blue/00.png", "blue", seed=9)
    assert len(cli.json("extract", "dirty", "--session", 0)["sessions"][0]["skipped"]) == 2
    assert "blue/00.png" in stored(0)


@pytest.mark.parametrize(("adapt", "stage"), [(False, "Embedding"), (True, "Embedding"), (True, "Adapting")])
def test_an_interrupted_extraction_resumes(cli, tiny, adapt, stage):
    paint_classes("known", ["red", "green", "blue"])
    options = {"backbone": tiny[1], "weights": tiny[3], "image_size": 32, "adapt": adapt, "device": "cpu"}
    totals = {}

    @contextmanager
    def interrupt(description, total, unit):
        def advance(done):
            if description.startswith(stage):
                totals["done"] = done
                raise KeyboardInterrupt

        yield advance

    @contextmanager
    def record(description, total, unit):
        totals[description] = totals.get(description, 0) + total
        yield lambda done: None

    with pytest.raises(KeyboardInterrupt):
        fac.extract("known", 0, progress=interrupt, **options)
    fac.extract("known", 0, progress=record, **options)
    fac.extract("known", 0, store="unbroken", **options)

    assert totals["Embedding session 0"] == 12 - totals["done"] < 12
    assert_same(stored(0), stored(0, "unbroken"))
    assert not Path("features/spaces/default/tokens").exists()


def test_adapting_is_kept_and_used_ever_after(cli, tiny):
    options = [paint_classes("known", ["red", "green", "blue"]), "--session", 0, *tiny]
    for space in ("default", "again"):
        cli("extract", *options, "--set", "adapt.full_classes=3", "--space", space)
    cli("extract", *options, "--no-adapt", "--space", "frozen")
    assert_same(stored(0), stored(0, space="again"))
    adapted, frozen = stored(0)["red/0.png"], stored(0, space="frozen")["red/0.png"]

    # The same pixels in another file go through the stored backbone afresh.
    Path("twin").mkdir()
    Path("twin/a.png").write_bytes(Path("known/red/0.png").read_bytes() + b"\0")
    assert cli.json("extract", "twin", "--session", 1)["embedded"] == 1
    assert np.linalg.norm(stored(1)["a.png"] - adapted) < 0.1 * np.linalg.norm(adapted - frozen)


@pytest.mark.parametrize("tokens", [[], ["--keep-tokens"]])
def test_views_are_added_to_every_session_and_kept_up(known, tokens):
    assert "12 images" in known("extract", "known", "--session", 0, "--views", 2, *tokens)
    known("extract", paint_classes("later", ["cyan"]), "--session", 1)
    known("extract", paint_classes("held", ["black"]), "--test")
    space = Store("features").space(None)
    assert [space.views_of(session.items()) for session in space.sessions()] == [2, 2, 0]
    items = space.session(1).items()
    plain, one, two = space.features(items), *(space.view(view).read([item.hash for item in items]) for view in (1, 2))
    other = space.features(space.session(0).items()[:4])
    assert 0 < np.linalg.norm(one - two) < np.linalg.norm(one - other) > np.linalg.norm(one - plain) > 0
    before = snapshot(Path("features"))
    known("extract", "later", "--session", 1)
    assert snapshot(Path("features")) == before


def test_tokens_that_do_not_fit_in_memory_give_the_same_backbone(cli, tiny, monkeypatch):
    options = [paint_classes("known", ["red", "green"]), "--session", 0, *tiny, "--set", "adapt.views=2"]
    cli("extract", *options, "--store", "roomy")
    no_memory = Mock(return_value=SimpleNamespace(available=0))
    monkeypatch.setattr("psutil.virtual_memory", no_memory)
    cli("extract", *options)
    assert no_memory.called
    assert_same(stored(0), stored(0, "roomy"))


def test_the_format_can_be_read_with_h5py_alone(known):
    folder = Path("features/spaces/default/session-0")
    rows = {}
    for path in folder.glob("features-*.h5"):
        with h5py.File(path) as shard:
            rows.update(zip(shard["hashes"].asstr()[:], shard["features"][:], strict=True))
    with h5py.File(folder / "images.h5") as table:
        by_id = {name: rows[key] for name, key in zip(table["id"].asstr()[:], table["hash"].asstr()[:], strict=True)}
    assert_same(by_id, stored(0))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere", "--session", 0], "does not exist"),
        (["empty", "--session", 0], "no images"),
        (["one", "--session", 0], "only one class"),
        (["half-broken", "--session", 0], "only one class"),
        (["one/red", "--session", 0], "--unlabelled"),
        (["half-broken/blue", "--session", 0, "--unlabelled"], "the file is empty"),
        (["two"], "--session"),
        (["two", "--session", 1], "extract it first"),
        (["two", "--session", -1], "--session"),
        (["two", "--session", 0, "--test"], "not both"),
        (["two", "--session", 0, "--set", "adapt.epoch=3"], "adapt.epochs"),
        (["two", "--session", 0, "--set", "adapt.epochs=none"], "cannot be 'none'"),
        (["two", "--session", 0, "--unlabelled", "--adapt"], "0 labelled classes"),
        (["two", "--session", 0, "--backbone", "dinov2_vits16"], "did you mean"),
        (["two", "--session", 0, "--backbone", "resnet18"], "does not fit resnet18"),
        (["two", "--session", 0, "--weights", "gone.pth"], "gone.pth"),
        (["two", "--session", 0, "--image-size", 40], "multiple"),
        (["two", "--session", 0, "--device", "cuda:99"], "no CUDA GPU"),
        (["two", "--session", 0, "--space", "../up"], "cannot name a space"),
        ([], "fac init"),
    ],
)
def test_bad_input_makes_no_store(cli, tiny, words, cause):
    Path("empty").mkdir()
    paint_classes("one", ["red"])
    paint_classes("two", ["red", "blue"])
    Path(paint_classes("half-broken", ["red"]), "blue").mkdir()
    Path("half-broken/blue/0.png").touch()
    assert cause in cli.refuses("extract", *tiny, *words)


def test_feature_spaces_are_not_mixed(known):
    for change in (["--backbone", "resnet18"], ["--image-size", 64], ["--no-adapt"], ["--set", "adapt.epochs=2"]):
        assert "--space" in known.refuses("extract", "known", "--session", 1, *change)


def test_weights_that_changed_or_moved(cli, tiny):
    shutil.copy(tiny[3], "mine.safetensors")
    cli("extract", paint_classes("known", ["red", "blue"]), "--session", 0, *tiny, "--weights", "mine.safetensors")
    paint("spring/a.png", "cyan")
    Path("mine.safetensors").write_bytes(tiny[3].read_bytes()[:-4] + bytes(4))
    assert "have changed" in cli.refuses("extract", "spring", "--session", 1)
    assert cli.json("extract", "spring", "--session", 1, "--weights", tiny[3])["embedded"] == 1
