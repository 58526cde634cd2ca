"""Tables as a paper needs them: over class orders and data sets, with named rows and the best in bold."""

import json
import re
from pathlib import Path
from statistics import mean, stdev

import manual
import numpy as np
import pytest
from conftest import COLOURS, blobs, paint_classes, save_session

import fac
from fac.experiments.published import read_published_tables

TWO = """
rank_by = "none"
columns = ["last", "forgetting", "found"]

[data."Birds & bees"]
store = "birds/features"
description = "made up"

[data.Cars]
store = "cars/features"
protocol = "disjoint-2"

[[grid]]
name = "Upper bound"
method = "ncm"
supervised = true

[[grid]]
name = "[50%] *told*"
method = "ncm"
k = "true"

[[grid]]
name = "Too few"
method = "ncm"
data = "Birds & bees"
k = 2

[[grid]]
name = "Too few"
method = "ncm"
data = "Cars"
k = 3
"""


def project(folder, classes, noise=1.7, **options):
    features, truth = blobs(classes, each=16, noise=noise)
    Path(folder).mkdir(exist_ok=True)
    np.savez(f"{folder}/all.npz", features=features, labels=truth)
    setup = fac.init(f"{folder}/all.npz", folder=folder, force=True, **options)
    fac.import_features(setup.manifest, store=f"{folder}/features")


def markdown_rows(folder):
    lines = [line for line in Path(folder, "results.md").read_text("utf-8").splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line[1:-1].split(" | ")] for line in lines[:1] + lines[2:]]


@pytest.mark.parametrize("protocol", ["disjoint-3", "8:2"])
def test_a_class_order_is_the_one_that_init_makes_and_is_averaged_over(cli, protocol):
    project(".", range(12), protocol=protocol)
    grid = {"method": "ncm", "k": "true"}
    results = fac.sweep({"grid": grid | {"seed": [0, 1], "class_order": [3, 4, 5]}}, jobs=0)
    (row,) = results.rows
    lasts = {(trial.seed, trial.class_order): trial.figures["last"] for trial in row.trials}
    assert len(set(lasts.values())) > 2
    assert (row.figures["last"].mean, row.figures["last"].deviation) == pytest.approx(
        (mean(lasts.values()), stdev(lasts.values()))
    )
    assert "6 trials, at seeds 0 and 1 in class orders 3 to 5" in results.caption

    project("other", range(12), protocol=protocol, class_order=4)
    (theirs,) = fac.sweep({"grid": grid}, store="other/features", jobs=0).rows
    again = fac.sweep({"grid": grid | {"class_order": 4}}, jobs=0)
    assert again.work.computed == 0
    assert again.rows[0].provenance == theirs.provenance
    assert theirs.figures["last"].mean == lasts[0, 4]


def test_another_order_of_happys_draws_is_refused(cli):
    project(".", range(12), protocol="happy-3")
    with pytest.raises(fac.FacError, match="--protocol disjoint"):
        fac.sweep({"grid": {"class_order": 1}})


def test_an_adapted_space_needs_a_twin_for_each_class_order(cli, tiny):
    cut = ["init", "--root", paint_classes("all", COLOURS), "--sessions", 3, "--force"]
    cli(*cut)
    cli("extract", *tiny)
    words = ["reproduce", "fac-2", "--only", "NCM", "--seeds", 1, "--class-orders", 2, "--jobs", 0]
    refusal = cli.refuses(*words)
    assert "counts classes of that session as new" in refusal
    assert "fac init --force --class-order 1" in refusal
    cli(*cut, "--class-order", 1)
    cli("extract", *tiny, "--space", "order-1")
    (row,) = cli.json(*words)["rows"]
    assert [(trial["class_order"], trial["figures"]["last"]) for trial in row["trials"]] == [(0, 100), (1, 100)]
    assert fac.reproduce("fac-2", only="NCM", seeds=1, space="order-1").work.computed == 0


def test_one_table_spans_two_stores(cli):
    project("birds", range(12), sessions=3)
    project("cars", range(20, 30), sessions=5)
    Path("two.toml").write_text(TWO)
    assert (
        sum(cli.json("sweep", "two.toml", "--shard", f"{job}/2", "--jobs", 0)["work"]["computed"] for job in (1, 2))
        == 6
    )
    result = cli.json("sweep", "two.toml")
    assert result["work"]["computed"] == 0
    assert json.loads(Path("results/two/results.json").read_text("utf-8")) == result
    alone = fac.sweep({"grid": {"method": "ncm", "k": "true"}}, store="birds/features")
    assert alone.work.computed == 0

    header, upper, told, few = markdown_rows("results/two")
    assert header[1::3] == [r"Birds \& bees Last", "Cars Last"]
    assert [upper[0], told[0], few[0]] == ["Upper bound", r"\[50%\] \*told\*", "Too few"]
    assert told[1] == f"**{alone.rows[0].figures['last'].mean:.1f}**"
    assert "*" not in "".join([*upper, told[3], few[3], few[1], few[4]])
    for column in (2, 5):  # less forgetting is better
        values = [float(row[column].strip("*")) for row in (told, few)]
        assert ["*" in row[column] for row in (told, few)] == [value == min(values) for value in values]
    assert float(told[2].strip("*")) != float(few[2].strip("*"))
    for words in [
        "Birds & bees: made up; 144 training images and 48 test images; 4 classes at first, and 8 new in 2 later",
        "5 new in 1 later session (protocol disjoint-2); no class returns; imported features, 32 columns; session",
        "One trial, at seed 0 in the stored class order",
        "Told every label: Upper bound",
    ]:
        assert words in result["caption"]

    latex = [" ".join(line.split()) for line in Path("results/two/results.tex").read_text().splitlines()]
    assert latex[:2] == [r"\begin{tabular}{lrrrrrr}", r"\toprule"]
    assert latex[2] == r"& \multicolumn{3}{c}{Birds \& bees} & \multicolumn{3}{c}{Cars} \\"
    assert latex[3] == r"\cmidrule(lr){2-4} \cmidrule(lr){5-7}"
    assert latex[7].startswith(rf"{{[}}50\%] {{*}}told{{*}} & \textbf{{{told[1].strip('*')}}} & ")
    assert [len(re.findall(r"(?<!\\)&", line)) for line in latex[6:9]] == [6] * 3
    assert (latex[5], latex[9], latex[-1]) == (r"\midrule", r"\bottomrule", r"\end{tabular}")
    frame = fac.sweep("two.toml").to_frame()
    assert frame["data"].tolist() == ["Birds & bees", "Cars"] * 3
    assert frame["best"].str.contains("last").tolist() == [False, False, True, True, False, False]


