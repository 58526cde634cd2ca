import csv
import json
import re
import tomllib
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path
from statistics import mean, stdev

import pytest
from conftest import COLOURS, paint_classes, save_session, snapshot
from PIL import Image

import fac
from fac.experiments.grid import make_variant
from fac.experiments.published import read_published_tables
from fac.experiments.rows import find_title

HEADS = """
[grid]
method = "fac"
k = "true"
seed = [0, 1]
head.min_steps = 20
head.temperature = [0.1, 3.0]
"""


@pytest.fixture
def noisy(cli):
    """A store on which no method is perfect."""
    cli("import", save_session("s0.npz", range(6), "labels", noise=1.6), "--session", 0)
    cli("import", save_session("s1.npz", range(6, 10), seed=1, noise=1.6), "--session", 1)
    cli("import", save_session("test.npz", range(10), seed=3, noise=1.6), "--test")
    return cli


def sweep(cli, text):
    Path("sweep.toml").write_text(text)
    return cli.json("sweep", "sweep.toml", "--jobs", 0)


def sweep_without_files(text, **options):
    """As the command's JSON. Drawing the plots would take longer than the trials."""
    return asdict(fac.sweep(tomllib.loads(text), **{"jobs": 0} | options))


def records(name):
    with Path("results/sweep", name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_trial_is_what_discover_and_evaluate_give(noisy):
    result = sweep_without_files(HEADS, jobs=2)
    assert result["work"] == {"trials": 4, "computed": 4, "stages": 2, "failed": 0}
    assert noisy.json("status")["runs"] == []
    for row in result["rows"]:
        flags = ["--set", "head.min_steps=20", "--set", f"head.temperature={row['options']['head.temperature']}"]
        for trial in row["trials"]:
            noisy("discover", "--method", "fac", "--k", 4, "--seed", trial["seed"], *flags)
            expected = noisy.json("evaluate")
            for name in ("last", "old", "new", "forgetting", "m_all", "m_o", "m_f", "m_d"):
                assert trial["figures"][name] == expected[name]
            assert trial["figures"]["pseudo_labels"] == expected["assigned"][1]
        lasts = [trial["figures"]["last"] for trial in row["trials"]]
        assert row["figures"]["last"] == pytest.approx({"mean": mean(lasts), "deviation": stdev(lasts)})
    best, worst = (row["figures"]["last"]["mean"] for row in result["rows"])
    assert 100 > best > worst


def test_a_sweep_clusters_once_for_all_heads_and_never_twice(noisy, monkeypatch):
    from fac.methods.clustering.kmeans import KMeans

    calls, cluster = [], KMeans.cluster
    monkeypatch.setattr(
        KMeans, "cluster", lambda self, points, k, *rest: calls.append(k) or cluster(self, points, k, *rest)
    )
    grid = '[grid]\nmethod = ["fac", "ncm"]\nk = 4\n"head.epochs" = [1, 2]\n"head.min_steps" = 5\n'
    assert sweep_without_files(grid)["work"]["computed"] == 3
    assert calls.count(4) == 1
    assert sweep_without_files(grid + "seed = [0, 1]")["work"] == {"trials": 6, "computed": 3, "stages": 1, "failed": 0}
    assert sweep_without_files(grid, fresh=True)["work"]["computed"] == 3
    noisy("import", save_session("test.npz", range(10), seed=4), "--test")
    assert sweep_without_files(grid)["work"]["computed"] == 3


def test_an_interrupted_sweep_goes_on(noisy):
    @contextmanager
    def interrupting(description, total, unit):
        done = count(1)

        def advance(amount):
            if next(done) == 3:
                raise KeyboardInterrupt

        yield advance

    Path("sweep.toml").write_text(HEADS)
    with pytest.raises(KeyboardInterrupt):
        fac.sweep("sweep.toml", jobs=0, progress=interrupting)
    assert sweep_without_files(HEADS)["work"]["computed"] == 1


def test_failed_trials_end_nothing_and_rank_last(noisy):
    result = sweep(noisy, '[grid]\nmethod = "ktrfr"\nk = [999, 4]\n"head.temperature" = [-1, 0.1]\nseed = [0, 1]')
    assert result["work"]["failed"] == 6
    assert [bool(row["figures"]) for row in result["rows"]] == [True, False, False, False]
    errors = " ".join(row["error"] for row in records("trials.csv"))
    assert "only 80 distinct" in errors
    assert "cannot be -1" in errors
    assert len(re.findall(r"(\| +failed ){6}", Path("results/sweep/results.md").read_text("utf-8"))) == 3


def test_every_file_has_the_same_figures_and_names_stay_text(noisy):
    for name in ("s0.npz --session 0", "s1.npz --session 1", "test.npz --test"):
        noisy("import", *name.split(), "--space", "_my_b")
    grid = '[grid]\nmethod = "ncm"\nspace = ["default", "_my_b"]\nk = [4, "a|$b"]\nseed = [0, 1]'
    result = sweep(noisy, 'rank_by = "m_f"\nprobe = true\n' + grid)
    row, folder = result["rows"][0], Path("results/sweep")
    spread = row["figures"]["last"]
    assert json.loads((folder / "results.json").read_text()) == result
    assert float(records("results.csv")[0]["last_mean"]) == spread["mean"]
    assert f" **{spread['mean']:.1f}** ± {spread['deviation']:.1f} |" in (folder / "results.md").read_text("utf-8")
    assert r"k=a\|\$b" in (folder / "results.md").read_text("utf-8")
    latex = " ".join((folder / "results.tex").read_text().split())
    assert rf"& \textbf{{{spread['mean']:.1f}}} $\pm$ {spread['deviation']:.1f} &" in latex
    assert r"space=\_my\_b k=a\textbar{}\$b &" in latex
    assert row["figures"]["kmeans_change"]["mean"] == 0
    assert 50 < row["curves"]["linear"][0]["mean"] < 100
    for plot in ("accuracy", "pseudo_labels", "kmeans", "linear"):
        assert Image.open(folder / f"{plot}.png").convert("L").getextrema() == (0, 255)

    sweep(noisy, grid)
    assert {path.stem for path in folder.glob("*.p??")} == {"accuracy", "pseudo_labels"}


def test_a_plot_that_no_sweep_drew_is_left_alone(noisy):
    Path("figures").mkdir()
    Path("figures/linear.pdf").write_text("mine")
    fac.sweep({"grid": {"method": "ncm", "k": 4}}, out="figures")
    assert Path("figures/linear.pdf").read_text() == "mine"


def test_a_protocol_cuts_the_cache_anew(copied):
    rows = fac.sweep({"grid": {"k": "true", "protocol": ["8:2", "5:5", "disjoint-6", "recurring-3"]}}, jobs=0).rows
    found = {row.options["protocol"]: (row.figures["found"].mean, len(row.curves["accuracy"])) for row in rows}
    assert found == {"8:2": (3, 2), "5:5": (7, 2), "disjoint-6": (2, 6), "recurring-3": (3.5, 3)}
    assert {row.figures["last"].mean for row in rows} == {100}


def test_a_new_cut_is_the_one_that_init_makes(cli, tiny):
    cut = ["init", "--root", paint_classes("all", COLOURS, each=8), "--class-order", "listed", "--force", "--protocol"]
    for space, protocol in [("wide", "8:2"), ("half", "5:5")]:
        cli(*cut, protocol)
        cli("extract", *tiny, "--no-adapt", "--space", space)
    result = sweep_without_files('[grid]\nmethod = "ncm"\nk = true\nprotocol = "5:5"\nspace = ["wide", "half"]')
    assert result["work"] == {"trials": 2, "computed": 1, "stages": 1, "failed": 0}
    assert "known classes return" in result["rows"][0]["notes"][0]


def test_an_adapted_space_keeps_its_own_split(cli, tiny):
    cli("init", "--root", paint_classes("all", COLOURS, each=8), "--protocol", "5:5", "--seed", 4)
    cli("extract", *tiny)
    adapted, other = sweep_without_files('[grid]\nk = "true"\nprotocol = ["5:5", "disjoint-3"]')["rows"]
    assert adapted["options"]["protocol"] == "5:5"
    assert adapted["figures"]["found"]["mean"] == 3
    assert "--no-adapt" in other["notes"][0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "grid"),
        ("[grid\n", "line 1"),
        ("[grid]\nmethod = 'fak'", "unknown method 'fak'"),
        ("[grid]\nseeds = [1]", "did you mean 'seed'"),
        ("[grid]\nseed = 'one'", "seed has a wrong value"),
        ("[grid]\nnovel_only = 'yes'", "novel_only"),
        ("[grid]\nmethod = ['ncm', 'fac']\n'head.temprature' = 1", "did you mean 'head.temperature'"),
        ("[grid]\nhead = 'linear'\nhead.epochs = 1", "quotation marks"),
        ("[grid]\nspace = 'other'", "unknown feature space"),
        ("[grid]\nprotocol = '8-2'", "unknown protocol"),
        ("[grid]\nseed = []", "0 trials"),
        ("[[grid]]\n[[grid]]\nseed = []", "seed is an empty list"),
        ("[grid]\nk = [[4, 3, 9]]", "the last session is 2"),
        (f"[grid]\nseed = {list(range(200))}\nk = {list(range(200))}", "40,000 trials"),
        ("[grid]\nk = '4,3,9'", "the last session is 2"),
        ("[grid]\nk = 999", "every trial failed"),
        ("rank_by = 'lst'\n[grid]", "did you mean 'last'"),
        ("rank_by = 'linear_change'\n[grid]", "probe = true"),
        ("plugins = ['gone.py']\n[grid]", "gone.py"),
    ],
)
def test_a_bad_sweep_is_refused(copied, text, cause):
    Path("sweep.toml").write_text(text)
    assert cause in copied.refuses("sweep", "sweep.toml")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--jobs", -1], "number of jobs"),
        (["--jobs", 1, "--scheduler", "x"], "leave out --jobs"),
        (["--out", "s0.npz/table"], "is a file"),
        (["--seeds", 0], "number of seeds"),
    ],
)
def test_bad_options_are_refused(copied, words, cause):
    assert cause in copied.refuses("reproduce", "fac-2", *words)


