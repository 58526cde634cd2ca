"""What is read is checked, what is missing is noticed, and advice restores what was there."""

import errno
import json
import re
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import blobs, paint, paint_classes, snapshot
from reuse import built_once

import fac


@pytest.fixture
@built_once
def discovered(cli, request):
    request.getfixturevalue("imported")
    cli("discover")


def follow(cli, fix):
    return cli.attempt(*shlex.split(re.search(r"fac (verify .*)", fix)[1]))


def flip_a_bit(path, dataset):
    with h5py.File(path) as file:
        offset = file[dataset].id.get_offset()
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("pattern", ["results/*.h5", "runs/*.json", "reviews/*.json", "spaces/*/*-1/features-*.h5"])
def test_a_file_that_one_may_not_read_is_neither_called_damaged_nor_given_up(discovered, monkeypatch, pattern):
    fac.Review().decide("name", 6, "heron")
    forbidden, open_path = next(Path("features").glob(pattern)).resolve(), Path.open

    def open_as_a_colleague(path, *arguments, **options):  # chmod would not stop root
        if path.resolve() == forbidden:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return open_path(path, *arguments, **options)

    before = snapshot(Path("features"))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_as_a_colleague)
        for options in ([], ["--repair"], ["--give-up"]):
            assert f"{forbidden.name}: Permission denied" in discovered.attempt("verify", *options).err
    assert snapshot(Path("features")) == before


def test_a_sound_file_that_is_open_elsewhere_is_not_to_be_deleted(discovered):
    with h5py.File(next(Path("features").glob("spaces/*/session-1/features-*.h5"))):
        message = discovered.refuses("export", "--all", "--features", "all.npy")
    assert "as it was written" in message
    assert "delete" not in message


@pytest.mark.parametrize(
    ("pattern", "dataset"), [("results/*.h5", "categories"), ("spaces/*/session-1/features-*.h5", "features")]
)
def test_a_file_with_one_wrong_bit_is_not_used(discovered, pattern, dataset):
    path = next(Path("features").glob(pattern))
    flip_a_bit(path, dataset)
    assert f"{path} is damaged" in discovered.refuses("export", "--all", "--features", "all.npy")


@pytest.mark.parametrize(("name", "old", "new"), [("reviews/000001", "heron", "herod"), ("runs/run-1", "0,", "1,")])
def test_an_altered_record_is_not_used(discovered, name, old, new):
    discovered.decide((6, "name", "heron"))
    path = Path(f"features/{name}.json")
    path.write_text(path.read_text().replace(old, new))
    assert "checksum is wrong" in discovered.refuses("export", "--out", "new.csv")


def test_verify_notices_the_loss_of_any_record(discovered):
    discovered("discover", "--seed", 1)
    discovered.decide((6, "name", "heron"))
    discovered.decide((7, "name", "egret"))
    for lost in ["reviews/000002.json", "runs/run-1.json", "runs/run-2.json", "store.json"]:
        Path("features", lost).rename("aside")
        assert [(fault.path, fault.problem) for fault in fac.verify().faults] == [(f"features/{lost}", "missing")]
        Path("aside").rename(f"features/{lost}")


def test_a_run_that_was_cleaned_away_is_no_loss(discovered):
    discovered("discover", "--seed", 1)
    discovered("clean", "--old-runs")
    assert not fac.verify().faults


def test_giving_up_a_lost_entry_keeps_the_others(discovered):
    discovered.decide((6, "name", "heron"))
    discovered.decide((7, "name", "egret"))
    Path("features/reviews/000001.json").write_text("{")
    assert follow(discovered, fac.verify().faults[0].fix).status == 0
    assert {"heron", "egret"} & {row.name for row in fac.export("all").rows} == {"egret"}
    assert "egret" in discovered("review", "log")
    assert Path("features/reviews/000001.damaged").read_text() == "{"


def test_repairing_imported_features_keeps_labels_from_another_file(cli):
    features, classes = blobs(range(3))
    np.save("x.npy", features)
    np.save("y.npy", np.array(["ant", "bee", "cat"])[classes])
    cli("import", "x.npy", "--labels", "y.npy", "--session", 0, "--store", "my store")
    shard = next(Path("my store").rglob("features-*.h5"))
    whole = shard.read_bytes()
    table = shard.with_name("images.h5").read_bytes()
    shard.write_bytes(whole[:2000])
    (fault,) = json.loads(cli.attempt("verify", "--store", "my store", "--json").out)["faults"]
    assert follow(cli, fault["fix"]).status == 0
    assert (shard.read_bytes(), shard.with_name("images.h5").read_bytes()) == (whole, table)


def test_repair_takes_no_other_photo_for_a_lost_one(cli, tiny):
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, "--no-adapt", *tiny)
    cli("discover")
    cli("export", "--features", "before.npy")
    next(Path("features").rglob("features-*.h5")).unlink()
    shutil.move("known/red/0.png", "aside.png")
    paint("known/red/0.png", "blue")
    assert [fault.problem for fault in fac.verify(repair=True).faults] == ["lacks the features of 1 image"]
    shutil.move("aside.png", "known/red/0.png")
    assert not fac.verify(repair=True).faults
    cli("export", "--features", "after.npy")
    np.testing.assert_allclose(np.load("after.npy"), np.load("before.npy"), atol=0.05)


@pytest.mark.parametrize("lost", ["runs/run-1.json", "spaces/default"])
def test_the_advice_for_a_lost_run_or_space_leaves_a_sound_store(discovered, lost):
    discovered("import", "s0.npz", "--session", 0, "--space", "other")
    discovered("discover", "--space", "other")
    Path("features", lost).rename("aside")
    (fault,) = fac.verify().faults
    discovered(*shlex.split(re.search("fac (.*)", fault.fix)[1]))
    assert not fac.verify().faults
    assert [run.space for run in fac.status().runs] == ["other"]
