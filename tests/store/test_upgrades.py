"""What each released format stored opens whole. tools/make_fixture.py wrote the fixtures, which must never change."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import snapshot

import fac
from fac.store.contents import FORMAT
from fac.store.model_files import MODEL_FILE, MODEL_FORMAT
from fac.store.root import Store

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUNS = ["paper", "proxies", "reviewed", "photos"]


def copied(version):
    shutil.copytree(FIXTURES / f"format-{version}", ".", dirs_exist_ok=True)
    Path("store").rename("features")
    return json.loads(Path("expected.json").read_text())


@pytest.fixture(params=range(1, FORMAT + 1))
def expected(request, cli):
    return copied(request.param)


def assert_rows(table, expected):
    assert [[row.id, row.category, row.name, row.status] for row in table.rows] == [row[:4] for row in expected]
    assert [row.confidence for row in table.rows] == pytest.approx([row[4] for row in expected], abs=0.01)


@pytest.mark.parametrize("run", RUNS)
def test_a_run_gives_what_it_gave_and_is_not_repeated(cli, expected, run):
    """The papers' runs had lost some decisions on the classes 4 to 7, and those now hold there too."""
    tables = fac.export("all", run=run), fac.predict("photos" if run == "photos" else "test.npz", run=run)
    for table, rows in zip(tables, expected[run], strict=True):
        if run in ("reviewed", "photos"):
            assert_rows(table, rows)
        else:
            pairs = [(row, old) for row, old in zip(table.rows, rows, strict=True) if row.status == "labelled"]
            assert [[row.id, row.category, row.name] for row, _ in pairs] == [old[:3] for _, old in pairs]
    if run != "photos":
        spoken_of = {"grey héron", "egret"}
        rows = zip(tables[0].rows, expected["reviewed"][0], strict=True)
        assert all(row.name == old[2] for row, old in rows if old[2] in spoken_of and row.columns["session"] == "1")
    again = fac.discover(run=run)
    assert (again.run, {session.computed for session in again.sessions}) == (run, {False})


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
@pytest.mark.parametrize("k", [None, "2,auto,2"])
def test_a_run_that_looked_back_is_whole_and_goes_on_with_its_numbers_and_names(cli, version, k):
    expected = copied(version)
    assert_rows(fac.export("all", run="revised"), expected["revised"][0])
    assert_rows(fac.predict("test.npz", model="revised.fac"), expected["revised"][1])
    assert fac.export(1, run="revised", as_of=1).rows != fac.export(1, run="revised").rows
    cli("import", "3.npz", "--session", 3)
    discovery = fac.discover(run="revised", k=k)
    assert (discovery.run, [session.computed for session in discovery.sessions]) == ("revised", [False] * 3 + [True])
    assert sum(category.images > 0 for category in discovery.sessions[3].new_categories) == 2
    assert Store("features").existing_run("revised")[1].steps[3].settings["head"] == "mixture"

    def kept(rows):
        return {(category, name) for _, category, name, *_ in rows}

    assert {(row.category, row.name) for row in fac.export("all").rows} >= kept(expected["revised"][0])
    assert_rows(fac.export("all", as_of=2), expected["revised"][0])
    cli("export", "--as-of", 2, "--model", "then.fac")
    assert_rows(fac.predict("test.npz", model="then.fac"), expected["revised"][1])
    assert not any(session.computed for session in fac.discover().sessions)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("current", ["paper", "photos"])
def test_the_run_that_was_reviewed_is_whole_whichever_run_was_current(cli, version, current):
    expected, header = copied(version), Path("features/store.json")
    header.write_text(json.dumps(json.loads(header.read_text()) | {"current_run": current}))
    assert_rows(fac.export("all", run="reviewed"), expected["reviewed"][0])
    assert not any(session.computed for session in fac.discover(run="reviewed").sessions)
    assert_rows(fac.export("all"), expected["reviewed"][0])


