"""The README and the pages that everyone begins with."""

import socket
from pathlib import Path

from conftest import paint_classes
from manual import examples
from running import names_in, run, run_line

import fac
from fac.backbone.catalogue import CATALOGUE, CatalogueEntry

START = "docs/start.md"
PHOTOS = "docs/how-to/photos.md"
EXPERIMENTS = "docs/how-to/experiments.md"
OPERATIONS = "docs/how-to/operations.md"


def test_the_guide_and_the_pages_that_follow_it(manual):
    run(manual, examples(START, "from-photos-to-categories"))
    assert names_in("summer.csv") == {"little-egret"}
    assert sorted(path.name for path in Path("spring-sorted").iterdir()) == ["little-egret", "red"]

    Path("summer").rename("photos")
    run(manual, examples(PHOTOS, "export"))
    assert names_in("photos.csv") == {"little-egret"}
    run(manual, examples(PHOTOS, "keywords-for-digikam-and-lightroom"))
    assert "Species|little-egret" in Path("sidecars/spring/blue/0.png.xmp").read_text()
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
    run(manual, examples(EXPERIMENTS, "sweeps"))
    run(manual, [for_research])
    assert {path.parent.name for path in Path("results").glob("*/results.md")} == {"fac-2", "sweep"}


def test_the_python_examples(manual):
    names = run(manual, examples(START, "from-python"))
    assert names["result"].old > 90
    assert "little egret" in {row.name for row in fac.export().rows}


def test_job_arrays(manual):
    manual("extract", "known", "--session", 0)
    Path("sweep.toml").write_text('[grid]\nmethod = "ncm"\nk = "true"\nseed = [0, 1]')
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
