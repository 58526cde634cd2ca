"""The README and the pages that everyone begins with."""

import ast
import re
import shutil
import socket
from pathlib import Path

from conftest import COLOURS, paint_classes
from manual import ROOT, examples, read, sections
from running import QUICKER, names_in, run, run_line

import fac
from fac.backbone.catalogue import CATALOGUE, CatalogueEntry

TUTORIAL = "docs/tutorial.md"
TROUBLESHOOTING = "docs/troubleshooting.md"
OPERATIONS = "docs/operations.md"
SWEEP = '[grid]\nmethod = "ncm"\nk = "true"\nseed = [0, 1]'


def test_the_tutorial_and_the_pages_that_follow_it(manual, monkeypatch):
    monkeypatch.setitem(COLOURS, "mallard", (220, 30, 220))
    paint_classes("known", ["yellow", "black"], each=8)
    paint_classes("spring", ["cyan"], each=8, seed=1)
    shutil.rmtree("named")
    paint_classes("named", ["mallard"], each=3)

    steps = [block for anchor, blocks in sections(TUTORIAL).items() if anchor != "from-python" for block in blocks]
    for kind, text in steps:
        if kind == "csv":
            Path("names.csv").write_text(text)
        elif kind != "text":
            run(manual, [(kind, text)])
    assert sorted(path.name for path in Path("spring-sorted").iterdir()) == ["pelican", "red", "waxwing"]
    assert names_in("summer.csv") in ({"pelican"}, {"waxwing"})
    assert {row.name for row in fac.export(3).rows} == {"mallard"}

    run(manual, examples(TROUBLESHOOTING, "a-new-species-was-missed"))
    assert Path("features/thumbnails").exists()
    run(manual, examples(OPERATIONS, "damage-and-disk-space"))
    assert not Path("features/thumbnails").exists()


def test_the_readme(manual, monkeypatch):
    install, on_photos, for_research = examples("README.md", "fac")
    run(manual, [install, on_photos])
    assert names_in("summer.csv") == {"new-2"}
    Path("research").mkdir()
    Path("data").rename("research/data")
    monkeypatch.chdir("research")
    Path("sweep.toml").write_text(SWEEP)
    # Another page's test runs this table's other rows.
    monkeypatch.setitem(QUICKER, "reproduce fac-2", ["--only", "ncm", "--seeds", 1])
    run(manual, [for_research])
    assert {path.parent.name for path in Path("results").glob("*/results.md")} == {"fac-2", "sweep"}


def test_the_python_examples(manual):
    names = run(manual, [block for block in examples(TUTORIAL, "from-python") if block[0] == "python"])
    assert names["result"].old > 90
    assert "pelican" in {row.name for row in fac.export(store="second").rows}


def test_the_messages_that_troubleshooting_quotes_are_in_the_code():
    nodes = (node for path in ROOT.glob("fac/**/*.py") for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    quoted = re.findall(r"^\| `(.*?)` \|", read(TROUBLESHOOTING), re.MULTILINE)
    assert quoted
    assert [part for message in quoted for part in message.split("…") if part.strip() not in texts] == []


def test_job_arrays(manual):
    manual("extract", "known", "--session", 0)
    Path("sweep.toml").write_text(SWEEP)
    manual("extract", "spring", "--test")
    Path("summer").rename("survey")
    in_the_shell = [text for kind, text in examples(OPERATIONS, "dask", "job-arrays") if not kind]
    for line in "".join(in_the_shell).splitlines():
        run_line(manual, line.replace("--session 1", "--session 1 --truth"))
    assert fac.status().spaces[0].sessions[1].images == 4
    assert Path("results/sweep/results.md").exists()


def test_cached_weights_need_no_network(cli, tiny, monkeypatch, tmp_path):
    hub = tmp_path / "hub" / "models--maker--vit"
    (hub / "snapshots/1").mkdir(parents=True)
    (hub / "snapshots/1/model.safetensors").write_bytes(tiny[3].read_bytes())
    (hub / "refs").mkdir()
    (hub / "refs/main").write_text("1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(hub.parent))
    monkeypatch.setitem(CATALOGUE, "cached", CatalogueEntry("test_vit", "maker/vit"))
    attempts = []

    def refuse(*arguments):
        attempts.append(arguments)
        raise OSError

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, "--backbone", "cached", "--image-size", 32)
    cli("discover")
    cli("report")
    assert {row["name"] for row in cli.rows("predict", paint_classes("later", ["red"], seed=1))} == {"red"}
    assert not attempts