def assert_usable(cli):
    """Whatever reads the newest model works, and an exported copy of it predicts the same."""
    predicted = fac.predict("test.npz").rows
    cli("export", "--model", "now.fac")
    assert [row.name for row in fac.predict("test.npz", model="now.fac").rows] == [row.name for row in predicted]
    assert fac.evaluate().last > 0
    assert not fac.verify().faults


@pytest.mark.parametrize(("version", "run"), [(1, "reviewed"), (2, "revised"), (2, "paper")])
def test_a_run_can_be_used_after_each_new_batch(cli, version, run):
    copied(version)
    cli("discover", "--run", run)
    with np.load("3.npz") as batch:
        for half in range(2):
            np.savez(f"half-{half}.npz", **{name: column[half::2] for name, column in batch.items()})
    for half in range(2):
        cli("import", f"half-{half}.npz", "--session", 3 + half)
        cli("discover", *(["--k", "2,2,2,2"[: 5 + 2 * half]] if run == "paper" else []))
        assert_usable(cli)


@pytest.mark.parametrize("removed", [1, 2])
def test_a_run_that_looked_back_can_be_used_after_a_removal(cli, removed):
    copied(2)
    cli("discover", "--run", "revised")
    cli("remove", "--session", removed)
    assert_usable(cli)
    cli("add", "3.npz")
    assert_usable(cli)


@pytest.mark.parametrize("run", RUNS[:3])
def test_a_model_predicts_what_it_did(expected, run):
    shutil.rmtree("features")
    assert_rows(fac.predict("test.npz", model=f"{run}.fac"), expected[run][1])


def test_a_backbone_and_its_views_are_whole(expected):
    space = Store("features").existing_space("photos")
    card, (_, adapter, _) = MODEL_FILE.read(Path("photos.fac"))
    assert card.origin == space.origin()
    assert len(adapter) == len(space.adapter()) > 10
    assert all((array == space.adapter()[name]).all() for name, array in adapter.items())
    assert space.views_of(space.session(1).items()) == len(space.session(1).skipped()) == 1


def test_review_holds_and_the_run_goes_on(cli, expected):
    assert list(map(asdict, fac.Review().log())) == expected["log"]
    assert not fac.verify().faults
    cli("import", "3.npz", "--session", 3)
    cli("discover")
    rows = cli.rows("export")
    assert {row["name"] for row in rows if row["truth"] == "4"} in ({"grey héron"}, {"egret"})
    assert len({row["name"] for row in rows}) == 3
    cli("report")


def edit_json(path, change):
    content = json.loads(Path(path).read_text())
    change(content)
    Path(path).write_text(json.dumps(content))


def hashes_of(session):
    return [item.hash[:16] for item in Store("features").existing_space("default").session(session).items()]


def test_a_run_that_looked_back_is_scored_as_such_whatever_was_set(cli):
    """In format 2, no setting of the clusterer turned the reviser off."""

    def set_clusterer(run):
        for step in run["steps"]:
            step["settings"]["clusterer.gap"] = 0.5

    copied(2)
    notes = fac.evaluate(run="revised").notes
    edit_json("features/runs/revised.json", set_clusterer)
    assert fac.evaluate(run="revised").notes == notes


@pytest.mark.parametrize(
    ("run", "setting", "value", "never_used"),
    [
        ("revised", "splitter.min_size", 4, "3"),
        ("revised", "head", "lenient-subspace", "mixture"),
        ("reviewed", "reviser", "split-merge", "release"),
    ],
)
def test_a_new_run_is_explained_by_the_setting_that_was_given(cli, run, setting, value, never_used):
    copied(2)
    (note,) = (note for note in fac.discover(1, run=run, settings={setting: value}).notes if f"{run}-2" in note)
    assert setting in note
    assert never_used not in note


