"""Running the manual's examples as they stand, on painted photos and a very small ViT."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from conftest import COLOURS, paint, paint_classes, settings_flags
from layouts import cub200

from fac.backbone.catalogue import CATALOGUE, CatalogueEntry
from fac.cli import commands

# Those that wait for a browser or for a cluster have tests of their own. Here they are only parsed.
WAITING = re.compile(r"^fac review$|--scheduler")
# The papers' tables run at one seed, and train for less long. One sweep, that of heads.toml, starts other processes.
_BRIEFLY = ["--seeds", 1, "--jobs", 0, "--set", "trainer.epochs=1"]
_CONTRASTIVE = {"trainer.hidden": 16, "head.min_steps": 5}
_RIVALS = dict.fromkeys(["trainer.first_epochs", "trainer.labelled_epochs", "trainer.episodes", "clusterer.epochs"], 1)
_RIVALS |= {"trainer.inner_steps": 1, "trainer.outer_steps": 1, "head.width": 50}
QUICKER = {  # by command
    "reproduce fac-2": _BRIEFLY + settings_flags(_CONTRASTIVE | _RIVALS),
    "reproduce fac-7 --seeds 1": _BRIEFLY + settings_flags(_CONTRASTIVE),
    "reproduce proxy-anchor-6": [*_BRIEFLY, "--without", "revisit"],
    "reproduce fac-2 --only ncm": ["--jobs", 0],
    "sweep paper.toml": ["--jobs", 0],
    "sweep sweep.toml": ["--jobs", 0],
}


def run_line(cli, line):
    for command in line.split(" && "):
        words = [re.sub("^~/", "", word) for word in shlex.split(command, comments=True)]
        if words[:1] in (["mv"], ["cp"]):
            subprocess.run(words, check=True)
        if words[:1] != ["fac"]:
            continue
        if WAITING.search(shlex.join(words)):
            commands.commands[words[1]].make_context(words[1], words[2:])
        elif "$SLURM_ARRAY_TASK_ID" in command:
            for job in range(1, 1 + int(re.search(r"_ID/(\d+)", command)[1])):
                cli(*(word.replace("$SLURM_ARRAY_TASK_ID", str(job)) for word in words[1:]))
        else:
            cli(*words[1:], *QUICKER.get(shlex.join(words[1:]), []))


def run(cli, blocks):
    names = {}
    for kind, text in blocks:
        if kind == "python":
            exec(text, names)
        elif kind == "toml":
            Path(text.split()[1] if text.startswith("#") else "fac.toml").write_text(text)
        elif kind == "csv":
            Path("example.csv").write_text(text)
        else:
            for line in text.splitlines():
                run_line(cli, line)
    return names


@pytest.fixture
def manual(cli, tiny, monkeypatch):
    """Every backbone's name stands for the small one, and the folders that the manual speaks of are there."""
    for name in CATALOGUE:
        monkeypatch.setitem(CATALOGUE, name, CatalogueEntry("test_vit", "local"))
    monkeypatch.setattr("fac.backbone.loading.IMAGE_SIZE", 32)
    monkeypatch.setattr("fac.backbone.loading.download", lambda *_: tiny[3])
    paint_classes("known", ["red", "green"], each=8)
    paint_classes("spring", ["red", "blue"], each=8, seed=1)
    paint_classes("summer", ["blue"], seed=2)
    paint_classes("birds", COLOURS, each=8)
    for number in range(3):
        paint(f"named/little-egret/{number}.png", "blue", 300 + number)
    cub200(Path("data/CUB_200_2011"))
    return cli


def names_in(path):
    return {line.split(",")[2] for line in Path(path).read_text("utf-8-sig").splitlines()[1:]}
