import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import blobs, save_session, snapshot

import fac

PAPER = ["--method", "fac"]


def found(result):
    return [len(session["new_categories"]) for session in result["sessions"]]


def computed(result):
    return [session["session"] for session in result["sessions"] if session["computed"]]


def test_given_counts_find_every_class(imported):
    assert "13 categories" in imported("discover", "--session", 2, *PAPER, "--k", "4,3")

    rows = imported.rows("export", "--session", 1)
    assert list(rows[0])[:6] == ["id", "category", "name", "confidence", "status", "path"]
    assert len({(row["category"], row["truth"]) for row in rows}) == 4
    assert {row["category"] for row in rows} == {"6", "7", "8", "9"}
    assert all(row["name"] == row["label"] for row in imported.rows("export", "--session", 0))
    assert imported.json("evaluate")["last"] == 100


def test_a_long_run_shows_its_newest_sessions_and_any_others_that_were_computed(cli):
    def listed(text):
        return [int(line.split()[0]) for line in text.splitlines() if line[:1].isdigit()]

    for session in range(14):
        rows, classes = blobs(range(3), each=4, seed=session)
        fac.import_features({"features": rows, "labels": classes}, session)
    assert listed(cli("discover", "--method", "ncm")) == list(range(14))
    again = cli("discover")
    assert listed(again) == list(range(2, 14))
    assert "2 earlier sessions" in again
    assert len(cli.json("discover")["sessions"]) == 14


@pytest.mark.parametrize("method", [PAPER, ["--method", "graph"], ["--novel-only"]])
def test_earlier_features_are_never_needed_again(imported, method):
    shutil.copytree("features", "kept")
    imported("discover", "--session", 2, *method, "--store", "kept")
    imported("discover", "--session", 1, *method)
    for session in (0, 1):
        shutil.rmtree(f"features/spaces/default/session-{session}")

    assert computed(imported.json("discover", "--session", 2)) == [2]
    for command in (["export", "--session", 2], ["predict", "test.npz"]):
        assert imported.rows(*command) == imported.rows(*command, "--store", "kept")
    assert len(imported.rows("export", "--session", 0)) == 120
    assert "features are gone" in imported.refuses("discover", "--seed", 1)


def test_a_session_stores_only_the_statistics_that_it_changed(imported):
    imported("discover", *PAPER, "--k", "4,3")
    stored = []
    for path in Path("features/results").glob("*.h5"):
        with h5py.File(path) as file:
            stored.append(len(file["state/gaussians.factors/values"]))
    assert sorted(stored) == [3, 4, 6]


def test_running_again_is_free(imported):
    imported("discover", *PAPER, "--k", "4,3")
    before = snapshot(Path("features"))
    for words in ([*PAPER, "--k", "4,3"], [], ["--session", 1]):
        result = imported.json("discover", *words)
        assert (result["run"], computed(result), result["notes"]) == ("run-1", [], [])
    assert snapshot(Path("features")) == before


def blank(path):
    """Make a file unreadable, though it keeps the size and time by which the index knows it."""
    info = path.stat()
    path.write_bytes(bytes(info.st_size))
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


@pytest.mark.parametrize("method", ["revisit", "graph"])
def test_a_finished_run_is_read_from_the_index_alone_and_a_damaged_index_does_no_harm(imported, method):
    def read(store):
        return fac.discover(store=store), fac.discover(1, store=store), fac.export(store=store).rows

    imported("import", save_session("few.npz", [30], each=5, seed=4), "--session", 1)
    imported("discover", "--session", 1, "--method", method)
    imported.decide((6, "name", "heron"), (7, "junk"))
    earlier = [*Path("features/results").iterdir(), *Path("features/reviews").iterdir()]
    imported("discover")
    shutil.copytree("features", "damaged")
    Path("damaged/index/run-run-1.h5").write_text("damaged")
    for path in earlier:
        blank(path)
    assert read("features") == read("damaged")


