"""Camtrap DPs that are read, reviewed and written back."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from conftest import paint
from field import CAMTRAP_DP, SURVEY, assert_valid_package, write_package

import fac
from fac.core.types import Item
from fac.exchange.formats.camtrap_dp import write_camtrap_dp
from fac.exchange.privacy.gate import Gate
from fac.exchange.privacy.people import is_listed_as_person
from fac.exchange.table import Result
from fac.pages.species import species_panel
from fac.review.session import ReviewSession
from fac.sources.formats.camtrap_sites import name_sites
from fac.sources.manifest import list_manifest_items

needs_standard = pytest.mark.skipif(not CAMTRAP_DP.exists(), reason="the standard's files are not beside the checkout")
ONE = [{"deploymentID": "d"}]
FOX, BADGER = {"scientificName": "Vulpes vulpes"}, {"scientificName": "Meles meles"}
BOX = {"bboxX": "0.1", "bboxY": "0.10", "bboxWidth": "0.5", "bboxHeight": "0.5"}
MODEL = {"classificationMethod": "machine", "classifiedBy": "a model", "classificationProbability": "0.7"}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def at(day, second=0):
    return f"2025-04-{day:02}T10:00:{second:02}+02:00"


def medium(name, day, second=0, **cells):
    return {"mediaID": name, "timestamp": at(day, second)} | cells


def event(day, **cells):
    return {"eventID": f"e{day}", "eventStart": f"2025-04-{day:02}T08:00:00Z", "eventEnd": at(day, 30)} | cells


def read(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def listed(package, root=None):
    return list_manifest_items(Path(package), root and Path(root), None)[0]


def written(items, verdicts=(), survey=None, out="out", stored=()):
    """``verdicts`` have a name and a status by medium or id. Other images keep their label, or are guessed at."""
    results = []
    for item in items:
        usual = (
            (item.excluded_as, "apart")
            if item.excluded_as
            else (item.label, "labelled")
            if item.label
            else ("deer", "confident")
        )
        name, status = dict(verdicts).get(item.columns.get("mediaID", item.id), usual)
        results.append(Result(item, name, 0, 0.9, status))
    return write_camtrap_dp(Path(out), results, survey, Gate(), stored, copy=True).notes


def test_a_site_is_a_location_and_not_its_name():
    def place(key, location, name, latitude):
        cells = {"deploymentID": key, "locationID": location, "locationName": name, "latitude": latitude}
        return {column: cell for column, cell in cells.items() if cell} | {"longitude": "5"}

    forests = [place("a", "L1", "Forest", "50"), place("b", "L2", "Forest", "50"), place("c", "L1", "Wood", "50.1")]
    assert name_sites([forests]) == [["Forest (L1)", "Forest (L2)", "Forest (L1)"]]
    weirs = [place("a", "", "Weir", "50"), place("b", "", "Weir", "50.0001"), place("c", "", "Weir", "51")]
    assert name_sites([weirs]) == [["Weir (a)", "Weir (a)", "Weir (c)"]]
    years = [[place("a", "1", "Weir", "50")], [place("a", "1", "", "50"), place("b", "", "Weir", "50")]]
    assert name_sites([*years, [place("a", "1", "Heath", "52")]]) == [["Weir"], ["Weir", "Weir"], ["Heath"]]


def test_what_people_said_is_a_label_or_is_listed_beside_it():
    said = {
        "two": [FOX, BADGER],
        "walker": [{"observationType": "human"}, {"scientificName": "Canis familiaris"}],
        "boxed": [FOX | BOX, BADGER],
        "placeholder": [FOX, {"observationType": "unclassified", "classificationMethod": ""}],
        "event": [BADGER | {"classificationMethod": "Machine"}],
    }
    media = [medium(name, day) for day, name in enumerate(said, 1)]
    observations = [row | {"mediaID": name} for name, rows in said.items() for row in rows] + [event(5) | FOX]
    items = listed(write_package("in", ONE, media, observations))
    assert [(item.label, item.excluded_as, item.columns.get("identified")) for item in items] == [
        ("", "", "Meles meles | Vulpes vulpes"),
        ("", "person", "Canis familiaris"),
        ("Vulpes vulpes", "", "Meles meles"),
        ("Vulpes vulpes", "", None),
        ("Vulpes vulpes", "", None),
    ]
    written(items)
    assert [row["observationID"] for row in read("out/observations.csv")] == [f"o{n}" for n in range(10)]


def test_review_corrects_an_observation_and_keeps_what_it_said():
    details = {"count": "2", "sex": "female", "classifiedBy": "Ann", "observationComments": "limps"}
    observations = [
        FOX | details | {"mediaID": "moved"},
        FOX | {"mediaID": "junk", "observationTags": "night"},
        BADGER | BOX | MODEL | {"mediaID": "judged"},
        BADGER | MODEL | {"mediaID": "guessed"},
        {"mediaID": "vacant", "observationType": "unclassified", "classificationMethod": "", "eventID": "kept"},
        event(10) | FOX,
        event(11) | FOX,
    ]
    media = [medium(row["mediaID"], day) for day, row in enumerate(observations[:5], 1)]
    media += [medium(f"{day}{letter}", day, second) for day in (10, 11) for second, letter in enumerate("ab")]
    taxon = {"scientificName": "Lutra lutra", "vernacularNames": {"eng": "otter"}}
    verdicts = dict.fromkeys(["moved", "judged", "10a", "10b", "11b"], ("otter", "reviewed"))
    items = listed(write_package("in", ONE, media, observations, taxonomic=[taxon]))
    written(items, verdicts | {"junk": ("Vulpes vulpes", "junk")})
    rows = read("out/observations.csv")
    assert [(row["observationID"], row["scientificName"], row["classificationMethod"]) for row in rows] == [
        ("o0", "Lutra lutra", "human"),
        ("o1", "Vulpes vulpes", "human"),
        ("o2", "Lutra lutra", "human"),
        ("o3", "Meles meles", "machine"),
        ("o4", "deer", "machine"),
        ("o5", "Lutra lutra", "human"),
        ("o6", "Vulpes vulpes", "human"),
        ("guessed-1", "deer", "machine"),
        ("11b-1", "Lutra lutra", "human"),
    ]
    assert (rows[0]["count"], rows[0]["sex"], rows[0].get("classifiedBy")) == ("2", "female", None)
    assert rows[0]["observationComments"] == "limps | Earlier classified as Vulpes vulpes by Ann"
    assert (rows[1]["observationTags"], rows[2]["bboxY"], rows[4]["eventID"]) == ("night | junk", "0.10", "kept")

    written(listed("out/datapackage.json"), out="again")
    assert read("again/observations.csv") == rows


def test_a_spreadsheets_spelling_and_further_columns_and_tables_go_out_as_the_standard_allows():
    cells = {
        "Latitude": "51,25",
        "cameraDelay": "5.0",
        "baitUse": "YES",
        "deploymentEnd": "2025-04-28",
        "soil": "=clay",
        "featureType": "Burrow",
        "cameraHeading": "north",
    }
    resources = [{"name": "traps", "path": "more/traps.csv"}, {"name": "secret", "path": "../secret.csv"}]
    package = write_package(
        "in", ONE, [medium("m", 1, timestamp="13/04/2025 10:00")], [FOX | {"mediaID": "m"}], resources=resources
    )
    Path("in/deployments.csv").write_text(
        f"deploymentID;longitude;deploymentStart;{';'.join(cells)}\nd;4;2025-04-01;{';'.join(cells.values())}"
    )
    Path("in/more").mkdir()
    for path in ("in/more/traps.csv", "secret.csv"):
        Path(path).write_text("trap\n1\n")
    with pytest.raises(fac.FacError, match="needs utc_offset"):
        written(listed(package))
    Path("survey.toml").write_text('utc_offset = "+02:00"')
    notes = written(listed(package), survey="survey.toml")
    (row,) = read("out/deployments.csv")
    assert [row[name] for name in ("latitude", "cameraDelay", "baitUse", "featureType")] == [
        "51.25",
        "5",
        "true",
        "burrow",
    ]
    assert (row["deploymentEnd"], read("out/media.csv")[0]["timestamp"]) == ("2025-04-28T23:59:59+02:00", at(13))
    assert read("out/deployments-extra.csv") == [
        {"deploymentID": "d", "soil": "'=clay", "cameraHeading as given": "north"}
    ]
    assert read("out/more/traps.csv") == [{"trap": "1"}]
    assert any("'secret'" in note for note in notes)
    if CAMTRAP_DP.exists():
        assert_valid_package("out")


@pytest.mark.parametrize(
    ("deployments", "cells", "words"),
    [
        (ONE, {"timestamp": "02/04/2025 10:00"}, "media.csv, line 2 has the timestamp '02/04/2025 10:00', which may"),
        (ONE, {"deploymentID": "e"}, "deployment 'e', but no such one"),
        ([*ONE, ONE[0] | {"latitude": "2"}], {}, "two deployments with the deploymentID 'd'"),
        ([ONE[0] | {"latitude": "51°N"}], {}, "line 2 has the latitude '51°N'"),
        (ONE, {"filePath": "https://example.org/m"}, "only links to its media"),
    ],
)
def test_a_faulty_package_is_refused_with_the_cause(deployments, cells, words):
    with pytest.raises(fac.FacError, match=words):
        listed(write_package("in", deployments, [medium("m", 1) | cells], []))


def test_packages_are_joined_by_what_their_rows_are_and_not_by_ids_alone():
    first = write_package("first", ONE, [medium("m", 1)], [FOX | {"mediaID": "m"}], keywords=["a"])
    grown = write_package("grown", ONE, [medium("m", 1), medium("n", 2)], [FOX | {"mediaID": "m", "count": "3"}])
    elsewhere = [{"deploymentID": "d", "latitude": "10"}]
    other = write_package("other", elsewhere, [medium("m", 1)], [BADGER | {"mediaID": "m"}], keywords=["b"])
    written([*listed(first), *listed(grown)[1:], *listed(other)])
    assert [(row["deploymentID"], row["latitude"]) for row in read("out/deployments.csv")] == [
        ("d", "51.1"),
        ("d~2", "10"),
    ]
    assert [row["filePath"] for row in read("out/media.csv")] == ["media/m.png", "media/n.png", "media/m (2).png"]
    assert [(row["mediaID"], row["deploymentID"], row.get("count")) for row in read("out/observations.csv")] == [
        ("m", "d", "3"),
        ("m~2", "d~2", None),
        ("n", "d", None),
    ]
    assert json.loads(Path("out/datapackage.json").read_text())["keywords"] == ["a", "b"]
    items = listed(first)
    first.unlink()
    with pytest.raises(fac.FacError, match="is gone, and what it says would be lost"):
        written(items, out="again")


def test_a_package_that_was_edited_since_it_was_read_is_not_overruled():
    items = listed(write_package("in", ONE, [medium("m", 1)], [FOX | {"mediaID": "m"}]))
    write_package("in", ONE, [medium("m", 1)], [BADGER | {"mediaID": "m"}])
    written(items)
    assert [row["scientificName"] for row in read("out/observations.csv")] == ["Meles meles"]
    write_package("in", ONE, [medium("m", 1, filePath="media/other.png")], [])
    with pytest.raises(fac.FacError, match="another file under the mediaID"):
        written(items, out="again")


def test_photos_go_to_their_own_camera_and_one_that_saw_nothing_is_kept():
    cameras = [("left", "weir"), ("right", "weir"), ("quiet", "ford"), ("busy", "mill")]
    dates = "latitude = 51, longitude = 4, start = 2025-04-01, end = 2025-04-28"
    deployments = ", ".join(f'{{ id = "{key}", site = "{site}", {dates} }}' for key, site in cameras)
    Path("survey.toml").write_text(f"{SURVEY.partition('deployments')[0]}deployments = [{deployments}]")

    def photo(name, site="Weir", content="", **columns):
        return Item(name, name, hash=content or name, taken="2025-04-02T10:00:00", columns={"site": site, **columns})

    items = [photo("right/1.jpg"), photo("a/2.jpg", deployment="left"), photo("right/copy.jpg", content="right/1.jpg")]
    notes = written(items, survey="survey.toml", stored=[*items, photo("3.jpg", "mill")])
    assert [row["deploymentID"] for row in read("out/media.csv")] == ["right", "left"]
    assert [row["deploymentID"] for row in read("out/deployments.csv")] == ["left", "right", "quiet"]
    assert "left out: 1 deployment of the survey" in notes[0]
    with pytest.raises(fac.FacError, match=r"b/4\.jpg may be of the deployment left or right"):
        written([photo("b/4.jpg")], survey="survey.toml", out="again")


def test_remote_media_are_found_among_downloads_but_never_by_a_shared_name():
    names = {"a": "1.jpg", "b": "1.jpg", "c": "2.jpg", "e": "3.jpg"}
    media = [medium(key, 1, filePath=f"https://example.org/{key}/file", fileName=name) for key, name in names.items()]
    package = write_package("in", ONE, media, [])
    for name in ("1.jpg", "b.jpg", "card/2.jpg"):
        paint(f"downloads/{name}", "red")
    assert [(item.columns["mediaID"], item.id) for item in listed(package, "downloads")] == [
        ("b", "b.jpg"),
        ("c", "card/2.jpg"),
    ]


def test_a_zipped_package_gives_records_of_all_that_people_saw_and_is_written_back(cli, tiny):
    cameras = [{"deploymentID": key, "locationID": "weir"} for key in "de"] + [{"deploymentID": "quiet"}]
    media = [medium(f"m{day}", day, deploymentID="de"[day % 2]) for day in range(1, 6)]
    for day, row in enumerate(media, 1):
        paint(f"in/media/{row['mediaID']}.png", "red" if day % 2 else "green", day)
    remote = {"filePath": "https://example.org/photo.jpg"}
    media += [medium("named", 9, **remote), medium("unseen", 16, **remote)]
    names = {"m1": [FOX], "m2": [BADGER], "m3": [FOX], "m4": [BADGER], "m5": [FOX, {"scientificName": "Lutra"}]}
    observations = [row | {"mediaID": key} for key, rows in (names | {"named": [FOX]}).items() for row in rows]
    write_package("in", cameras, media, [*observations, event(23) | BADGER])
    with zipfile.ZipFile(shutil.make_archive("survey", "zip", "in"), "a") as archive:
        archive.writestr("eml.xml", "<eml/>")
    cli("add", "survey.zip", "--no-adapt", *tiny)
    cli.decide(("Vulpes vulpes", "name", "fox"))
    fac.remove(next(Path().glob("survey-*/media/m3.png")))

    found = fac.records(history="history.csv").records
    assert [(one.name, one.start[8:10], one.images) for one in found] == [
        ("Lutra", "05", 1),
        ("Meles meles", "02", 1),
        ("Meles meles", "04", 1),
        ("Meles meles", "23", 0),
        *(("fox", day, 1) for day in ("01", "05", "09")),
    ]
    on_the_page = species_panel(ReviewSession("features", None))
    counts = dict(zip(on_the_page["names"], on_the_page["sites"]["counts"], strict=True))
    assert counts == {"Lutra": [1], "Meles meles": [3], "fox": [3]}
    assert Path("history.csv").read_text().splitlines()[-2:] == ["fox,quiet,0,0,0,0", "fox,weir,1,1,NA,0"]
    fac.export("all", format="camtrap-dp", out="out")
    assert [row["deploymentID"] for row in read("out/media.csv")] == list("ededed" + "d")
    assert sorted(path.stem for path in Path("out/media").iterdir()) == ["m1", "m2", "m4", "m5"]


@needs_standard
def test_the_standards_example_comes_back_whole_and_valid():
    example = CAMTRAP_DP / "example"
    items = listed(example / "datapackage.json")
    written(items, {items[0].columns["mediaID"]: ("Ardea cinerea", "reviewed")})
    assert_valid_package("out")
    for name in ("deployments", "media"):
        assert read(f"out/{name}.csv") == read(example / f"{name}.csv")
    rows = read("out/observations.csv")
    assert [row["observationID"] for row in read(example / "observations.csv") if row not in rows] == ["7ab33b3a_1"]
    before, after = (json.loads(Path(folder, "datapackage.json").read_text()) for folder in (example, "out"))
    assert {name for name in before if before[name] != after[name]} == {"created", "sources", "taxonomic"}
    assert after["taxonomic"] == [*before["taxonomic"], {"scientificName": "deer"}]


def test_a_package_that_is_written_back_loses_only_paths_and_gps_tags():
    exif = {"SourceFile": "/home/ann/a.jpg", "Directory": "/home/ann", "EXIF": {"ISO": 640, "GPSLatitude": 51.4}}
    media = [
        medium("located", 1, exifData=json.dumps(exif), fileName="C:\\Users\\ann\\a.jpg"),
        medium("plain", 2, exifData='{"ISO": 640}'),
        medium("local", 3, filePath="file:///home/ann/c.jpg"),
    ]
    written(listed(write_package("in", ONE, media, [FOX | {"mediaID": "plain"}])))
    located, plain, local = read("out/media.csv")
    assert json.loads(located["exifData"]) == {"SourceFile": "a.jpg", "EXIF": {"ISO": 640}}
    assert (located["fileName"], plain["exifData"], local["filePath"]) == ("a.jpg", '{"ISO": 640}', "media/c.jpg")


def test_every_medium_of_an_event_of_people_may_show_them():
    media = [medium("dog", 1), medium("fox", 2), medium("guessed", 3)]
    observations = [
        event(1, observationType="human"),
        {"mediaID": "dog", "scientificName": "Canis familiaris"},
        FOX | {"mediaID": "fox"},
        MODEL | {"mediaID": "guessed", "scientificName": "Homo"},
    ]
    items = listed(write_package("in", ONE, media, observations))
    assert list(map(is_listed_as_person, items)) == [True, False, True]
    assert items[0].label == "Canis familiaris"


def test_a_survey_file_corrects_a_packages_deployment_and_a_new_one_takes_the_sites_coordinates():
    items = listed(write_package("in", ONE, [medium("m", 2)], [FOX | {"mediaID": "m"}]))
    dates = ["start = 2025-04-02, end = 2025-04-20", "start = 2025-06-01, end = 2025-06-20"]
    deployments = ", ".join(f'{{ site = "d", {each} }}' for each in dates)
    Path("survey.toml").write_text(f'utc_offset = "+02:00"\ndeployments = [{deployments}]')
    written(items, survey="survey.toml", stored=items)
    found = [(row["deploymentID"], row["deploymentEnd"][:10], row["latitude"]) for row in read("out/deployments.csv")]
    assert found == [("d", "2025-04-20", "51.1"), ("d2", "2025-06-20", "51.1")]


def test_a_sound_is_kept_and_junk_leaves_its_event_as_it_was():
    media = [medium("m", 1), medium("call", 2, filePath="media/call.wav", fileMediatype="audio/wav")]
    package = write_package("in", ONE, media, [event(1) | FOX])
    Path("in/media").mkdir()
    Path("in/media/call.wav").write_bytes(b"RIFF")
    written(listed(package), {"m": ("Vulpes vulpes", "junk")})
    said = [(row.get("scientificName"), row.get("observationTags")) for row in read("out/observations.csv")]
    assert said == [("Vulpes vulpes", None), (None, "junk")]
    assert Path("out/media/call.wav").read_bytes() == b"RIFF"