def test_a_lost_result_of_an_earlier_release_is_not_blamed_on_the_features(cli):
    copied(2)
    store = Store("features")
    store.results.path(store.existing_run("proxies")[1].steps[2]).unlink()
    (note,) = (note for note in fac.discover(run="proxies").notes if "proxies-2" in note)
    assert "release" in note
    assert "features" not in note


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("action", ["move", "split"])
def test_labelled_lookalikes_of_an_old_decision_went_along_unchecked(cli, version, action):
    copied(version)
    labelled = hashes_of(0)
    decision = {"action": action, "text": "Moved", "images": labelled[:1], "followers": labelled[1:4]}
    if action == "move":
        decision["target"] = {"id": 1, "label": "1", "size": 10, "images": labelled[10:20]}
    else:
        decision |= {"name": "tern", "new_id": 11}
    shutil.copy("features/reviews/000006.json", "features/reviews/000011.json")
    edit_json("features/reviews/000011.json", lambda entry: entry.update(number=11, decisions=[decision]))
    name = "1" if action == "move" else "tern"
    for _ in ("before the log is upgraded on disk", "after"):
        found = [(row.name, row.status) for row in fac.export(0).rows[:5]]
        assert found == [(name, "reviewed"), *[(name, "confident")] * 3, ("0", "labelled")]
        cli("discover")


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_split_that_was_lost_does_not_join_the_category_that_took_its_id(cli, version):
    """Its images were in no one category of the run, so the next session gave the id 8 to one that it discovered."""
    rows = copied(version)["reviewed"][0]
    followers = hashes_of(1)[10:40:3]
    split = {"action": "split", "text": "Split", "followers": followers, "new_id": 8}
    edit_json("features/reviews/000005.json", lambda entry: entry["decisions"].append(split))
    now = fac.export("all", run="reviewed").rows
    assert [row.category == 8 for row in now] == [row[1] == 8 for row in rows]
    assert_usable(cli)


@pytest.mark.parametrize("version", range(3, FORMAT + 1))
def test_a_store_with_a_removed_session_and_a_dispute_is_whole(cli, version):
    rows, states = copied(version)["changed"]
    assert_rows(fac.export("all", store="changed"), rows)
    assert [line.state for line in fac.Review(store="changed").log()] == states
    assert "disputed" in states
    assert not any(session.computed for session in fac.discover(store="changed").sessions)


@pytest.mark.parametrize("saved", [3, 8])
def test_an_upgrade_of_the_log_that_was_cut_short_ends_the_same(cli, expected, saved):
    before = snapshot(Path("features"))
    cli("export", "--out", "out.csv")
    assert snapshot(Path("features")) == before
    cli("discover")
    upgraded = snapshot(Path("features/reviews"))
    for path in sorted(upgraded)[saved:]:
        path.write_bytes(before[path])
    assert_rows(fac.export("all"), expected["reviewed"][0])
    cli("discover")
    assert snapshot(Path("features/reviews")) == upgraded


def test_old_decisions_can_be_undone_redone_and_merged_and_outlast_a_removal(cli, expected):
    def names():
        return {(row.columns["session"], row.id): row.name for row in fac.export("all").rows}

    before, review = names(), fac.Review()
    fac.Review(store=shutil.copytree("features", "copy")).decide("name", "egret", "little egret")
    review.redo()
    assert "a mistake" in names().values()
    review.undo(9)
    assert len(review.merge("copy").decisions) == 1
    renamed = {image: name.replace("egret", "little egret") for image, name in before.items()}
    assert names() == renamed
    cli("remove", "--session", 1)
    assert all(name == renamed[image] for image, name in names().items() if not renamed[image].startswith("new-"))
    assert not fac.verify().faults


def test_a_newer_store_or_model_is_refused_by_every_command(cli, expected):
    with h5py.File("paper.fac", "r+") as file:
        file.attrs["fac_model_format"] = MODEL_FORMAT + 1
    assert "upgrade fac" in cli.refuses("predict", "test.npz", "--model", "paper.fac", "--out", "new.csv")
    Path("features/store.json").write_text(json.dumps({"format": FORMAT + 1, "current_run": ["of another shape"]}))
    for words in (
        "status",
        "verify",
        "clean --old-runs",
        "discover",
        "report",
        "review log",
        "import 3.npz --session 3",
    ):
        assert "upgrade fac" in cli.refuses(*words.split())
