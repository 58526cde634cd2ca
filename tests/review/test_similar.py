"""Searching by several examples, and writing what was found."""

import shutil
from pathlib import Path

from conftest import paint, paint_classes


def test_similar_takes_paths_and_folders_and_writes_a_table_and_links(cli, tiny):
    cli("add", paint_classes("known", ["red", "green", "blue"]), "--no-adapt", *tiny)
    paint("examples/red.png", "red", seed=77)
    others = {f"green/{number}.png" for number in (1, 2, 3)} | {f"red/{number}.png" for number in range(4)}
    rows = cli.rows("similar", "examples", "known/green/0.png", "--top", 7, "--folders", "found")
    assert {row["id"] for row in rows} == others
    assert list(rows[0]) == ["similarity", "session", "id", "category", "name", "path"]
    assert {link.resolve() for link in Path("found").glob("*/*")} == {Path("known", id).resolve() for id in others}
    assert "is there already" in cli.refuses("similar", "examples", "--folders", "found")
    assert "is an image" in cli.refuses("similar", "examples", "--out", "known/red/0.png")
    assert {image["name"] for image in cli.json("similar", "known/blue", "--top", 20)} == {"red", "green"}

    Path("nothing").mkdir()
    assert "nothing" in cli.refuses("similar", "nothing")
    Path("examples/broken.jpg").write_text("not a photo")
    assert "broken.jpg cannot be read" in cli.refuses("similar", "examples")
    shutil.move("known/green", "elsewhere")
    found = cli.json("similar", "known/green/0.png", "--session", 0, "--top", 3)
    assert [(image["name"], image["is_missing"]) for image in found] == [("green", True)] * 3