def test_a_method_with_its_own_trainer_gets_a_row_on_two_data_sets_and_in_a_papers_table(cli):
    (_, code), _ = manual.examples("docs/own-method.md", "transforming-the-features")
    Path("mine.py").write_text(code)
    project("birds", range(12), noise=0.25, sessions=3)
    project("cars", range(20, 30), noise=0.25, sessions=5)
    Path("two.toml").write_text(TWO + '[[grid]]\nname = "Ours"\nmethod = "whitened"\nk = "true"')
    cli("sweep", "two.toml", "--plugin", "mine.py", "--jobs", 0)
    assert markdown_rows("results/two")[-1] == ["Ours", "**100.0**", "**0.0**", "4.0", "**100.0**", "**0.0**", "5.0"]

    own = ["--plugin", "mine.py", "--method", "whitened", "--store", "birds/features"]
    result = cli.json("reproduce", "fac-2", *own, "--only", "NCM", "--seeds", 1, "--jobs", 0)
    assert [row["name"] for row in result["rows"]] == ["NCM", "whitened, true counts", "whitened, estimated counts"]
    assert result["rows"][1]["figures"]["last"]["mean"] == 100


def test_rows_compete_across_class_orders_but_not_across_protocols(imported):
    rows = fac.sweep({"grid": {"method": "ncm", "k": "true", "protocol": ["8:2", "5:5"]}}, jobs=0).rows
    assert [row.best for row in rows] == [[], []]
    imported("import", save_session("more.npz", [0], "labels", seed=5), "--session", 0)  # so that orders differ in size
    grids = [{"name": "stored", "method": "ncm", "k": "true"}, {"method": "ncm", "k": 1, "class_order": 1}]
    good, poor = fac.sweep({"grid": grids}, jobs=0).rows
    assert good.provenance.sizes != poor.provenance.sizes
    assert ("last" in good.best, "last" in poor.best) == (True, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[data.A]\nstore = 'gone'\n[grid]", "no features in gone"),
        ("[data.A]\nstor = 'features'\n[grid]", "stor"),
        ("[data.A]\n[grid]\ndata = 'B'", "no table [data.B]"),
        ("[grid]\nname = ['a', 'b']", "several names"),
        ("[grid]\nname = ' '", "name has a wrong value"),
        ("[[grid]]\nmethod = 'ncm'\n[[grid]]\nname = 'ncm'", "two rows would be called 'ncm'"),
        ("[[grid]]\n[[grid]]\nclass_order = 1", "with and without class_order"),
        ("[grid]\nclass_order = 'random'", "class_order has a wrong value"),
    ],
)
def test_a_bad_table_is_refused(copied, text, cause):
    Path("sweep.toml").write_text(text)
    assert cause in copied.refuses("sweep", "sweep.toml")


def test_every_table_has_the_default_method(cli):
    project(".", range(12), noise=0.25, sessions=3)
    for name, table in read_published_tables().items():
        rows = fac.reproduce(name, only="revisit", seeds=1, jobs=0).rows
        assert {row.options["protocol"] for row in rows} == {
            (table.run | row.run).get("protocol") for row in table.rows
        }
        assert {(row.options["method"], row.options["k"]) for row in rows} == {("revisit", "true"), ("revisit", "auto")}
        assert all(row.figures for row in rows)


def test_reproduce_adds_a_method_and_picks_rows_by_name(copied):
    def names(**choice):
        return [row.name for row in fac.reproduce("fac-2", seeds=1, jobs=0, settings={"head.width": 50}, **choice).rows]

    assert names(only="ranpac") == ["RanPAC, supervised", "RanPAC"]
    assert names(only="ranpac", without="RanPAC, supervised") == names(only="RanPAC") == ["RanPAC"]
    assert names(only="RanPAC", methods="ncm", without="NCM") == ["RanPAC", "ncm, true counts", "ncm, estimated counts"]
    assert names(only=["RanPAC", "ncm, true counts"], methods="ncm") == ["RanPAC", "ncm, true counts"]
    assert "unknown method 'absent'" in copied.refuses("reproduce", "fac-2", "--method", "absent")
    assert "no row" in copied.refuses("reproduce", "fac-2", "--only", "ncm", "--without", "ncm")
