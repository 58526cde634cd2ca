"""An audit from the draw to its figures, and all that may happen to the store in between."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, paint_classes, save_session
from scipy.stats import binomtest

import fac
from fac.auditing.sampling import confidence_interval, effective_size, sample_systematically
from fac.store.draws import read_draw

NAMES = ["heron", "egret", "gull", "tern"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Heron and egret are labelled. Of 20 later rows a class, the gulls are named crow and the terns not at all."""
    store = tmp_path_factory.mktemp("audit") / "features"
    features, classes = blobs([0, 1])
    fac.import_features({"features": features, "labels": np.array(NAMES)[classes]}, 0, store=store)
    features, classes = blobs(range(4), seed=1)
    ids = [f"{NAMES[each]}/{row}" for row, each in enumerate(classes)]
    fac.import_features({"features": features, "ids": ids, "truth": np.array(NAMES)[classes]}, 1, store=store)
    fac.discover(store=store)
    gull = next(row.category for row in fac.export(store=store).rows if row.id.startswith("gull"))
    fac.Review(store=store).decide("name", gull, "crow")
    return store


@pytest.fixture
def named(cli, original):
    shutil.copytree(original, "features")
    return cli


def read(path="audit.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def draw(cli, size=60, *options):
    cli("audit", "--draw", size, "--out", "audit.csv", *options)
    return read()


def truth(row):
    return row["id"].split("/")[0]


def answer(cli, rows, action="", name=truth, *options):
    with Path("filled.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"action": action, "value": name(row)} for row in rows)
    return cli("review", "apply", "filled.csv", *options)


def tally(cli, *options):
    result = cli.json("audit", *options)
    return result["right"], result["checked"]


def test_the_draw_is_of_named_and_unchecked_images_and_hides_their_names(named):
    checked = [row["id"] for row in named.rows("export") if row["name"] == "heron"][:2]
    named.decide(("", "confirm", "", 1, checked[0]), ("", "junk", "", 1, checked[1]))
    rows = draw(named, 500)
    assert list(rows[0]) == ["session", "id", "path", "action", "value"]
    assert len({row["id"] for row in rows} - set(checked)) == len(rows) == 58
    assert {(row["session"], truth(row), row["action"], row["value"]) for row in rows} == {
        ("1", name, "", "") for name in NAMES[:3]
    }
    assert len({truth(row) for row in rows[:15]}) > 1
    assert named.json("audit")["accuracy"] is None
    assert draw(named, 9, "--seed", 1) == draw(named, 9, "--seed", 1) != draw(named, 9)


@pytest.mark.parametrize("action", ["", "label", "move"])
def test_the_figures_are_of_the_names_at_the_draw(named, action):
    answer(named, draw(named), action)
    assert {row["name"] for row in named.rows("export") if truth(row) == "gull"} == {"gull"}
    result = named.json("audit")
    assert (result["checked"], result["accuracy"], result["population"]) == (60, 40 / 60, 60)
    assert (result["low"], result["high"]) == pytest.approx(tuple(binomtest(40, 60).proportion_ci()))
    assert [(each["name"], each["accuracy"], each["instead"]) for each in result["names"]] == [
        ("crow", 0, {"gull": 20}),
        ("egret", 1, {}),
        ("heron", 1, {}),
    ]
    assert "66.7% of the names were right (95% interval: 53.3% to 78.3%)" in named("audit")
    named("review", "undo")
    assert tally(named) == (0, 0)


def test_a_draw_outlasts_renaming_review_and_later_sessions(named):
    rows = draw(named)
    heron = next(row for row in rows if truth(row) == "heron")
    named.decide(("crow", "name", "gull"), ("heron", "confirm", "", 1, heron["id"]))
    assert tally(named) == (0, 0), "a row that shows the category is not blind"
    named("add", save_session("later.npz", [1, 5], seed=2))
    answer(named, rows)
    assert tally(named) == (40, 60)
    assert "'crow' has become 'gull' since the draw" in named("audit")
    named.decide(("heron", "name", "grey heron"))
    named("remove", "--session", 2, "--yes")
    assert tally(named) == (40, 60)


def test_junk_is_wrong_case_is_not_and_a_slip_can_be_corrected(named):
    herons = [row for row in draw(named) if truth(row) == "heron"]
    answer(named, [herons[0], herons[5]], name=lambda row: "Junk" if row is herons[0] else "NA")
    assert [row["id"] for row in named.rows("export") if row["status"] == "junk"] == [herons[0]["id"]]
    answer(named, herons[1:2], "confirm", lambda row: "")
    answer(named, herons[2:3], name=lambda row: "Heron")
    answer(named, herons[3:4], name=lambda row: "herron")
    assert tally(named) == (2, 4)
    assert "'herron' makes the name 'heron' wrong for 1 image" in named("audit")
    answer(named, herons[3:4])
    assert tally(named) == (3, 4)


def test_skipping_the_wrong_ones_does_not_flatter_the_interval(named):
    rows = draw(named)
    answer(named, [row for row in rows if truth(row) != "gull"])
    result = named.json("audit")
    assert (result["accuracy"], result["high"]) == (1, 1)
    assert result["skipped"] > 10
    assert result["low"] < 40 / 60
    named("audit", "--out", "rest.csv")
    assert read("rest.csv") == [row for row in rows if truth(row) == "gull"]


def test_another_draw_loses_neither_an_audit_nor_a_file_that_was_filled_in(named):
    answer(named, draw(named, 30))
    shutil.copy("filled.csv", "audit.csv")
    again = draw(named, 10)
    assert read("audit-1.csv") == read("filled.csv")
    assert not {row["id"] for row in again} & {row["id"] for row in read("filled.csv")}
    assert (tally(named), tally(named, "--number", 1)) == ((0, 0), (20, 30))


def test_a_file_that_is_no_review_file_is_not_replaced(named):
    Path("audit.csv").write_text("my notes")
    draw(named)
    assert Path("audit-1.csv").read_text() == "my notes"


def test_an_audit_comes_over_from_another_copy(named):
    shutil.copytree("features", "theirs")
    answer(named, draw(named, 30, "--store", "theirs"), "", truth, "--store", "theirs")
    for _ in range(2):
        named("review", "merge", "theirs")
        assert named.json("audit") == named.json("audit", "--store", "theirs")
    assert tally(named) == (20, 30)


def test_bad_requests_change_nothing(named):
    assert "no sample has been drawn" in named.refuses("audit")
    assert "--seed goes with --draw" in named.refuses("audit", "--seed", 1)
    assert "could not read" in named.refuses("audit", "--draw", 5, "--out", "audit.json")
    assert "among the files of the store" in named.refuses("audit", "--draw", 5, "--out", "features/audits/a.csv")
    rows = draw(named)
    assert "there is no audit 2" in named.refuses("audit", "--number", 2)
    Path("typo.csv").write_text("session,id,action,value\n1,nowhere,,heron\n")
    assert "has no image 'nowhere'" in named.refuses("review", "apply", "typo.csv")
    answer(named, rows)
    assert "nothing to audit" in named.refuses("audit", "--draw", 5)
    (path,) = Path("features/audits").iterdir()
    path.write_text(path.read_text().replace("crow", "gull"))
    assert "is damaged" in named.refuses("audit")
    assert [fault.path for fault in fac.verify().faults] == [str(path)]


def test_a_draw_follows_a_new_backbone_and_keeps_no_trace_of_an_erased_photo(cli, tiny):
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    cli("add", paint_classes("spring", ["red", "green"], seed=1))
    rows = draw(cli)
    answer(cli, rows[:2])
    (path,) = Path("features/audits").iterdir()
    hashes = [image.hash for image in read_draw(path).images]
    cli("remove", rows[0]["path"], rows[-1]["path"], "--yes")
    cli("reembed", "--no-adapt", *tiny, "--fit", "pad")
    assert "no longer in the store" in answer(cli, rows)
    result = cli.json("audit")
    assert (result["drawn"], result["checked"], result["skipped"]) == (len(rows) - 2, len(rows) - 2, 0)
    stored = b"".join(file.read_bytes() for file in Path("features").rglob("*.json"))
    assert [content.encode() in stored for content in hashes] == [False, *[True] * (len(rows) - 2), False]


def test_evaluate_tells_a_wrong_name_from_a_right_one(named):
    result = fac.evaluate()
    assert (result.last, result.rightly_named, result.wrongly_named) == (100, 50, 25)
    features, classes = blobs(range(4), each=5, seed=3)
    fac.import_features({"features": features, "labels": np.array(NAMES)[classes]}, "test")
    named.decide(("crow", "name", "Gull"))
    assert "By name, 75.0% of the images are right, 0.0% are wrong" in named("evaluate")


def test_every_image_has_the_same_chance_and_a_short_burst_gives_one_frame():
    random = np.random.default_rng(0)
    bursts = np.repeat(np.arange(22), [40, 5, 5, 5, 5, 5, 5, 5, 5, 4, 4, *[1] * 11])
    samples = [sample_systematically(bursts % 3, bursts, 10, random) for _ in range(2000)]
    assert np.bincount(np.concatenate(samples)) / 2000 == pytest.approx(10 / len(bursts), abs=0.03)
    assert max(np.bincount(bursts[sample], minlength=2)[1:].max() for sample in samples) == 1


def test_frames_that_agree_count_as_one_and_frames_that_do_not_count_in_full():
    bursts = np.arange(200) // 10
    assert effective_size(bursts < 15, bursts) == effective_size(bursts >= 0, bursts) == 20
    assert effective_size(np.random.default_rng(0).random(200) < 0.5, bursts) > 120
    low, high = confidence_interval(np.arange(200) < 100, np.arange(200))
    assert (low, high) == pytest.approx((0.4287, 0.5713), abs=1e-4)


def test_the_interval_holds_the_truth_where_whole_bursts_are_wrong():
    random = np.random.default_rng(0)
    bursts = np.repeat(np.arange(150), random.geometric(0.05, 150))
    is_right = (random.random(150) < 0.8)[bursts]
    samples = (sample_systematically(np.zeros(len(bursts), int), bursts, 200, random) for _ in range(300))
    low, high = np.array([confidence_interval(is_right[sample], bursts[sample]) for sample in samples]).T
    assert np.mean((low <= is_right.mean()) & (is_right.mean() <= high)) >= 0.95
