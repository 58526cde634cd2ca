"""The scripts in tools/ that the manual rests on: the reference's generator, and the baseline."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal

import numpy as np
import pytest
from conftest import blobs
from manual import ROOT

import fac
from fac.core.settings import Count, Fraction, Positive


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return import_module


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_reference_is_up_to_date_in_any_terminal(tool, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    pages = tool("make_reference").pages()
    assert len(pages) == 3
    assert not [path.name for path, text in pages.items() if path.read_text("utf-8") != text], "run make docs"


@dataclass(frozen=True)
class Base:
    epochs: Count = 5  # passes over the rows
    rate: Positive = 1e-4  # of SGD


@dataclass(frozen=True)
class Derived(Base):
    rate: Positive = 0.5
    mark: Literal["#", "b"] = "#"
    # This is about the code.
    share: Fraction = 0.0  # of |x|
    warm: bool = True


def test_a_setting_has_its_limits_and_the_comment_on_its_line_or_on_its_bases(tool):
    (table,) = tool("make_reference").settings_table("head", Derived)
    assert table.splitlines()[2:] == [
        "| `head.epochs` | 5 | int [1, 100000] | passes over the rows |",
        "| `head.rate` | 0.5 | float (0, 1000000] | of SGD |",
        "| `head.mark` | # | `#`, `b` |  |",
        r"| `head.share` | 0 | float [0, 1) | of \|x\| |",
        "| `head.warm` | true | bool |  |",
    ]


def test_the_baseline_finds_new_classes_and_keeps_the_old(tool):
    streams = tool("streams")
    sessions = [streams.Batch(*blobs(range(first, first + 10), seed=first)) for first in (0, 10, 20)]
    stream = streams.Stream.of(streams.Batch(*blobs(range(30), each=5, seed=1)), *sessions)
    assert tool("baseline").run(stream).last == 100


def test_the_baseline_replays_the_full_covariance(tool):
    covariance = np.array([[4.0, 1.8], [1.8, 1.0]])
    rows = np.random.default_rng(0).multivariate_normal([3, -1], covariance, 20_000)
    samples = tool("baseline").fit_gaussian(rows).sample(50_000).numpy()
    assert samples.mean(0) == pytest.approx([3, -1], abs=0.1)
    assert np.cov(samples.T) == pytest.approx(covariance, rel=0.1)


def test_two_spaces_side_by_side_tell_apart_what_neither_does(tool, tmp_path):
    """One space sees a class's number divided by 3, and the other the remainder."""
    centres, random = np.eye(3, 16), np.random.default_rng(0)
    for session, classes in {0: [0, 4, 8], 1: [1, 2, 3, 5, 6, 7], "test": range(9)}.items():
        truth = np.repeat(classes, 20)
        for space, seen in {"a": truth // 3, "b": truth % 3}.items():
            rows = centres[seen] + 0.03 * random.standard_normal((len(truth), 16))
            arrays = {"features": rows, "truth" if session else "labels": truth}
            fac.import_features(arrays, session, store=tmp_path, space=space)
    bench = tool("bench_backbones")
    assert bench.accuracy(tmp_path, "a", seed=0) < 50
    assert bench.accuracy(tmp_path, bench.side_by_side(tmp_path, ("a", "b")), seed=0) == 100
