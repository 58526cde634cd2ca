"""Tiny backbones, painted photos and separable features: real files throughout, and no network."""

import csv
import gc
import json
import os
import shutil
from collections import Counter
from contextlib import chdir
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fac
from fac.cli import main
from fac.compute.engines import CpuEngine
from fac.methods.inputs.points import Points
from fac.methods.seeds import Seed

pytest_plugins = ["browsing", "running"]

# Only a power cut could show that a file was not flushed, and the tests would wait for the disk some 40,000 times.
# This is no fixture, so that it also holds in the processes that tests fork.
os.fsync = lambda descriptor: None


def pytest_collectstart():
    """This runs before each module of tests is imported, and not in the process that only hands out the tests."""
    gc.disable()
    import_module("fac.backbone.any_torchvision")  # before any test imports timm itself


def pytest_collection_finish():
    """The libraries' objects stay for good, and each full collection of garbage would take half a second on them."""
    gc.freeze()
    gc.set_threshold(20_000)  # as the command has it
    gc.enable()


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Command:
    """The `fac` command, run in the test's own folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def attempt(self, *words):
        self._capsys.readouterr()
        status = main([str(word) for word in words])
        return Outcome(status, *self._capsys.readouterr())

    def __call__(self, *words):
        outcome = self.attempt(*words)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def rows(self, *words):
        self(*words, "--out", "out.csv")
        with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def decide(self, *rows):
        """Apply a review file of rows (category, action, value, session, id), which may be cut short."""
        return self("review", "apply", review_file(*rows))

    def refuses(self, *words):
        """The message of a command that must fail in one line and leave every file as it was."""
        before = snapshot(Path())
        outcome = self.attempt(*words)
        assert outcome.status != 0
        assert outcome.out == ""
        assert outcome.err.count("\n") == 1
        assert snapshot(Path()) == before
        return outcome.err


def review_file(*rows):
    with Path("review.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("category", "action", "value", "session", "id"), *rows])
    return "review.csv"


def categories_by_truth(rows):
    """The category that most rows of each true class are in."""
    pairs = Counter((row["truth"], row["category"]) for row in rows)
    return {truth: category for (truth, category), _ in reversed(pairs.most_common())}


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if path.name != ".lock"}


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


SEED = Seed(0, 0)

# Settings that keep the slower parts quick on small data.
QUICK = {"head.min_steps": 40, "clusterer.epochs": 40, "trainer.hidden": 16, "trainer.first_epochs": 30}


def settings_flags(settings):
    return [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]


def blobs(classes, each=20, *, seed=0, width=32, noise=0.25):
    """Shuffled rows around one fixed centre for each class number, and the class of each."""
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(1234).standard_normal((200, width))
    truth = random.permutation(np.repeat(list(classes), each))
    return (centres[truth] + noise * random.standard_normal((len(truth), width))).astype(np.float32), truth


def as_points(features):
    return Points(features, CpuEngine())


def no_notes(text):
    """For a part that is expected to have nothing to say."""
    raise AssertionError(f"unexpected note: {text}")


def save_session(path, classes, role="truth", **options):
    features, truth = blobs(classes, **options)
    ids = [f"{Path(path).stem}/{row}" for row in range(len(truth))]
    np.savez(path, features=features, ids=ids, **{role: [f"class{number}" for number in truth]})
    return path


def import_sessions():
    fac.import_features(save_session("s0.npz", range(6), "labels"), 0)
    fac.import_features(save_session("s1.npz", range(6, 10), seed=1), 1)
    fac.import_features(save_session("s2.npz", range(10, 13), seed=2), 2)
    fac.import_features(save_session("test.npz", range(13), each=5, seed=3), "test")


@pytest.fixture
def imported(cli):
    """A store of 6 labelled classes, two sessions of 4 and 3 new ones, and a test set."""
    import_sessions()
    return cli


@pytest.fixture(scope="session")
def imported_once(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("imported")):
        import_sessions()
    return folder


@pytest.fixture
def copied(cli, imported_once):
    """As `imported`, but quicker. The store remembers that its rows came from the files in another folder."""
    shutil.copytree(imported_once, Path(), dirs_exist_ok=True)
    return cli


# Each would be run, or would break out of its place, if it were taken for anything but text.
AWKWARD_NAMES = ["../x", "F/A-18", "=1+1", "</script><img src=x onerror=alert(1)>", "[bold]é鷺[/bold]", "$data {0}"]

COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 40),
    "blue": (30, 40, 220),
    "yellow": (230, 220, 30),
    "black": (15, 15, 15),
    "cyan": (30, 220, 220),
}


def paint(path, colour, seed=0):
    random = np.random.default_rng([seed, *COLOURS[colour]])
    pixels = np.clip(COLOURS[colour] + random.normal(0, 12, (40, 48, 3)), 0, 255).astype(np.uint8)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def paint_classes(folder, colours, each=4, seed=0):
    for colour in colours:
        for number in range(each):
            paint(Path(folder, colour, f"{number}.png"), colour, 100 * seed + number)
    return folder


def random_model(name, seed=0, **arguments):
    import timm
    import torch

    torch.manual_seed(seed)
    model = timm.create_model(name, num_classes=0, **arguments).eval()
    with torch.no_grad():
        # timm starts biases and some scales at zero, which would hide mistakes in their use.
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The options that choose a very small ViT from a local checkpoint."""
    from safetensors.torch import save_file

    path = tmp_path_factory.mktemp("weights") / "vit.safetensors"
    save_file(random_model("test_vit", img_size=32).state_dict(), path)
    return ["--backbone", "test_vit", "--weights", path, "--image-size", 32]


@pytest.fixture
def survey(cli, tiny):
    """Red and green are labelled at two sites, on 1 and 2 April. From 10 April, the weir has red and blue."""
    from field import shoot

    for number in range(4):
        shoot(f"april/weir/red/{number}.jpg", "red", 40 * number)
        shoot(f"april/ford/green/{number}.jpg", "green", 1440 + 300 * number)
    for number in range(12):
        shoot(f"later/weir/{number:02}.jpg", "blue" if number < 8 else "red", 9 * 1440 + 720 * number)
    cli("extract", "april", "--session", 0, "--layout", "site/label", "--no-adapt", *tiny)
    cli("extract", "later", "--session", 1, "--layout", "site")
    cli("discover")
    return cli
