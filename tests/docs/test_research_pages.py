"""The researcher's pages."""

import json
from pathlib import Path

import numpy as np
from conftest import blobs
from manual import examples
from running import run

import fac
from fac.project.config import read_project

EXPERIMENTS = "docs/experiments.md"


def count_failures():
    paths = Path("results").glob("*/results.json")
    return {path.parent.name: json.loads(path.read_bytes())["work"]["failed"] for path in paths}


def test_the_researchers_tutorial(manual):
    run(manual, examples(EXPERIMENTS, "a-first-comparison"))
    assert [stored.name for stored in fac.status().runs] == ["mixed", "paper", "untold"]
    assert fac.evaluate(run="paper").last == 100
    assert Path("results/heads/results.csv").read_text().count("\n") == 4
    assert count_failures() == {"heads": 0, "fac-7": 0}


def test_a_public_benchmark(manual):
    run(manual, examples(EXPERIMENTS, "data-sets"))
    assert read_project(Path()).data.dataset == "cub200"
    assert fac.evaluate().last == 100


def test_files_of_features_and_a_table_of_both(cli, monkeypatch):
    for folder in ("birds", "cars"):
        Path(folder).mkdir()
        features, classes = blobs(range(6), each=8, seed=len(folder))
        np.savez(f"{folder}/birds.npz", features=features, labels=classes)
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            run(cli, examples(EXPERIMENTS, "a-file-of-features"))
    run(cli, examples(EXPERIMENTS, "several-data-sets"))
    assert Path("results/paper/results.csv").read_text().count("\n") == 5


def test_the_papers_tables(manual):
    run(manual, examples(EXPERIMENTS, "the-papers-tables"))
    assert read_project(Path()).data.dataset == "cub200"
    assert count_failures() == {"fac-2": 0, "proxy-anchor-6": 0}


def test_in_a_notebook(cli):
    made = run(cli, examples(EXPERIMENTS, "with-scikit-learn", "data-frames"))
    assert made["classifier"].score(made["features"], made["digits"]) > 0.9
    assert (len(made["images"]), len(made["sessions"])) == ((~made["known"]).sum(), 2)


def test_the_project_file(cli):
    run(cli, examples(EXPERIMENTS, "the-projects-files"))
    assert read_project(Path()).data.root == "../birds"