def test_a_sweep_needs_a_test_set(cli):
    cli("import", save_session("s0.npz", range(6), "labels"), "--session", 0)
    Path("sweep.toml").write_text("[grid]")
    assert "no test set" in cli.refuses("sweep", "sweep.toml")


@pytest.mark.parametrize("name", read_published_tables())
def test_a_published_table_names_real_settings_and_figures(cli, name):
    table = read_published_tables()[name]
    assert name in cli("reproduce")
    assert all(map(find_title, table.figures))
    for row in table.rows:
        assert all(data in table.datasets and len(values) == len(table.figures) for data, values in row.on.items())
        assert make_variant(table.run | row.run)[0].axes().items() >= (table.run | row.run).items()


def test_reproduce_prints_the_published_figure_beside_ours_and_what_differs(copied):
    words = ["reproduce", "fac-2", "--dataset", "cars196", "--seeds", 1, "--jobs", 0, "--set", "head.width=50"]
    before = snapshot(Path("features/spaces"))
    printed = copied(*words)
    lines = {line.split("  ")[0]: line.split()[-6:] for line in printed.splitlines()}
    assert lines["FAC"] == ["100.0", "35.6", "100.0", "73.7", "100.0", "22.7"]
    assert lines["MetaGCD"] == ["-", "13.5", "-", "16.1", "-", "12.5"]
    for note in [
        "backbone may differ",
        "the data differ",
        "the split differs",
        "needs photos",
        "changed: head.width=50",
    ]:
        assert note in printed
    assert snapshot(Path("features/spaces")) == before
    assert "did you mean" in copied.refuses(*words, "--set", "head.widht=50")
    assert "did you mean 'ranpac'" in copied.refuses(*words, "--only", "ranpak")
    assert "unknown table" in copied.refuses("reproduce", "table-2")


def test_reproduce_finds_the_space_without_adaptation(cli, tiny):
    cli("init", "--root", paint_classes("all", COLOURS), "--sessions", 3)
    cli("extract", *tiny)
    reproduce = partial(fac.reproduce, "fac-4", seeds=1, jobs=0, settings={"head.min_steps": 5})
    assert "--no-adapt" in reproduce().rows[1].notes[0]
    cli("extract", *tiny, "--no-adapt", "--space", "frozen")
    result = reproduce()
    assert [row.options["space"] for row in result.rows] == ["default", "frozen", *["default"] * 4]
    assert "the backbone differs" in result.notes[0]
    assert result.work.computed == 1
