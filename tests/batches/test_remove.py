"""Taking a batch out, and erasing photos."""

import hashlib
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import paint, paint_classes, save_session, snapshot
from field import shoot

import fac
from fac.store.root import Store


def by_truth(column="name"):
    found = {}
    for row in fac.export("all").rows:
        if truth := row.columns.get("truth"):
            found.setdefault(int(truth.removeprefix("class")), set()).add(getattr(row, column))
    return found


@pytest.fixture(scope="module")
def saved_batches(tmp_path_factory):
    return tmp_path_factory.mktemp("batches") / "project"


@pytest.fixture
def batches(cli, saved_batches):
    """Classes 4 to 7 come in session 1, where three are spoken of. All but 7 come again, and 8 and 9 come later."""
    if saved_batches.exists():
        shutil.copytree(saved_batches, ".", dirs_exist_ok=True)
        return cli
    cli("add", save_session("0.npz", range(4), "labels"))
    cli("add", save_session("1.npz", [0, 4, 5, 6, 7], seed=1))
    ids = {number: category for number, (category,) in by_truth("category").items()}
    cli.decide((ids[4], "name", "heron"), (ids[5], "junk"), (ids[7], "name", "stork"))
    cli("add", save_session("2.npz", [1, 4, 5, 6, 8], seed=2))
    cli("add", save_session("3.npz", [2, 6, 9], seed=3))
    cli.decide(("", "move", "rarity", 3, "3/0"), ("", "junk", "", 2, "2/0"))
    shutil.copytree(".", saved_batches)
    return cli


def test_a_middle_batch_goes_and_names_verdicts_and_numbers_stay(batches):
    before = {row.id: (row.category, row.name, row.status == "junk") for row in fac.export("all").rows}
    assert "Removed 100 images from session 1" in batches("remove", "--session", 1)
    after = {row.id: (row.category, row.name, row.status == "junk") for row in fac.export("all").rows}
    assert after == {image: verdict for image, verdict in before.items() if not image.startswith("1/")}
    assert [(run.name, run.last_session) for run in fac.status().runs] == [("run-1", 3)]
    assert not fac.verify().faults
    assert "session 1 has been removed" in batches.refuses("export", "--session", 1, "--out", "out.csv")

    batches("import", save_session("test.npz", range(10), each=3, seed=9), "--test")
    predicted = {(row.columns["truth"], row.category, row.name) for row in fac.predict("test.npz").rows}
    assert ("class4", *next(verdict for verdict in after.values() if verdict[1] == "heron")[:2]) in predicted
    assert fac.evaluate().found[0] == 0
    batches("report")
    assert "Nothing needed computing" in batches("discover")
    assert fac.add(save_session("4.npz", [4, 10], seed=4)).session == 4
    assert by_truth()[4] == {"heron"}
    assert min(by_truth("category")[10]) > max(category for category, _, _ in before.values())


def test_what_was_said_of_a_batch_holds_again_when_it_comes_back(batches):
    batches("remove", "--session", 1)
    assert [line.state for line in fac.Review().log() if "stork" in line.text] == ["lost"]
    batches("add", "1.npz")
    assert by_truth()[7] == {"stork"}


def test_a_class_whose_labels_go_is_not_taken_for_that_of_an_image_that_was_moved_to_it(cli):
    cli("add", save_session("0.npz", range(3), "labels"))
    cli("add", save_session("1.npz", [7], "labels", seed=1))
    before = fac.export(0).rows
    cli.decide(("", "move", "class7", 0, "0/0"))
    cli.decide(("class7", "name", "heron"))
    cli("remove", "--session", 1)
    assert [row.name for row in fac.export(0).rows] == ["heron", *(row.name for row in before[1:])]


def test_the_last_batch_gives_up_its_number_and_later_verdicts_hold(batches):
    batches("remove", "--session", 3)
    assert fac.export().rows[0].status == "junk"
    assert fac.add(save_session("right.npz", [9], seed=5)).session == 3


def test_the_labelled_batch_can_go_and_so_can_all(batches):
    assert "no labelled image is left of 4 classes" in batches("remove", "--session", 0)
    assert by_truth()[4] == {"heron"}
    assert len(by_truth("category")[0]) == 1
    for session in (2, 1, 3):
        batches("remove", "--session", session)
    assert (fac.status().runs, fac.status().spaces[0].sessions, fac.verify().faults) == ([], [], [])
    assert fac.add("0.npz").session == 0


