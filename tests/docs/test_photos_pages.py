"""The pages on photos and on review."""

import re
import shutil
from pathlib import Path

import numpy as np
from conftest import blobs, paint, paint_classes
from manual import examples
from running import run

import fac

PHOTOS, REVIEW = "docs/photos.md", "docs/review.md"


def follow(cli, page, *anchors):
    """Run the sections' examples. What they show as output must have been printed, though its counts may differ."""
    printed = []
    for kind, text in examples(page, *anchors):
        if kind == "text":
            assert without_counts(text) in without_counts("".join(printed))
        else:
            run(lambda *words: printed.append(cli(*words)), [(kind, text)])


def without_counts(text):
    return re.sub(r"\d+( image)?s?", "N", text)


def test_changing_a_collection(manual):
    follow(manual, PHOTOS, "add-a-batch", "see-what-is-there")
    follow(manual, PHOTOS, "take-a-batch-out", "erase-a-photo", "move-the-photos", "change-the-backbone")
    sessions = fac.status().spaces[1].sessions
    assert [(each.session, each.images, each.is_sorted, each.missing) for each in sessions] == [
        (0, 16, True, []),
        (2, 3, True, []),
    ]


def test_a_manifest(manual):
    paint("2024/IMG_0001.jpg", "red")
    paint("2024/IMG_0002.jpg", "green")
    paint("2025/IMG_0417.jpg", "red", 1)
    paint("2025/IMG_0418.jpg", "red", 2)
    (_, table), *commands = examples(PHOTOS, "manifests")
    Path("survey.csv").write_text(table)
    run(manual, commands)
    rows = manual.rows("export", "--all")
    assert [row["name"] for row in rows] == ["heron", "gull", "heron", "heron"]
    assert [row["site"] for row in rows] == ["weir", "weir", "ford", "ford"]


def test_long_frames_a_report_and_lookalikes(manual):
    follow(manual, PHOTOS, "long-frames")
    assert "padded" in fac.status().spaces[0].features
    paint("spring/IMG_0417.jpg", "blue", 417)
    paint_classes("egrets", ["blue"], seed=3)
    manual("add", "spring")
    follow(manual, REVIEW, "review-name-and-correct-what-was-found", "make-a-report", "find-more-like-these")
    assert all(Path(name).exists() for name in ("report.html", "like.csv", "like"))


def test_a_colleagues_spreadsheet(cli):
    features, truth = blobs(range(22), each=6)
    ids = ["0", "IMG_0417.jpg", *map(str, range(2, 35))][: (truth >= 17).sum()]
    np.savez("0.npz", features=features[truth < 17], labels=np.char.add("class", truth[truth < 17].astype(str)))
    np.savez("1.npz", features=features[truth >= 17], ids=ids)
    for session in (0, 1):
        cli("import", f"{session}.npz", "--session", session)
    cli("discover", "--k", 5)
    shutil.copytree("features", "unreviewed")
    Path("decisions.csv").write_text(examples(REVIEW, "decisions-from-a-spreadsheet")[0][1])
    follow(cli, REVIEW, "decisions-from-a-spreadsheet")
    names = [row.name for row in fac.export().rows]
    assert names[1] == "little egret"
    assert names.count("little egret") >= 12

    Path("features").rename("theirs")
    Path("unreviewed").rename("features")
    follow(cli, REVIEW, "share-the-checking")
    assert [row.name for row in fac.export().rows] == names
