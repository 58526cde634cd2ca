"""Each of the field's formats in, out and in again."""

import csv
import json
import shutil
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas
import pytest
from conftest import AWKWARD_NAMES
from field import SURVEY, assert_valid_package, detection, film, shoot, write_detections, write_objects
from PIL import Image
from reuse import built_once

import fac

SAMPLES = Path(__file__).parents[3] / "shared/data/formats"
needs_samples = pytest.mark.skipif(not SAMPLES.exists(), reason="the formats' samples are not beside the checkout")


@pytest.fixture
@built_once
def survey(cli, request):
    request.getfixturevalue("survey")


def read(path, **options):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))


# Tables

READERS = {
    ".xlsx": lambda path: pandas.read_excel(path, dtype={"name": str}),
    ".parquet": pandas.read_parquet,
    ".json": lambda path: pandas.read_json(path, dtype=False),
}


def test_tables_keep_text_as_text_and_come_back_as_manifests_and_sheets(survey):
    for suffix, read_frame in READERS.items():
        for name in [*AWKWARD_NAMES, "007", "1e5"]:
            fac.Review().decide("name", 2, name)
            fac.export(out=f"out{suffix}")
            frame = read_frame(f"out{suffix}")
            assert (frame["name"][0], frame["category"][0], frame["site"][0]) == (name, 2, "weir")
        if suffix != ".json":
            assert [row.name for row in fac.predict(f"out{suffix}").rows] == list(frame["name"])
    sheet = pandas.DataFrame({"category": [2.0, None], "action": ["name", None], "value": ["heron", None]})
    sheet.to_parquet("sheet.parquet")
    assert "heron" in survey("review", "apply", "sheet.parquet")
    sheet.replace("heron", "egret").to_excel("sheet.xlsx", startrow=2)
    assert "egret" in survey("review", "apply", "sheet.xlsx")
    fac.export(out="out.tsv")
    assert read("out.tsv", delimiter="\t")[0]["name"] == "egret"


def test_a_workbooks_cells_mean_what_they_show(survey):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the survey"])
    sheet = workbook.create_sheet("photos")
    sheet.append(["Path", "site", "time", "note"])
    sheet.append(["later/weir/00.jpg", 7.0, datetime(2024, 2, 3, 7, 5), "bell_x0007_ _x005F_x0041_"])
    workbook.save("list.xlsx")
    expected = {"site": "7", "time": "2024-02-03T07:05:00", "note": "bell\a _x0041_"}
    assert fac.predict("list.xlsx", out="again.xlsx").rows[0].columns == expected
    assert fac.predict("again.xlsx").rows[0].columns.items() >= expected.items()
    workbook.copy_worksheet(sheet)
    workbook.save("list.xlsx")
    assert "in the sheets 'photos', 'photos Copy'" in survey.refuses("predict", "list.xlsx", "--out", "x.csv")


def test_malformed_and_huge_files_are_refused_by_name(survey, monkeypatch):
    cases = {
        "a.xlsx": (b"PK\3\4 cut short", "not an Excel workbook"),
        "a.parquet": (b"PAR1 cut short", "not a Parquet file"),
        "a.zip": (b"PK\3\4 cut short", "cannot be unpacked"),
        "a.json": (b'{"images": [{"file": "a.jpg", "detec', "not a MegaDetector file"),
        "b.json": (b'{"images": [{"file": 3}], "detection_categories": {}}', "images[0].file"),
        "c.json": (b'{"info": ' + b"[" * 100_000, "not a MegaDetector file"),
        "d.json": (b'{"resources": [{"name": "media", "path": "media.csv"}]}', "has no file of deployments"),
    }
    for name, (content, words) in cases.items():
        Path(name).write_bytes(content)
        assert words in survey.refuses("extract", name, "--session", 2)
    fac.export(out="big.xlsx")
    monkeypatch.setattr("fac.core.limits.MOST_TABLE_BYTES", Path("big.xlsx").stat().st_size + 1)
    for name in ("big.xlsx", "c.json"):
        assert "the limit is" in survey.refuses("extract", name, "--session", 2)


# MegaDetector


