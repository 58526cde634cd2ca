"""The pages on camera traps, plankton and export."""

import csv
import json
import shutil
from pathlib import Path

from conftest import paint_classes
from field import detection, shoot, write_detections, write_objects
from manual import examples
from running import names_in, run

CAMERA_TRAPS = "docs/camera-traps.md"
PLANKTON = "docs/plankton.md"
EXPORT = "docs/export.md"


def rows_of(path, delimiter=","):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines(), delimiter=delimiter))


def predictions():
    """By object, without the row of the columns' types."""
    return {row["object_id"]: row for row in rows_of("ecotaxa_predicted.tsv", "\t")[1:]}


def test_from_cards_to_a_detection_history_and_a_package(manual):
    for number in range(8):
        shoot(
            f"april/weir/{'fox' if number % 2 else 'deer'}/{number}.jpg", "red" if number % 2 else "green", 90 * number
        )
        shoot(f"may/weir/{number}.jpg", "red", 45_000 + 90 * number)
    commands, (_, shown) = examples(CAMERA_TRAPS, "from-cards-to-a-detection-history")
    run(manual, [commands])
    assert Path("history.csv").read_text("utf-8-sig") == shown
    run(manual, examples(CAMERA_TRAPS, "the-survey-file"))
    assert Path("history.csv").read_text("utf-8-sig").splitlines()[1] == "deer,weir,1,0,0,0,0,0,0,0,0"
    assert "Vulpes vulpes" in Path("package/observations.csv").read_text()


def test_megadetector_and_speciesnet(manual):
    manual("add", "known", "--no-adapt")
    found = [detection([0, 0, 0.9, 0.9])]
    shoot("june/weir/0.jpg", "red", 0)
    write_detections("june/detections.json", [{"file": "weir/0.jpg", "detections": found}])
    shoot("july/weir/0.jpg", "green", 45_000)
    prediction = {"filepath": "weir/0.jpg", "detections": found, "prediction": ";;;;;;roe deer"}
    Path("july/predictions.json").write_text(json.dumps({"predictions": [prediction]}))
    run(manual, examples(CAMERA_TRAPS, "megadetector", "speciesnet"))
    assert '"0": "red"' in Path("june/classified.json").read_text()
    assert [(row["name"], row["speciesnet_name"]) for row in manual.rows("export")] == [("green", "roe deer")]


def test_from_an_ecotaxa_archive_and_back(manual):
    write_objects("net")
    shutil.make_archive("ecotaxa_net", "zip", "net")
    export, (_, shown), update = examples(PLANKTON, "get-the-names-out")
    run(manual, examples(PLANKTON, "from-an-ecotaxa-archive", "name-the-objects"))
    manual.decide(("", "confirm", "", 0, "10.png"))
    run(manual, [export])
    assert len(predictions()) == 6
    assert dict(zip(*map(str.split, shown.splitlines()), strict=True)).items() <= predictions()["o10"].items()

    table = Path("net/ecotaxa_sample.tsv")
    table.write_text(table.read_text().replace("predicted\twrong\t13", "validated\tegg<other\t11", 2))
    shutil.make_archive("ecotaxa_net", "zip", "net")
    run(manual, [update, export])
    assert sorted(predictions()) == ["o11", "o12", "o13", "o14", "o15"]
    assert len(rows_of("objects.csv")) == 16


def test_from_an_imagers_export(manual):
    Path("known").rename("identified")
    paint_classes("cruise", ["red"], seed=3)
    Path("cruise/red").rename("cruise/net-1")
    export, *_ = examples(PLANKTON, "get-the-names-out")
    run(manual, [*examples(PLANKTON, "from-an-imagers-export"), export])
    assert [row["name"] for row in rows_of("objects.csv") if row["site"] == "net-1"] == ["red"] * 4
    assert sorted(predictions()) == ["0", "1", "2", "3"]


def test_tables_keywords_an_audit_and_a_model(manual):
    manual("add", "known", "--no-adapt")
    manual("add", "spring")
    manual.decide((2, "name", "little egret"))
    Path("summer").rename("photos")
    run(manual, examples(EXPORT, "export", "keywords-for-digikam-and-lightroom", "sort-photos-on-another-computer"))
    assert names_in("results.csv") == {"green", "little egret", "red"}
    assert {path.name for path in Path("sorted").iterdir()} == names_in("results.csv")
    assert "Species|little egret" in Path("sidecars/spring/blue/0.png.xmp").read_text()
    assert names_in("photos.csv") == {"little egret"}

    run(manual, examples(EXPORT, "audit-the-names"))
    drawn = rows_of("audit.csv")
    with Path("audit.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, drawn[0])
        writer.writeheader()
        writer.writerows(row | {"value": "red"} for row in drawn)
    manual("review", "apply", "audit.csv")
    command, _ = examples(EXPORT, "read-the-result")
    run(manual, [command])
    assert manual.json("audit")["accuracy"] == 0.5