def test_images_of_a_rare_class_are_counted_until_they_form_a_category(cli):
    cli("import", save_session("0.npz", range(6), "labels"), "--session", 0)
    for session in (1, 2):
        rows = np.r_[blobs(range(6), seed=session)[0], blobs([30], each=2, seed=session)[0]]
        fac.import_features({"features": rows}, session)
    assert "4 images may be of rare kinds" in cli("discover", "--method", "graph")
    assert [finding.waiting for finding in fac.discover().sessions] == [0, 0, 4]


def test_later_sessions_inherit_all_but_k(imported):
    imported("discover", "--session", 1, *PAPER, "--k", 2, "--seed", 5, "--set", "head.epochs=2")
    assert found(imported.json("discover", "--session", 2)) == [6, 2, 3]
    (run,) = imported.json("status")["runs"]
    assert (run["seed"], run["settings"]["head.epochs"], run["k"]) == (5, 2, [2, None])


def test_a_conflict_starts_a_new_run_that_computes_only_what_differs(imported):
    imported("discover", *PAPER, "--k", "4,3")
    first = imported.rows("export")

    result = imported.json("discover", "--k", "4,2")
    assert (result["run"], computed(result)) == ("run-2", [2])
    assert "session 2 was run with --k 3, not 2" in result["notes"][0]
    assert imported.json("status")["current_run"] == "run-2"
    assert imported.rows("export", "--run", "run-1") == first != imported.rows("export")
    assert "went back to the run run-1" in imported("discover", "--k", "4,3")


def test_one_k_for_a_later_session_says_how_to_keep_the_earlier_ones(imported):
    imported("discover", "--session", 1, *PAPER, "--k", 4)
    assert "--k 4,3 keeps it" in imported("discover", "--session", 2, "--k", 3)


def test_changed_features_start_a_new_run(imported):
    imported("discover", *PAPER, "--run", "mine")
    imported("import", save_session("more.npz", [20], seed=4), "--session", 1)
    assert "Session 1 has changed" in imported("status")

    result = imported.json("discover", "--run", "mine")
    assert (result["run"], computed(result)) == ("mine-2", [1, 2])
    assert "session 1 have changed" in result["notes"][0]
    assert len(imported.rows("export", "--session", 1, "--run", "mine")) == 80


def test_the_count_is_estimated_without_k_and_truth_reaches_no_method(imported):
    assert found(imported.json("discover", *PAPER)) == [6, 4, 3]
    with np.load("s1.npz") as file:
        np.savez("s1.npz", **{**file, "truth": file["truth"][::-1]})
    assert imported.json("import", "s1.npz", "--session", 1)["sessions"][0]["changed"] > 0
    assert computed(imported.json("discover")) == []


def test_a_lost_result_is_computed_again(imported):
    imported("discover", *PAPER)
    expected = imported.rows("predict", "test.npz")
    for path in sorted(Path("features/results").iterdir()):
        path.unlink()
        assert len(computed(imported.json("discover"))) == 1
        assert imported.rows("predict", "test.npz") == expected


def test_replay_prevents_forgetting_and_logit_normalisation_can_be_left_out(cli):
    for session in range(4):
        role = "truth" if session else "labels"
        save_session("s.npz", range(10 * session, 10 * session + 10), role, noise=1.1, seed=session)
        cli("import", "s.npz", "--session", session)
    cli("import", save_session("test.npz", range(40), noise=1.1, seed=9), "--test")
    results = {}
    for name in ("replay", "logit_norm", "whole"):
        cli("discover", *PAPER, "--k", 10, "--run", name, *["--set", f"head.{name}=false"] * (name != "whole"))
        results[name] = cli.json("evaluate")
    assert results["replay"]["forgetting"] > results["whole"]["forgetting"] + 10
    assert results["logit_norm"]["matrix"] != results["whole"]["matrix"]
    assert results["logit_norm"]["old"] > 80


