"""The pages on camera traps, plankton and export."""

import shutil
from pathlib import Path

from field import detection, shoot, write_detections, write_objects
from manual import examples
from running import run

SURVEYS = "docs/how-to/surveys.md"


def test_from_cards_to_a_detection_history_and_a_package(manual):
    for number in range(8):
        shoot(
            f"april/weir/{'fox' if number % 2 else 'deer'}/{number}.jpg", "red" if number % 2 else "green", 90 * number
        )
        shoot(f"may/weir/{number}.jpg", "red", 45_000 + 90 * number)
    run(manual, examples(SURVEYS, "from-cards-to-a-detection-history", "the-survey-file"))
    assert Path("history.csv").read_text("utf-8-sig").splitlines()[1] == "deer,weir,1,0,0,0,0,0,0,0,0"
    assert "Vulpes vulpes" in Path("package/observations.csv").read_text()


def test_megadetector_and_ecotaxa(manual):
    manual("extract", "known", "--session", 0)
    manual("extract", "spring", "--session", 1)
    shoot("june/weir/0.jpg", "red", 0)
    write_detections("june/detections.json", [{"file": "weir/0.jpg", "detections": [detection([0, 0, 0.9, 0.9])]}])
    write_objects("net")
    shutil.make_archive("ecotaxa_net", "zip", "net")
    run(manual, examples(SURVEYS, "megadetector", "ecotaxa"))
    assert '"0": "red"' in Path("june/classified.json").read_text()
    assert Path("ecotaxa_predicted.tsv").read_text().count("predicted") == 6