@pytest.fixture
@built_once
def detected(cli, request):
    """Two animals in one frame, an empty frame, a person beside an animal, a vehicle, a failure and a clip."""
    request.getfixturevalue("survey")
    for number, name in enumerate(["two", "none", "walker", "car"]):
        shoot(f"card/weir/{name}.jpg", "red", 20_000 + 100 * number)
    with Image.open("card/weir/two.jpg") as frame:
        frame.paste((30, 200, 40), (24, 0, 48, 40))
        frame.save("card/weir/two.jpg", exif=frame.getexif())
    film("card/weir/clip.mp4", ["red", "green"])
    left, right = [0.0, 0.0, 0.45, 1.0], [0.55, -0.01, 0.5, 1.02]
    clip = {"file": "weir/clip.mp4", "frame_rate": 10, "frames_processed": [15]}
    images = [
        {"file": "weir\\two.jpg", "detections": [detection(left), detection(right, 0.5), detection(left, 0.3)]},
        {"file": "weir/none.jpg", "detections": [detection(left, 0.1)], "camera": "kept as it is"},
        {"file": "weir/walker.jpg", "detections": [detection(right, category="2"), detection(left, 1)]},
        {"file": "weir/car.jpg", "detections": [detection(left, category="3")]},
        {"file": "weir/bad.jpg", "failure": "Failure image access", "detections": None},
        clip | {"detections": [detection(left, frame_number=15)]},
    ]
    write_detections("card/found.json", images, detector="md_v5a.0.0.pt")
    assert "kept 3 frames apart" in cli("extract", "card/found.json", "--session", 2, "--layout", "site")
    cli("discover")


def test_a_detectors_file_gives_a_row_for_each_animal_and_keeps_the_rest_apart(detected):
    table = fac.export(folders="sorted", features="f.npy")
    assert [(row.id, row.name, row.status == "apart") for row in table.rows] == [
        ("weir/two.jpg#0,0,0.45,1", "red", False),
        ("weir/two.jpg#0.55,0,0.45,1", "green", False),
        ("weir/walker.jpg#0,0,0.45,1", "red", False),
        ("weir/clip.mp4#15@0,0,0.45,1", "green", False),
        ("weir/none.jpg", "empty", True),
        ("weir/walker.jpg", "person", True),
        ("weir/car.jpg", "vehicle", True),
    ]
    assert [entry.path for entry in table.skipped] == ["weir/bad.jpg"]
    assert len(read("f.ids.csv")) == 4
    assert Path("sorted/vehicle/car.jpg").exists()
    fac.report()
    assert "car.jpg" not in Path("report.html").read_text()
    assert "vehicle" not in {record.name for record in fac.records().records}
    Path("card/weir/none.jpg").unlink()
    assert "Nothing has changed" in detected("extract", "card/found.json", "--session", 2, "--layout", "site")
    assert fac.export().rows[4].columns["time"] == "2025-04-15T05:00:00"


def test_the_threshold_follows_the_detector(detected):
    def animals(*flags, **info):
        images = json.loads(Path("card/found.json").read_text())["images"]
        rows = detected.rows("predict", write_detections("card/other.json", images, **info), *flags)
        return sum(row["status"] != "apart" for row in rows)

    assert animals(detector="md_v4.1.0.pb") == 3
    assert animals(detector_metadata={"typical_detection_threshold": 0.05}) == 5
    assert animals("--threshold", 0.95) == 1
    assert "is for a MegaDetector file" in detected.refuses("extract", "later", "--session", 3, "--threshold", 0.5)


def classified(path):
    results = json.loads(Path(path).read_text())
    names = results["classification_categories"]
    return {
        image["file"]: [[names[number] for number, _ in one.get("classifications", [])] for one in image["detections"]]
        for image in results["images"]
        if image["detections"]
    }


