"""Finding damage, mending it as told, and making room."""

import os
import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import paint_classes, snapshot
from reuse import built_once

import fac


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    path.write_bytes(content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.fixture(params=["photos", "features"])
@built_once
def store(cli, request, tiny):
    if request.param == "photos":
        cli("extract", paint_classes("known birds", ["red", "green"]), "--session", 0, "--no-adapt", *tiny)
        cli("extract", paint_classes("spring", ["blue", "cyan"]), "--session", 1, "--truth")
    else:
        request.getfixturevalue("imported")
    cli("discover", "--novel-only", "--k", 2)


@pytest.mark.parametrize("harm", [flip_a_bit, cut_short, Path.unlink])
@pytest.mark.parametrize("pattern", ["spaces/*/session-0/features-*", "spaces/*/session-1/features-*", "results/*"])
def test_following_the_advice_mends_the_store(store, pattern, harm):
    expected = store.rows("export", "--all", "--features", "before.npy")
    assert "nothing is damaged" in store("verify")
    harm(path := min(Path("features").glob(pattern)))
    before, outcome = snapshot(Path()), store.attempt("verify")
    assert (outcome.status, snapshot(Path())) == (1, before)
    assert str(path.parent) in outcome.out

    (fault,) = fac.verify().faults
    if fault.fix.startswith("delete it"):
        Path(fault.path).unlink()
    store(*shlex.split(re.search("run fac (.*)", fault.fix)[1]))
    assert not fac.verify().faults
    assert store.rows("export", "--all", "--features", "after.npy") == expected
    np.testing.assert_allclose(np.load("after.npy"), np.load("before.npy"), atol=1e-5)
    assert "Nothing needed computing" in store("discover")


@pytest.mark.parametrize("harm", [cut_short, Path.unlink])
def test_no_file_is_harmed_unnoticed_or_ends_in_a_traceback(cli, tiny, harm):
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, *tiny)
    cli("extract", paint_classes("spring", ["blue", "cyan"]), "--session", 1)
    cli("discover", "--session", 0)
    cli.decide(("red", "name", "robin"))
    cli("discover")
    files = {
        path: content for path, content in snapshot(Path("features")).items() if content and "index" not in path.parts
    }
    assert len(files) == 12
    for path, content in files.items():
        harm(path)
        # A store without its header or a run is whole: it has no current run, or one run fewer.
        # What the backbone was adapted on is worked out again from session 0.
        if path.exists() or not (path.name in ("store.json", "adapted-on.json") or path.parent.name == "runs"):
            outcome = cli.attempt("verify")
            assert outcome.status == 1
            assert str(path.parent) in outcome.out + outcome.err
        for words in (["status"], ["export", "--out", "out.csv"], ["predict", "spring", "--out", "out.csv"], ["clean"]):
            outcome = cli.attempt(*words)
            assert outcome.err.count("\n") == outcome.status
        path.write_bytes(content)


def test_a_damaged_model_is_refused(imported):
    imported("discover")
    imported("export", "--model", "birds.fac")
    flip_a_bit(Path("birds.fac"))
    assert "damaged" in imported.refuses("predict", "test.npz", "--model", "birds.fac", "--out", "new.csv")


def test_removing_a_run_keeps_what_others_share(imported):
    for counts in ("4,3", "4,2", "4,1"):
        imported("discover", "--k", counts)
    imported.decide((6, "name", "heron"))
    expected, before = imported.rows("export", "--all"), snapshot(Path("features"))
    usage = {(entry["kind"], entry["name"]): entry for entry in imported.json("clean")["usage"]}
    assert snapshot(Path("features")) == before
    assert [usage["run", f"run-{number}"]["removable"] for number in (1, 2, 3)] == [True, True, False]
    assert "fac clean --run run-1" in imported("clean")

    assert "is the current run" in imported.refuses("clean", "--run", "run-1", "--run", "run-3")
    assert "unknown run" in imported.refuses("clean", "--run", "../store")
    assert "unknown cache" in imported.refuses("clean", "--cache", "spaces")
    assert imported.json("clean", "--run", "run-1")["freed"] >= usage["run", "run-1"]["bytes"] > 0
    imported("evaluate", "--run", "run-2")
    assert imported.json("clean", "--old-runs")["removed"] == ["run-2"]
    assert len(list(Path("features/results").iterdir())) == 3
    assert imported.rows("export", "--all") == expected
    assert not fac.verify().faults


def test_caches_and_old_leftovers_go_but_not_a_file_being_written(imported):
    fac.sweep({"grid": {"method": "ncm", "k": "true"}})
    assert any(Path("features/trials").iterdir())
    old, new = (Path(f"features/spaces/default/session-1/.{name}.partial") for name in ("old", "new"))
    old.write_text("x")
    new.write_text("x")
    os.utime(old, (0, 0))
    imported("clean", "--cache", "trials")
    assert (old.exists(), new.exists(), Path("features/trials").exists()) == (False, True, False)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").absolute(),)


def test_nothing_that_is_loaded_can_run_code(imported):
    imported("discover")
    trap, photos = np.array([[Trap(), Trap()]] * 2), paint_classes("known", ["red", "green"])
    np.save("trap.npy", trap)
    np.savez("trap.npz", features=np.eye(2), labels=trap[0])
    torch.save({"model": Trap()}, "trap.pth")
    Path("trap.fac").write_bytes(pickle.dumps(Trap()))
    for words, cause in (
        (["import", "trap.npy", "--session", 3], "pickled"),
        (["import", "trap.npz", "--session", 3], "pickled"),
        (["import", "s1.npz", "--labels", "trap.npy", "--session", 3], "pickled"),
        (["predict", "trap.npz", "--out", "new.csv"], "pickled"),
        (["predict", "test.npz", "--model", "trap.fac", "--out", "new.csv"], "trap.fac is missing or damaged"),
        (
            ["extract", photos, "--session", 0, "--space", "other", "--backbone", "test_vit", "--weights", "trap.pth"],
            "more than tensors",
        ),
    ):
        assert cause in imported.refuses(*words)
    run = Path("features/runs/run-1.json")
    unsealed = run.read_text().replace('"checksum"', '"was"')
    run.write_text(unsealed.replace('"head": "mixture"', '"head": "pathlib:Path"'))
    assert "unknown head" in imported.refuses("predict", "test.npz", "--out", "new.csv")
    assert not Path("sprung").exists()
    pickle.loads(Path("trap.fac").read_bytes())
    assert Path("sprung").exists()
