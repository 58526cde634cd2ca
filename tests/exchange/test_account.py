"""Nothing that is passed on names the user's account, and a table still leads to its photos."""

import cProfile
import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, paint_classes, review_file
from field import SURVEY, detection, shoot, write_detections
from reuse import built_once

import fac
from fac.exchange.table import Row, Table


def log_in(monkeypatch, name, home):
    for variable in ("USER", "LOGNAME", "USERNAME"):
        monkeypatch.setenv(variable, name)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
@built_once
def scattered(cli, tiny):
    """A manifest and a detector's file list photos by their full paths, and a third batch is all of `media`."""
    lines = ["path,label,site,original"]
    for place, (colour, folder) in enumerate({"red": "home/annlee/old", "green": "mnt/c/Users/AnnLee"}.items()):
        for number in range(3):
            shoot(photo := Path(folder, f"{number}.jpg").resolve(), colour, 100 * place + number / 60)
            lines.append(f"{photo},{colour},weir,{photo.with_suffix('.raw')}")
    images = []
    for number in range(3):
        shoot(photo := Path(f"scratch/annlee_phd/{number}.jpg").resolve(), "red", 300 + number / 60)
        images.append({"file": str(photo), "detections": [detection([0, 0, 1, 1])]})
        shoot(f"run/media/annlee/card/{number}.jpg", "green", 400 + number / 60)
    Path("lists").mkdir()
    Path("lists/known.csv").write_text("\n".join(lines))
    Path("survey.toml").write_text(SURVEY.replace('"ford"', '"card"'))
    cli("extract", "lists/known.csv", "--session", 0, "--no-adapt", *tiny)
    cli("extract", write_detections("lists/found.json", images), "--session", 1)
    cli("extract", "run/media", "--session", 2, "--layout", "*/site")
    cli("discover")


@pytest.fixture
def annlee(scattered, monkeypatch):
    log_in(monkeypatch, "annlee", Path("home/annlee").resolve())
    return scattered


def test_no_output_names_the_account_wherever_the_photos_are(annlee):
    annlee("export", "--all", "--out", "out/all.csv", "--features", "out/f.npy", "--model", "out/model.fac")
    annlee("export", "--all", "--out", "out/all.json")
    annlee("export", "--session", 1, "--format", "megadetector", "--out", "out/found.json")
    annlee("predict", "lists/known.csv", "--out", "out/predicted.tsv")
    annlee("similar", "home/annlee/old/0.jpg", "--out", "out/similar.csv")
    annlee("audit", "--draw", 6, "--out", "out/audit.csv")
    annlee("report", "--out", "out/report.html")
    for session in (0, 2):
        fac.export(session, format="camtrap-dp", out=f"out/package-{session}", survey="survey.toml")
    files = [path for path in Path("out").rglob("*") if not path.is_dir()]
    assert [file for file in files if file.is_symlink() or b"annlee" in file.read_bytes().lower()] == []
    assert sum(file.suffix == ".jpg" for file in files) == 9

    here, rows = Path.cwd().as_posix(), read("out/all.csv")
    assert [(row["id"], row["path"]) for row in rows[::3]] == [
        (f"{here}/home/$USER/old/0.jpg", "~/old/0.jpg"),
        (f"{here}/mnt/c/Users/$USER/0.jpg", f"{here}/mnt/c/Users/$USER/0.jpg"),
        (f"{here}/scratch/$USER_phd/0.jpg#0,0,1,1", f"{here}/scratch/$USER_phd/0.jpg"),
        ("$USER/card/0.jpg", f"{here}/run/media/$USER/card/0.jpg"),
    ]
    assert [row["group"] for row in rows[:3] + rows[9:]] == [rows[0]["id"]] * 3 + [rows[9]["id"]] * 3
    assert json.loads(Path("out/found.json").read_text())["images"][0]["file"] == rows[6]["file"]


def test_the_ids_of_imported_features_do_not_name_it(cli, monkeypatch):
    log_in(monkeypatch, "annlee", "nowhere")
    features, classes = blobs(range(2), each=2)
    ids = ["/home/annlee/1.jpg", "C:\\Users\\AnnLee\\2.jpg", "/data/joannlee/annlee.jpg", "annlee/4.jpg"]
    np.savez("rows.npz", features=features, labels=classes, ids=ids)
    cli("add", "rows.npz")
    assert [row["id"] for row in cli.rows("export")] == ["/home/$USER/1.jpg", "C:\\Users\\$USER\\2.jpg", *ids[2:]]
    assert [row.id for row in fac.export().rows] == ids


def test_a_class_that_has_the_accounts_name_keeps_it(cli, tiny, monkeypatch):
    log_in(monkeypatch, "red", Path.cwd())
    cli("add", paint_classes("known", ["red", "green"], each=2), "--no-adapt", *tiny)
    cli.decide(("red", "name", "red / grey / black"))
    row = cli.rows("export")[-1]
    assert (row["id"], row["path"], row["name"]) == ("red/1.png", "known/red/1.png", "red / grey / black")