def test_a_papers_run_goes_on_over_the_gap_and_other_runs_wait(imported):
    imported("discover", "--run", "other")
    imported("discover", "--run", "paper", "--method", "ncm", "--k", "4,3")
    assert "needs labels in its first session" in imported.refuses("remove", "--session", 0)
    assert "1 other run (other) lost the results" in imported("remove", "--session", 1)
    assert (fac.evaluate().found, fac.evaluate().last) == ([0, 3], 100)
    assert "session 2 is not sorted yet" in " ".join(fac.export(run="other").notes)
    assert fac.discover(run="other").categories == 9
    assert fac.sweep({"grid": {"method": "ncm", "k": "true"}}).rows[0].figures["last"].mean == 100


def test_it_asks_on_a_terminal_and_refuses_what_it_cannot_do(batches, monkeypatch):
    assert "either --session" in batches.refuses("remove")
    assert "no session 9" in batches.refuses("remove", "--session", 9)
    assert "does not exist" in batches.refuses("remove", "nowhere")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("click.confirm", lambda question, err: False)
    assert "nothing was removed" in batches.refuses("remove", "--session", 1)
    shutil.rmtree("features/spaces/default/session-2")
    assert "its features are gone" in batches.refuses("remove", "--session", 1, "--yes")
    batches("remove", "--session", 2, "--yes")
    assert Counter(row.columns["session"] for row in fac.export("all").rows).keys() == {"0", "1", "3"}


def test_an_empty_path_does_not_erase_all_that_lies_in_the_working_folder(cli):
    cli("import", save_session("1.npz", range(2), "labels"), "--session", 0)
    before = snapshot(Path("features"))
    for paths in ("", ["1.npz", ""]):
        with pytest.raises(fac.FacError, match="is empty"):
            fac.remove(paths)
    assert "is empty" in cli.refuses("remove", "", "--yes")
    assert snapshot(Path("features")) == before


def traces(*needles):
    files = {path: content for path, content in snapshot(Path("features")).items() if content}
    return [str(path) for path, content in files.items() if any(n in content or n in bytes(path) for n in needles)]


@pytest.mark.parametrize("fixed_camera", [False, True])
def test_an_erased_photo_leaves_no_trace_in_any_file(cli, tiny, fixed_camera):
    options = ["--fixed-camera"] * fixed_camera + ["--views", 1, "--keep-tokens", "--set", "adapt.epochs=1"]
    cli("add", paint_classes("known", ["red", "green"]), *options, *tiny)
    for number, name in enumerate(["a-neighbour", "b", "c", "d", "e"]):
        shoot(f"spring/weir/{name}.jpg", "blue" if number else "yellow", number / 30)
    Path("spring/weir/a-neighbour.png").write_text("not a photo")
    photo = Path("spring/weir/a-neighbour.jpg")
    cli("add", "spring", "--layout", "site")
    shutil.copy(photo, Path(paint_classes("summer", ["cyan"]), "copy.jpg"))
    cli("add", "summer")
    cli.decide(("", "move", "person", 1, "weir/a-neighbour.jpg"), ("", "move", "jay", 1, "weir/b.jpg"))
    cli.decide(("person", "junk"))
    cli("discover", "--seed", 1)
    cli("report")

    content = hashlib.sha256(photo.read_bytes()).hexdigest()
    session = Store("features").existing_space(None).session(1)
    row = session.features([item for item in session.items() if item.hash == content])[0]
    needles = [
        content[:16].encode(),
        b"neighbour",
        b"copy.jpg",
        row[:8].tobytes(),
        (row / np.linalg.norm(row))[:2].tobytes(),
    ]
    assert len(traces(*needles)) > 8
    photos = snapshot(Path("spring"))

    said = cli("remove", photo, "spring/weir/a-neighbour.png")
    assert "Removed 2 images from sessions 1, 2" in said
    assert "exports, reports, models" in said
    assert (traces(*needles), fac.verify().faults, snapshot(Path("spring"))) == ([], [], photos)
    rows = {row.id: row for row in fac.export("all").rows}
    assert (len(rows), rows["weir/b.jpg"].name, rows["weir/b.jpg"].status) == (16, "jay", "reviewed")
    assert "were adapted on some of these photos" in cli("remove", "known/red/0.png")


def test_a_folder_that_is_gone_is_erased_by_its_path(cli, tiny):
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    cli("add", paint_classes("spring", ["blue", "cyan"]))
    paint("spring/blue/0.png", "blue", seed=50)  # the first run keeps what it was before this edit
    cli("extract", "spring", "--session", 1)
    cli("add", paint_classes("spring two", ["black"]))
    shutil.rmtree("spring")
    assert (fac.remove("spring/blue/0.png").images, traces(b"blue/0.png")) == (1, [])
    assert fac.remove("spring/blue").images == 3
    assert fac.remove(["spring"]).sessions == [1]
    assert [session.session for session in fac.status().spaces[0].sessions] == [0, 2]
    assert traces(b"spring/") == []
