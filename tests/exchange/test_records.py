"""Times, sites and bursts, and the records and detection histories that follow from them."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest
from conftest import paint, save_session
from field import SURVEY, film, shoot
from reuse import built_once

import fac

CAMTRAPR = Path(__file__).parents[3] / "shared/data/formats/camtrapr"


@pytest.fixture
@built_once
def survey(cli, request):
    request.getfixturevalue("survey")


def brief(records):
    return [(one.site, one.name, one.start[5:16], one.end[5:16], one.images, one.basis) for one in records]


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_the_gap_counts_from_the_last_record_or_from_the_last_photo(survey):
    def of_red(*arguments, **options):
        return [one[2:5] for one in brief(fac.records(*arguments, **options).records) if one[2] < "04-02"]

    assert of_red() == [("04-01T06:00", "04-01T06:40", 2), ("04-01T07:20", "04-01T08:00", 2)]
    assert of_red(since="photo") == [("04-01T06:00", "04-01T08:00", 4)]
    assert len(of_red(40)) == len(of_red(0)) == 4
    assert "the gap cannot be" in survey.refuses("records", "--gap", -1)


def test_records_say_what_they_rest_on_and_follow_review(survey):
    result = fac.records(out="records.csv")
    assert Counter((one.name, one.basis == "checked") for one in result.records) == {
        ("green", True): 4,
        ("red", True): 2,
        ("red", False): 4,
        ("new-2", False): 8,
    }
    doubtful = [one for one in result.records if one.basis == "doubtful"]
    assert (result.unreviewed, result.doubtful) == (12 - len(doubtful), len(doubtful))
    assert {one.name for one in doubtful} == {row.name for row in fac.export().rows if row.status == "doubtful"}
    assert read("records.csv")[:2] == [
        ["site", "name", "start", "end", "images", "basis"],
        ["ford", "green", "2025-04-02T06:00:00", "2025-04-02T06:00:00", "1", "checked"],
    ]
    survey.decide(("new-2", "name", "heron"), ("", "junk", "", 1, "weir/00.jpg"), ("", "confirm", "", 1, "weir/01.jpg"))
    survey.decide(("green", "name", "Blank"))
    herons = fac.records(exclude=["red"]).records
    assert Counter((one.name, one.basis) for one in herons) == {("heron", "checked"): 1, ("heron", "unreviewed"): 6}
    assert "Nobody has checked a frame of 10" in survey("records")
    assert "did you mean 'heron'" in survey.refuses("records", "--exclude", "herron")


def test_a_detection_history_tells_absence_from_a_camera_that_was_not_there(survey):
    notes = fac.records(history="history.csv", occasion=4).notes
    assert read("history.csv") == [
        ["name", "site", "2025-04-01", "2025-04-05", "2025-04-09", "2025-04-13"],
        ["green", "ford", "1", "NA", "NA", "NA"],
        ["green", "weir", "0", "NA", "0", "0"],
        ["new-2", "ford", "0", "NA", "NA", "NA"],
        ["new-2", "weir", "0", "NA", "1", "1"],
        ["red", "ford", "0", "NA", "NA", "NA"],
        ["red", "weir", "1", "NA", "0", "1"],
    ]
    assert "2 sites had no dates" in notes[0]
    Path("survey.toml").write_text(SURVEY)
    survey("records", "--history", "history.csv", "--survey", "survey.toml")
    assert read("history.csv")[-1] == ["red", "weir", "1", "1", "1", "0"]
    Path("survey.toml").write_text(SURVEY.replace("end = 2025-04-28", "end = 2025-04-10"))
    assert "10 images taken outside" in survey("records", "--survey", "survey.toml")
    Path("survey.toml").write_text(SURVEY.replace("latitude = 51.1", "latitude = 151.1"))
    assert "deployments[0].latitude" in survey.refuses("records", "--survey", "survey.toml")


def test_a_jump_of_the_clock_is_no_time_at_work(survey):
    shoot("later/weir/odd.jpg", "red", -2 * 365 * 1440)
    fac.extract("later", 1, layout="site")
    fac.discover()
    fac.records(history="history.csv", occasion=200)
    assert read("history.csv")[-1] == ["red", "weir", "1", "NA", "NA", "1"]


def test_frames_seconds_apart_at_one_site_are_a_burst(survey):
    for name, seconds in [("weir/a", 0), ("weir/b", 2), ("weir/c", 9), ("weir/d", 30), ("ford/e", 1)]:
        shoot(f"card/{name}.jpg", "red", seconds / 60, offset="+02:00")
    survey("extract", "card", "--session", 2, "--layout", "site")
    survey("extract", "card", "--session", 3, "--replace")
    survey("discover")
    rows = survey.rows("export", "--session", 2)
    assert [row["group"] for row in rows] == ["", "weir/a.jpg", "weir/a.jpg", "weir/a.jpg", ""]
    assert (rows[2]["site"], rows[2]["time"]) == ("weir", "2025-04-01T06:00:02+02:00")
    assert "group" not in survey.rows("export", "--session", 3)[0]
    assert "Nothing has changed" in survey("extract", "card", "--session", 2, "--layout", "site")


def test_a_manifests_time_goes_before_the_files_unless_it_is_ambiguous(survey):
    listed = "path,site,Time\nlater/weir/00.jpg,x,2024/02/03 7:05\nlater/weir/01.jpg,x,{}\nlater/weir/02.jpg,x,"
    Path("list.csv").write_text(listed.format("03/02/2024 07:05"))
    assert "line 3 has the time '03/02/2024 07:05', which may" in survey.refuses("extract", "list.csv", "--session", 2)
    Path("list.csv").write_text(listed.format("dusk"))
    assert "'dusk' were not used" in survey("extract", "list.csv", "--session", 2, "--replace")
    survey("discover")
    starts = [one.start for one in fac.records().records if one.site == "x"]
    assert starts == ["2024-02-03T07:05:00", "2025-04-10T18:00:00", "2025-04-11T06:00:00"]
    assert [row["Time"] for row in survey.rows("export")] == ["2024/02/03 7:05", "dusk", starts[2]]


@pytest.mark.parametrize(
    ("minutes", "words"),
    [
        ([-129_955, 0], "starts at 2025-01-01 00:05"),
        ([0, 40_000_000], "reaches 2101"),
        ([-900_000, 0], "jumps from 2023-07-16"),
        ([5] * 20, "stands at"),
    ],
)
def test_a_clock_that_was_never_set_is_warned_of(cli, tiny, minutes, words):
    for number, minute in enumerate(minutes):
        shoot(f"card/weir/{number}.jpg", "red", minute, seed=number)
    shoot("card/ford/0.jpg", "red", 0)
    notes = cli.json("extract", "card", "--session", 1, "--layout", "site", "--no-adapt", *tiny)["notes"]
    assert f"1 site: weir (it {words}" in notes[0]


def test_sites_that_may_be_one_are_pointed_out(survey):
    Path("list.csv").write_text("path,site\nlater/weir/00.jpg,Weir\nlater/weir/01.jpg,weir.\nlater/weir/02.jpg,weir 2")
    (note,) = fac.extract("list.csv", 2, replace=True).notes
    assert "'Weir' and 'weir.'" in note


def test_the_levels_of_a_layout(survey):
    paint("deep/north/weir/DCIM/7/red/0.png", "red")
    paint("deep/north/1.png", "red", 1)
    rows = survey.rows("predict", "deep", "--layout", "site/site/*/group/label")
    assert [(row["site"], row["group"], row["label"]) for row in rows] == [
        ("north", "", ""),
        ("north/weir", "north/weir/DCIM/7", "red"),
    ]
    assert "did you mean 'site'" in survey.refuses("extract", "deep", "--session", 2, "--layout", "sites/label")


def test_a_clip_is_a_burst_of_its_frames(survey):
    film("clips/weir/a.mp4", ["red", "red", "green", "green"], "2025-05-01T21:30:00Z")
    film("clips/weir/b.AVI", ["green"])
    Path("clips/weir/broken.mp4").write_text("#EXTM3U\n#EXTINF:1,\na.mp4\n#EXT-X-ENDLIST\n")
    rows = survey.rows("predict", "clips/weir/a.mp4")
    assert [(row["id"], row["name"]) for row in rows] == [
        ("a.mp4#0", "red"),
        ("a.mp4#10", "red"),
        ("a.mp4#20", "green"),
        ("a.mp4#30", "green"),
    ]
    assert {(row["group"], row["time"]) for row in rows} == {("a.mp4", "2025-05-01T21:30:00")}
    assert [row.name for row in fac.predict("out.csv").rows] == ["red", "red", "green", "green"]
    (change,) = fac.extract("clips", 2, layout="site").sessions
    assert (change.images, [Path(entry.path).name for entry in change.skipped]) == (8, ["broken.mp4"])
    fac.discover()
    result = fac.records()
    assert {one.images for one in result.records if one.start.startswith("2025-05")} == {1}
    assert ["4 images without a time" in note for note in result.notes] == [True]


def test_a_photo_that_is_in_two_sessions_counts_once(survey):
    before = fac.records().records
    shutil.copytree("later", "again")
    fac.extract("again", 2, layout="site", replace=True)
    fac.discover()
    assert [one[:5] for one in brief(fac.records().records)] == [one[:5] for one in brief(before)]


def test_an_old_exports_suggestion_does_not_pass_for_a_new_one(survey):
    Path("old.csv").write_text("path,name,name_status\nlater/weir/11.jpg,heron,suggested\n")
    (row,) = survey.rows("predict", "old.csv", "--folders", "sorted")
    assert (row["manifest_name"], row["manifest_name_status"], "name_status" in row) == ("heron", "suggested", False)
    assert [folder.name for folder in Path("sorted").iterdir()] == ["red"]


def test_records_need_times(imported):
    imported("discover")
    assert "no image has a time" in imported.refuses("records")


def test_sessions_with_true_classes_are_scored_without_a_test_set(cli):
    cli("import", save_session("s0.npz", range(4), "labels"), "--session", 0)
    cli("import", save_session("s1.npz", range(2, 7), seed=1), "--session", 1)
    cli("discover")
    cli.decide(*(("", "move", "class0", 1, f"s1/{row}") for row in range(5)))
    result = fac.evaluate()
    assert (result.test_images, result.last, result.forgetting, result.found) == (100, 95, None, [3])
    assert "own unlabelled images" in cli("evaluate")


@pytest.mark.skipif(not CAMTRAPR.exists(), reason="camtrapR's sample is not beside the checkout")
def test_the_records_of_camtraprs_sample_are_its_own(cli, tiny):
    cli("extract", CAMTRAPR / "photos", "--session", 0, "--layout", "site/label", "--no-adapt", *tiny)
    cli("discover")
    ours = [[one.site, one.name, *one.start.split("T")] for one in fac.records(exclude=["UNID"]).records]
    ours.remove(["StationA", "PBE", "2025-11-12", "10:03:13+08:00"])  # the clip, which its table lacks
    assert ours == read(CAMTRAPR / "records.csv")[1:]