@pytest.mark.parametrize(
    ("account", "photo", "image_id", "spelt", "spelt_id"),
    [
        ("data", "/mnt/data/may/1.jpg", "data/may/1.jpg", None, None),
        ("data", "/mnt/raw_data/1.jpg", None, None, None),
        ("data", "/media/data/card/1.jpg", "card/1.jpg", "/media/$USER/card/1.jpg", None),
        ("data", "/accounts/data/raw_data/1.jpg", "1.jpg", "~/raw_data/1.jpg", None),
        ("fox", "/mnt/known/fox/1.jpg", "fox/1.jpg", None, None),
        ("fox", "/mnt/known/fox/1.jpg", None, None, None),
        ("fox", "/accounts/fox/known/fox/1.jpg", None, "~/known/fox/1.jpg", "/accounts/$USER/known/fox/1.jpg"),
        ("fox", "/accounts/fox/1.jpg", "fox/1.jpg", "~/1.jpg", "$USER/1.jpg"),
        ("fox", "/media/fox/1.jpg", "fox/1.jpg", "/media/$USER/1.jpg", "$USER/1.jpg"),
        ("fox", "/mnt/fox/hare/1.jpg", "hare/1.jpg", "/mnt/$USER/hare/1.jpg", None),
        ("fox", "/mnt/fox/hare/1.jpg", "fox/hare/1.jpg", "/mnt/$USER/hare/1.jpg", "$USER/hare/1.jpg"),
        ("fox", "/mnt/fox/fox/1.jpg", "fox/fox/1.jpg", "/mnt/$USER/fox/1.jpg", "$USER/fox/1.jpg"),
        ("ann", "/mnt/known/ann/1.jpg", "ann/1.jpg", "/mnt/known/$USER/1.jpg", "$USER/1.jpg"),
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="these full paths have no drive")
def test_a_generic_name_or_a_class_is_hidden_only_where_it_stands_for_the_account(
    cli, monkeypatch, account, photo, image_id, spelt, spelt_id
):
    """None stands for the full path as an id, and for a cell that stays as it is."""
    log_in(monkeypatch, account, f"/accounts/{account}")
    Table("run", [Row(image_id or photo, 0, "fox", 1, "labelled", photo, {})], []).write_csv("out.csv")
    (row,) = read("out.csv")
    assert (row["path"], row["id"]) == (spelt or photo, spelt_id or image_id or photo)


def test_a_detectors_file_keeps_a_class_folder_that_has_the_accounts_name(cli, tiny, monkeypatch):
    log_in(monkeypatch, "red", "nowhere")
    photos = sorted(Path(paint_classes("known", ["red", "green"], each=2)).resolve().rglob("*.png"))
    cli("add", "known", "--no-adapt", *tiny)
    images = [{"file": str(photo), "detections": [detection([0, 0, 1, 1])]} for photo in photos]
    cli("add", write_detections("found.json", images))
    fac.export(0, format="megadetector", out="out/found.json")
    assert [Path(image["file"]) for image in json.loads(Path("out/found.json").read_text())["images"]] == photos


@pytest.mark.parametrize(
    ("table", "photo", "spelt"),
    [
        ("home/ann/p", "home/ann/p/may/1.jpg", "may/1.jpg"),
        ("home/ann/p", "home/ann/p/=1.jpg", "./=1.jpg"),
        ("home/ann/p", "home/ann/may/1.jpg", "../may/1.jpg"),
        ("home/ann/p", "home/ann/backup/Users/ann/1.jpg", "../backup/Users/$USER/1.jpg"),
        ("home", "home/ann/may/1.jpg", "~/may/1.jpg"),
        ("scratch/ann/p", "scratch/ann/may/1.jpg", "../may/1.jpg"),
        ("home/ann/p", "media/ann/card/1.jpg", "{top}/media/$USER/card/1.jpg"),
        ("home/ann/p", "media/anna/ann.jpg", "{top}/media/anna/ann.jpg"),
    ],
)
def test_a_path_starts_at_the_table_where_it_can_and_is_never_a_formula(
    tmp_path_factory, monkeypatch, table, photo, spelt
):
    top = tmp_path_factory.mktemp("disk")
    log_in(monkeypatch, "ann", top / "home/ann")
    rows = [Row("id", 0, "fox", 1, "labelled", path, {"file": path}) for path in (str(top / photo), "")]
    Table("run", rows, []).write_csv(top / table / "out.csv")
    cells = [(row["path"].replace("\\", "/"), row["file"].replace("\\", "/")) for row in read(top / table / "out.csv")]
    assert cells == [(spelt.format(top=top.as_posix()),) * 2, ("", "")]


def test_a_table_takes_little_more_work_inside_the_home_folder(cli, monkeypatch):
    """Calls are counted, since a time would depend on what else the machine is doing."""

    def count_calls(top):
        ids = [f"site-{number % 5}/{number}.jpg" for number in range(5000)]
        rows = [Row(each, 0, "fox", 1, "labelled", str(top / each), {"site": "weir", "session": "1"}) for each in ids]
        with cProfile.Profile() as profile:
            Table("run", rows, []).write_csv(top / "out.csv")
        return sum(entry.callcount for entry in profile.getstats())

    log_in(monkeypatch, "annlee", home := Path("annlee").resolve())
    assert count_calls(home) < 1.14 * count_calls(home.with_name("shared"))


def test_a_table_comes_back_as_a_manifest(annlee):
    photos = [row.path for row in fac.export("all", out="out/all.csv").rows]
    assert [row.path for row in fac.predict("out/all.csv").rows] == photos
    fac.export(1, format="megadetector", out="out/found.json")
    assert [row.path for row in fac.predict("out/found.json").rows] == photos[6:9]


@pytest.mark.parametrize("reader", ["annlee", "bo"])
def test_a_table_comes_back_as_a_review_file_in_any_account(annlee, monkeypatch, reader):
    rows = annlee.rows("export", "--all")[::3]
    log_in(monkeypatch, reader, Path("home", reader).resolve())
    annlee.decide(*(("", "junk", "", row["session"], row["id"]) for row in rows))
    assert [row.status == "junk" for row in fac.export("all").rows] == [True, False, False] * 4
    assert "has no image" in annlee.refuses("review", "apply", review_file(("", "junk", "", 2, "$USER/other/1.jpg")))
