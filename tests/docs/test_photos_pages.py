"""The pages on photos and on review."""

import numpy as np
from conftest import blobs, paint
from manual import examples, sections
from running import run

import fac

PHOTOS = "docs/how-to/photos.md"


def test_changing_a_collection(manual):
    page = "docs/how-to/collection.md"
    run(manual, [block for blocks in sections(page).values() for block in blocks])
    sessions = fac.status().spaces[1].sessions
    assert [(each.session, each.images, each.is_sorted, each.missing) for each in sessions] == [
        (0, 16, True, []),
        (2, 3, True, []),
    ]


def test_long_frames_and_a_manifest(manual):
    run(manual, examples(PHOTOS, "long-frames", "manifests"))
    assert "padded" in fac.status().spaces[0].features
    for number, path in enumerate(["2024/IMG_0001.jpg", "2025/IMG_0417.jpg", "2025/IMG_0418.jpg"]):
        paint(path, "cyan", number)
    assert [row["site"] for row in manual.rows("predict", "example.csv")] == ["weir", "ford", "ford"]


def test_the_review_file(cli):
    features, truth = blobs(range(22), each=6)
    ids = ["IMG_0417.jpg", *map(str, range(1, 35))][: (truth >= 17).sum()]
    np.savez("0.npz", features=features[truth < 17], labels=np.char.add("class", truth[truth < 17].astype(str)))
    np.savez("1.npz", features=features[truth >= 17], ids=ids)
    for session in (0, 1):
        cli("import", f"{session}.npz", "--session", session)
    cli("discover", "--k", 5)
    run(cli, examples("docs/how-to/review.md", "decisions-from-a-spreadsheet"))
    cli("review", "apply", "example.csv")
    names = [row.name for row in fac.export().rows]
    assert names[0] == "little egret"
    assert names.count("little egret") >= 12