def test_the_detectors_file_goes_out_again_with_classifications(detected):
    detected("export", "--format", "megadetector", "--out", "card/named.json")
    detected("predict", "card/named.json", "--format", "megadetector", "--out", "card/again.json")
    assert classified("card/named.json") == classified("card/again.json")
    assert classified("card/named.json") == {
        "weir\\two.jpg": [["red"], ["green"], ["red"]],
        "weir/none.jpg": [[]],
        "weir/walker.jpg": [[], ["red"]],
        "weir/car.jpg": [[]],
        "weir/clip.mp4": [["green"]],
    }
    assert json.loads(Path("card/named.json").read_text())["images"][1]["camera"] == "kept as it is"
    assert "one of the inputs" in detected.refuses("export", "--format", "megadetector", "--out", "card/found.json")
    refusal = detected.refuses("export", "--session", 1, "--format", "megadetector", "--out", "x.json")
    assert "did not come from a MegaDetector file" in refusal

    shutil.copytree("card", "second")
    detected("extract", "second/found.json", "--session", 3, "--replace")
    detected("discover")
    detected("export", "--all", "--format", "megadetector", "--out", "both.json")
    assert {"card/weir/car.jpg", "second/weir/car.jpg"} < classified("both.json").keys()


def test_megadetectors_own_validator_passes_it(detected):
    validator = pytest.importorskip("megadetector.postprocessing.validate_batch_results")
    fac.export(format="megadetector", out="named.json")
    verdict = validator.validate_batch_results("named.json")["validation_results"]
    assert verdict["errors"] == verdict["warnings"] == []


# Camtrap DP


def test_a_package_asks_for_what_photos_cannot_tell(survey):
    message = survey.refuses("export", "--all", "--format", "camtrap-dp", "--out", "package")
    assert all(words in message for words in ["title", "sampling_design", "utc_offset", "longitude of ford, weir"])


def test_a_package_makes_the_round_trip_with_only_peoples_names_as_labels(detected, tiny):
    Path("survey.toml").write_text(SURVEY)
    detected.decide(("", "move", "heron", 1, "weir/00.jpg"))
    said = detected("export", "--all", "--format", "camtrap-dp", "--out", "package", "--survey", "survey.toml")
    assert f"Wrote {len(fac.export('all').rows) - 1} images" in said
    assert "left out: 1 image without a site or time" in said
    media = {row["mediaID"]: row for row in read("package/media.csv")}
    observations = read("package/observations.csv")
    kinds = {(row["observationType"], row["scientificName"], row["classificationMethod"]) for row in observations}
    assert kinds == {
        ("animal", "Vulpes vulpes", "human"),
        ("animal", "Vulpes vulpes", "machine"),
        ("animal", "green", "human"),
        ("animal", "green", "machine"),
        ("animal", "heron", "human"),
        ("unknown", "", "machine"),
        ("blank", "", "machine"),
        ("human", "", "machine"),
        ("vehicle", "", "machine"),
    }
    assert media["m1"]["timestamp"] == "2025-04-02T06:00:00+02:00"
    assert [row["fileName"] for row in media.values() if not Path("package", row["filePath"]).exists()] == [
        "walker.jpg"
    ]

    detected("extract", "package/datapackage.json", "--session", 0, "--store", "second", "--no-adapt", *tiny)
    fac.discover(store="second")
    rows = fac.export(store="second", format="camtrap-dp", out="again").rows
    labels = sorted(row.columns["label"] for row in rows if "label" in row.columns)
    assert labels == ["Vulpes vulpes"] * 4 + ["green"] * 4 + ["heron"]
    assert {row.name for row in rows if row.status == "apart"} == {"person", "vehicle"}
    places = [[row["deploymentID"], row["latitude"], row["deploymentEnd"]] for row in read("again/deployments.csv")]
    assert places == [["d1", "51.1", "2025-04-28T23:59:59+02:00"], ["d2", "51.2", "2025-04-02T21:00:00+02:00"]]


@needs_samples
def test_a_package_is_valid_by_the_standards_schemas(detected):
    Path("survey.toml").write_text(SURVEY)
    fac.export("all", format="camtrap-dp", out="package", survey="survey.toml")
    assert_valid_package("package")


