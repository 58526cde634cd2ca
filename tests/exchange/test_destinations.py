"""No output replaces an input or a part of a store, and no photo stands in for another."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import paint, paint_classes
from reuse import built_once

import fac

WRITERS = [["export", "--out"], ["export", "--model"], ["report", "--out"], ["predict", "test.npz", "--out"]]


@pytest.fixture
@built_once
def imported(cli, request):
    request.getfixturevalue("imported")
    cli("discover")
    cli.decide((6, "name", "heron"))


@pytest.mark.parametrize("words", WRITERS, ids=" ".join)
def test_outputs_replace_nothing_that_matters(imported, words):
    paint("photo.JPG", "red")
    Path("link.csv").symlink_to("features/store.json")
    for place in ["features/reviews/000001.json", "features/reviews/000002.json", "features/store.json", "link.csv"]:
        assert "among the files of the store" in imported.refuses(*words, place)
    assert "is an image" in imported.refuses(*words, "photo.JPG")
    assert "one of the inputs" in imported.refuses(*words, "s1.npz")
    imported(*words, "features/mine")
    imported(*words, "features/mine")


def test_exported_features_replace_only_features(imported):
    np.save("labels.npy", np.arange(5))
    assert "perhaps labels" in imported.refuses("export", "--features", "labels.npy")
    imported("export", "--features", "x.npy")
    imported("export", "--all", "--features", "x.npy")
    assert len(np.load("x.npy")) == 260


def test_a_second_card_in_the_same_place_loses_and_confuses_nothing(cli, tiny):
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, "--no-adapt", *tiny)
    for colour in ["blue", "yellow"]:
        shutil.rmtree("card", ignore_errors=True)
        for number in range(6):
            paint(f"card/IMG_{number}.png", colour, number)
        cli("extract", "card", "--session", 1)
    cli("discover")
    table = fac.export(1, folders="sorted", copy=True)
    assert (len(table.rows), len(table.skipped)) == (6, 6)
    copies = sorted(path.read_bytes() for path in Path("sorted").rglob("*.png"))
    assert copies == sorted(path.read_bytes() for path in Path("card").iterdir())
    assert all("another photo" in entry.reason for entry in table.skipped)