@pytest.mark.parametrize("method", ["fac", "graph", "revisit"])
def test_plain_arrays_give_what_the_store_gives(imported, method):
    fac.discover(method=method, k=[4, None], seed=3)
    learner = fac.Learner(method, seed=3)
    with np.load("s0.npz") as first:
        learner.learn(first["features"], first["labels"])
    learner.learn(blobs(range(6, 10), seed=1)[0], k=4)
    assignment = learner.learn(blobs(range(10, 13), seed=2)[0])
    prediction = learner.predict(blobs(range(13), each=5, seed=3)[0])

    for result, table in [(assignment, fac.export(2)), (prediction, fac.predict("test.npz"))]:
        assert result.categories.tolist() == [row.category for row in table.rows]
        assert result.confidence.tolist() == [row.confidence for row in table.rows]
        assert [learner.names[category] for category in result.categories] == [row.name for row in table.rows]


def test_plain_arrays_are_checked_and_a_refusal_loses_nothing():
    learner, (features, truth) = fac.Learner("fac"), blobs(range(3))
    with pytest.raises(fac.FacError, match="nothing has been learnt"):
        learner.predict(features)
    with pytest.raises(fac.FacError, match="1 labelled class"):
        learner.learn(features, np.zeros(60))
    learner.learn(features, truth)
    with pytest.raises(fac.FacError, match="16 feature columns"):
        learner.learn(features[:, :16])
    with pytest.raises(fac.FacError, match="k is 61"):
        learner.learn(features, k=61)
    assert learner.predict(features).categories.tolist() == truth.tolist()


def test_users_text_stays_text_in_the_terminal(cli):
    features, truth = blobs(range(2))
    np.savez("x.npz", features=features, labels=np.array(["[bold]gull[/]", "\x1b[2Jtern"])[truth])
    cli("import", "x.npz", "--session", 0)
    cli("discover")
    printed = cli("export", "--out", "out.csv")
    assert "[bold]gull[/]" in printed
    assert "\\x1b[2Jtern" in printed


BAD_REQUESTS = [
    (["discover", "--session", 4], "session 3 has no features"),
    (["discover", "--k", "4,61"], "session 2 has only 60"),
    (["discover", "--k", "many"], "k cannot be 'many'"),
    (["discover", "--k", "-1"], "k cannot be '-1'"),
    (["discover", "--session", 3, "--k", "4,3"], "2 numbers for sessions 1 to 3"),
    (["discover", "--method", "fak"], "unknown method 'fak'"),
    (["discover", *PAPER, "--set", "head.epoch=2"], "did you mean 'head.epochs'"),
    (["discover", *PAPER, "--set", "head.epochs=0"], "head.epochs cannot be '0'"),
    (["discover", "--set", "colour=blue"], "unknown setting 'colour'"),
    (["discover", "--set", "epochs"], "NAME=VALUE"),
    (["discover", "--run", "../up"], "cannot name a run"),
    (["discover", "--space", "other"], "unknown feature space"),
    (["discover", "--device", "tpu"], "unknown device"),
    (["discover", "--store", "nowhere"], "no features in nowhere"),
    (["discover", "--sesion", 1], "--session"),
    (["export", "--session", 1, "--out", "x.csv"], "run fac discover --session 1"),
    (["export", "--run", "other", "--out", "x.csv"], "unknown run"),
    (["export", "--out", "features"], "is a folder"),
    (["predict", "gone", "--out", "x.csv"], "does not exist"),
]


def test_bad_requests_leave_the_store_as_it_was(imported):
    imported("import", "test.npz", "--session", 4)
    imported("discover", "--session", 0)
    for words, cause in BAD_REQUESTS:
        session = ["--session", 2] * (words[0] == "discover")
        assert cause in imported.refuses(words[0], *session, *words[1:])


def test_a_misspelt_project_file_is_refused(imported):
    Path("fac.toml").write_text('stroe = "elsewhere"')
    assert "stroe" in imported.refuses("status")


@pytest.mark.parametrize(
    ("words", "unused"),
    [(["--help"], {"numpy", "h5py", "rich", "torch"}), (["discover", "--device", "cpu"], {"torch", "timm", "sklearn"})],
)
@pytest.mark.skipif(sys.platform == "darwin", reason="k-means runs on torch there")
def test_nothing_heavy_is_imported_without_need(imported, words, unused):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "fac", *words], capture_output=True, text=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "click" in modules
    assert not modules & unused