@needs_samples
def test_the_standards_example_is_read_without_its_remote_files(survey):
    (change,) = fac.extract(SAMPLES / "camtrap-dp/example/datapackage.json", 2).sessions
    assert (change.images, len(change.skipped)) == (10, 413)
    assert {entry.reason for entry in change.skipped} == {"a remote file, which is not downloaded"}
    fac.discover()
    rows = fac.export(format="camtrap-dp", out="package").rows
    assert all("box" in row.columns and "label" not in row.columns for row in rows)  # a machine has named them
    assert (len(read("package/deployments.csv")), len(list(Path("package/media").iterdir()))) == (4, 10)


def test_an_events_identification_labels_its_media(survey):
    Path("survey.toml").write_text(SURVEY)
    fac.export(1, format="camtrap-dp", out="package", survey="survey.toml")
    Path("package/observations.csv").write_text(
        "observationID,deploymentID,mediaID,eventStart,eventEnd,observationType,scientificName\n"
        "a,d1,,2025-04-10T04:00:00Z,2025-04-10T16:00:00Z,animal,Ardea\n"
        "b,d1,NA,2025-04-11T04:00:00Z,2025-04-11T04:00:00Z,blank,\n"
        "c,d1,m4,,,animal,Ardea\nd,d1,m4,,,animal,Egretta\n"
    )
    labels = [row.columns.get("label") for row in fac.predict("package/datapackage.json").rows]
    assert labels[:5] == ["Ardea", "Ardea", "empty", None, None]


# EcoTaxa


@pytest.fixture
def plankton(cli):
    write_objects("sample")
    return cli


@pytest.mark.parametrize("zipped", [False, True])
def test_validated_objects_are_labels_and_the_others_go_out_as_predictions(plankton, tiny, zipped):
    source = shutil.make_archive("export", "zip", base_dir="sample") if zipped else "sample/ecotaxa_sample.tsv"
    plankton("extract", source, "--session", 0, "--no-adapt", *tiny)
    assert "Nothing has changed" in plankton("extract", source, "--session", 0)
    plankton("discover")
    table = fac.export(format="ecotaxa", out="ecotaxa_out.tsv")
    assert ["10 objects with a label" in note for note in table.notes] == [True]
    assert fac.export().rows[0].columns["time"] == "2014-04-20T04:20:00"
    types, *rows = read("ecotaxa_out.tsv", delimiter="\t")
    assert len(table.rows) == len(rows) == len(fac.export().rows) - 10
    assert f"Wrote {len(rows)} images" in plankton("export", "--format", "ecotaxa", "--out", "ecotaxa_out.tsv")
    assert set(types.values()) == {"[t]"}
    said = [
        [row["object_id"], *(row[f"object_annotation_{name}"] for name in ("status", "category", "category_id"))]
        for row in rows
    ]
    assert said[:2] == [["o10", "predicted", "egg<other", "11"], ["o11", "predicted", "detritus", "12"]]
    again = fac.predict("ecotaxa_out.tsv").rows
    assert [(row.name, "label" in row.columns) for row in again] == [(row[2], False) for row in said]


def test_a_title_above_an_ecotaxa_table_is_passed_over_and_a_strange_status_refused(plankton):
    table = Path("sample/ecotaxa_sample.tsv")
    table.write_text("Net samples\n\n" + table.read_text().replace("predicted", "validé"), "utf-8")
    assert "line 25 has the status 'validé'" in plankton.refuses("extract", table, "--session", 0)


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [
        ("../outside.png", 1, "outside its folder"),
        ("/outside.png", 1, "outside its folder"),
        ("a\\..\\..\\outside.png", 1, "outside its folder"),
        ("zeros.png", 101 << 20, "would grow to"),
    ],
)
def test_an_archive_cannot_write_outside_its_folder_or_fill_the_disk(plankton, name, size, words):
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write("sample/ecotaxa_sample.tsv")
        archive.writestr(name, bytes(size))
    assert words in plankton.refuses("extract", "export.zip", "--session", 0)


@needs_samples
def test_ecotaxas_own_samples_are_read(survey):
    tables = sorted((SAMPLES / "ecotaxa").glob("*/*.tsv"))
    assert [len(fac.predict(table).rows) for table in tables] == [5, 3]
