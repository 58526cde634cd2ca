"""The examples of "Your own method" in the manual, as they stand there, and parts that misbehave."""

import importlib
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import manual
import numpy as np
import pytest
from conftest import COLOURS, blobs, paint_classes, review_file, save_session
from forking import run_elsewhere

import fac
from fac.methods import presets, registry
from fac.project.plugins import load_plugins
from fac.store.root import Store

PAGE = "docs/own-method.md"


@pytest.fixture(autouse=True)
def examples(copied, monkeypatch):
    for kind, text in [block for blocks in manual.sections(PAGE).values() for block in blocks]:
        if kind:
            Path("sweep.toml" if kind == "toml" else text.split()[1]).write_text(text)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def commands(section):
    (lines,) = (text for kind, text in manual.examples(PAGE, section) if not kind)
    return [shlex.split(line)[1:] for line in lines.splitlines()]


def sweep(jobs=0):
    """Unlike the command, this draws no plots."""
    return fac.sweep("sweep.toml", jobs=jobs)


def stored(prefix, sessions=None):
    store = Store("features")
    return store.results.state(store.existing_run(None)[1].steps[:sessions], prefix)


def test_the_pages_commands_find_every_class(cli):
    discover, evaluate = commands("a-first-part")
    cli(*discover)
    assert cli.json(*evaluate)["last"] == 100
    assert cli.json("status")["runs"][0]["settings"]["head.shrinkage"] == 0.5


def test_the_pages_sweep_sets_each_head_its_own_settings():
    assert {row.name: row.figures["last"].mean for row in sweep().rows} == {
        "fac head=linear": 100,
        "fac head=lda head.shrinkage=0.1": 100,
        "fac head=lda head.shrinkage=1.0": 100,
    }


@pytest.mark.parametrize("count", [["--k", "true"], ["--set", "counter=none"]])
def test_the_pages_clusterer_takes_or_finds_the_count(cli, count):
    cli("discover", "--plugin", "my_clusterer.py", "--method", "ncm", "--set", "clusterer=ward", *count)
    assert cli.json("evaluate")["found"] == [4, 3]


def test_a_store_runs_no_code_that_the_user_does_not_name(cli):
    cli("discover", "--plugin", "my_head.py", "--set", "head=lda")
    predict, out = ["predict", "test.npz", "--out", "out.csv"], Path("out.csv")
    assert "--plugin" in run_elsewhere(*predict)[1]
    assert not out.exists()
    assert run_elsewhere("export", "--out", out)[0] == 0
    assert out.read_text("utf-8").count("\n") == 1 + 60
    assert run_elsewhere(*predict, FAC_PLUGIN="my_head.py")[0] == 0
    assert out.read_text("utf-8").count("\n") == 1 + 65


def test_results_follow_an_edit(cli):
    plugin = ["--plugin", "my_head.py"]
    cli("discover", *plugin, "--set", "head=lda")
    sweep()
    edit("my_head.py", "return features @", "return -features @")

    assert "edited" in cli.refuses("evaluate", *plugin)
    assert "head.code" in cli.json("discover", *plugin)["notes"][0]
    assert cli.json("evaluate", *plugin)["last"] < 10
    assert sweep().work.computed == 2


def import_a_sign(at_the_top, in_scores):
    """The head's scores are multiplied by a number from my_lab/deep/sign.py. The folder my_lab has no __init__.py."""
    Path("my_lab/deep").mkdir(parents=True)
    Path("my_lab/deep/sign.py").write_text("SIGN = 1")
    Path("my_lab/deep/__init__.py").write_text("from .sign import SIGN")
    Path("my_lab/unused.py").write_text("SIGN = 1")
    Path("my_helper.py").write_text("from my_lab.deep import SIGN")
    edit("my_head.py", "import fac", f"import fac\n{at_the_top}")
    edit("my_head.py", "return features @", f"{in_scores}\n        return helper.SIGN * features @")


@pytest.mark.parametrize(
    ("at_the_top", "in_scores"),
    [
        ("import my_helper as helper", ""),
        ("", "from my_lab.deep import sign as helper"),
        ("import importlib; helper = importlib.import_module('my_helper')", ""),
    ],
)
def test_results_follow_an_edit_to_an_imported_module(cli, at_the_top, in_scores):
    plugin = ["--plugin", "my_head.py"]
    import_a_sign(at_the_top, in_scores)
    cli("discover", *plugin, "--method", "ncm", "--set", "head=lda")
    sweep()

    edit("my_lab/unused.py", "1", "-1")
    assert cli.json("evaluate", *plugin)["last"] == 100
    assert sweep().work.computed == 0

    edit("my_lab/deep/sign.py", "1", "-1")
    assert "edited" in cli.refuses("evaluate", *plugin)
    cli("discover", *plugin)
    assert cli.json("evaluate", *plugin)["last"] < 10
    assert [row.figures["last"].mean < 10 for row in sweep().rows] == [False, True, True]


def test_a_module_that_was_edited_but_not_imported_anew_counts_as_it_runs(cli):
    def reload_and_discover(*modules):
        for name in modules:
            importlib.reload(sys.modules[name])
        fac.discover(method="ncm", settings={"head": "lda"})
        return fac.evaluate().last

    import_a_sign("import my_lab.deep.sign as helper", "")
    sys.path.append(str(Path.cwd()))
    importlib.import_module("my_head")
    edit("my_lab/deep/sign.py", "1", "-1")
    assert reload_and_discover("my_head") == 100
    assert reload_and_discover("my_lab.deep.sign", "my_head") < 10


def test_a_model_from_before_imports_were_hashed_still_predicts(cli):
    import_a_sign("import my_helper as helper", "")
    load_plugins(["my_head.py"])
    del registry.find_part("head", "lda").digests["imports.code"]
    cli("discover", "--method", "ncm", "--set", "head=lda")
    cli("export", "--model", "model.fac")
    assert len(cli.rows("predict", "test.npz", "--model", "model.fac", "--plugin", "my_head.py")) == 65
    assert cli.json("evaluate", "--plugin", "my_head.py")["last"] == 100


def test_installed_libraries_are_no_part_of_the_key(cli):
    cli("discover", "--plugin", "my_clusterer.py", "--method", "ncm", "--set", "clusterer=ward", "--session", 0)
    assert [name for name in cli.json("status")["runs"][0]["settings"] if "code" in name] == ["clusterer.code"]


@pytest.mark.parametrize("role", ["splitter", "counter", "clusterer"])
def test_a_method_says_which_roles_run(role):
    assert role not in presets.build_method("revisit").active_roles
    assert role in presets.build_method("revisit", {"clusterer": "kmeans"}).active_roles
    assert role in presets.build_method("graph").active_roles


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("import numpy as np", "import nunpy", "my_head.py, line 4"),
        ("def fit(", "def fit((", "SyntaxError"),
        ("def scores", "def score", "needs a method scores"),
        ("@dataclass(frozen=True)\n", "", "must be a dataclass"),
        ('"head", "lda"', '"head", "linear"', "cannot name a new head"),
        ('"head", "lda"', '"memory", "lda"', "choose from clusterer, counter, head, splitter, trainer"),
        ("session.covariance", "session.variance", "Discriminant.fit failed with AttributeError"),
        ('{"weights": weights,', '{"weights": self,', "dict of arrays"),
        (' + state["bias"]', "[:, 1:]", "of shape (120, 6)"),
    ],
)
def test_a_faulty_part_is_named(cli, old, new, cause):
    edit("my_head.py", old, new)
    assert cause in cli.refuses("discover", "--plugin", "my_head.py", "--set", "head=lda")


def test_a_part_may_import_a_neighbour_and_change_its_fields(cli):
    plugin = ["--plugin", "my_head.py"]
    Path("my_sizes.py").write_text("SIZES = (1, 2)")
    edit("my_head.py", "import fac", "import fac, my_sizes")
    edit("my_head.py", "    shrinkage:", "    sizes: tuple[int, ...] = my_sizes.SIZES\n    shrinkage:")
    cli("discover", *plugin, "--set", "head=lda")
    assert cli.json("evaluate", *plugin)["last"] == 100
    edit(
        "my_head.py",
        "    sizes: tuple[int, ...] = my_sizes.SIZES\n    shrinkage: float = 0.1",
        "    shrinkage: float = 0.25",
    )
    cli("discover", *plugin)
    assert cli.json("status")["runs"][-1]["settings"]["head.shrinkage"] == 0.25


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_part_that_kills_its_process_fails_its_own_trial(cli, jobs):
    edit(
        "my_head.py",
        "        covariance = s",
        "        self.shrinkage == 1 and __import__('os')._exit(9)\n        covariance = s",
    )
    rows = sweep(jobs).rows
    assert [row.trials[0].error is None for row in rows] == [True, True, False]
    assert "process died" in rows[2].notes[0]


def test_a_part_defined_in_python_may_call_rows_noise():
    @fac.register("clusterer", "shy")
    @dataclass(frozen=True)
    class Shy:
        def cluster(self, features, k, random):
            return np.where(np.arange(len(features)) % 2, -1, 7 + 3 * (features @ features[0] > 0.7))

    learner, (features, truth) = fac.Learner("ncm", settings={"clusterer": "shy"}), blobs([8, 9])
    learner.learn(*blobs(range(3)))
    assert len(set(zip(learner.learn(features, k=2).categories, truth, strict=True))) == 2


def test_a_named_method_runs_and_follows_an_edit(cli):
    discover, evaluate = commands("naming-a-method")
    cli(*discover)
    assert cli.json(*evaluate)["last"] == 100
    assert not any(each["computed"] for each in cli.json("discover", "--plugin", "my_method.py")["sessions"])

    edit("my_method.py", "64})", "8}, novel_only=False)")
    assert "edited" in cli.refuses(*evaluate)
    cli("discover", "--plugin", "my_method.py")
    step = Store("features").existing_run(None)[1].steps[-1]
    assert (step.method, step.settings["memory.rank"], step.novel_only) == ("mine", 8, False)
    assert "--plugin" in run_elsewhere("evaluate")[1]


def test_named_methods_share_their_stages_in_a_sweep(cli):
    Path("sweep.toml").write_text('plugins = ["my_method.py"]\n[grid]\nmethod = ["mine", "mine-ncm"]\nk = "true"')
    result = sweep()
    assert {row.provenance.settings["head"] for row in result.rows} == {"fecam", "ncm"}
    assert result.work.stages == 1


def test_a_method_on_the_default_one_heeds_its_clusterer(cli):
    edit(
        "my_clusterer.py",
        "import fac",
        'import fac\nfac.register_method("m", base="revisit", settings={"clusterer": "ward"})',
    )
    edit("my_clusterer.py", "return Agg", "return 1 / 0, Agg")
    assert "Ward.cluster failed" in cli.attempt("discover", "--plugin", "my_clusterer.py", "--method", "m").err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"mine", base', '"fac", base', "cannot name a new method"),
        ('base="fac"', 'base="fca"', "unknown method 'fca'"),
        ("memory.rank", "memory.rnk", "did you mean 'memory.rank'"),
        ('{"head": "ncm"}', '"head=ncm"', "needs a dict"),
    ],
)
def test_a_faulty_method_is_named(cli, old, new, cause):
    edit("my_method.py", old, new)
    assert cause in cli.refuses("discover", "--plugin", "my_method.py", "--method", "mine")


def test_a_saved_learner_keeps_its_settings_after_an_edit():
    load_plugins(["my_head.py"])
    learner = fac.Learner("fac", settings={"head": "lda", "head.shrinkage": 0.5})
    learner.learn(*blobs(range(3)))
    learner.save("learner.h5")
    edit("my_head.py", "= 0.1", "= 0.25")
    load_plugins(["my_head.py"])
    fac.Learner.load("learner.h5").save("again.h5")
    assert fac.Learner.load("again.h5").settings["head.shrinkage"] == 0.5


WHITENED = ["--plugin", "my_whitening.py", "--method", "whitened", "--k", "true"]
UNTUNED = ["--plugin", "my_tuning.py", "--method", "tuned", "--k", "true", "--set", "trainer.tune=none"]
SPLIT = ["--plugin", "my_splitter.py", "--method", "fac", "--set", "splitter=threshold"]
COUNTED = ["--plugin", "my_counter.py", "--method", "fac", "--set", "counter=ward-height"]


def test_a_trainers_arrays_pass_from_session_to_session_and_into_a_model(cli):
    discover, evaluate = commands("transforming-the-features")
    cli(*discover, "--session", 1)
    cli(*discover)
    assert cli.json(*evaluate)["last"] == 100
    assert stored("trainer")["trainer.own.class_means"].shape == (13, 32)
    cli("export", "--model", "model.fac")
    assert len({row["category"] for row in cli.rows("predict", "test.npz", "--model", "model.fac")}) == 13
    assert "the trainer 'whitening'" in cli.refuses("export", "--model", "model.onnx")


def test_a_transform_may_narrow_the_features_under_another_head(cli):
    edit("my_whitening.py", '@ state["matrix"]', '@ state["matrix"][:, :20]')
    cli("discover", *WHITENED, "--set", "head=ncm")
    assert stored("gaussians")["gaussians.means"].shape == (13, 20)
    assert cli.json("evaluate")["last"] == 100


def test_a_trainers_rows_follow_review(cli):
    cli("discover", *WHITENED, "--session", 1)
    before = stored("trainer")["trainer.own.class_means"]
    cli("review", "apply", review_file((7, "merge", 6, "", "")))
    cli("discover", *WHITENED)
    after = stored("trainer")["trainer.own.class_means"]
    assert len(after) == 12
    assert np.array_equal(after[7:9], before[8:])

    assert run_elsewhere("review", "undo", 1, "--plugin", "my_whitening.py")[0] == 0
    assert len(stored("trainer")["trainer.own.class_means"]) == 13


def test_all_the_pages_parts_in_one_sweep_on_another_process(cli):
    grid = {"method": "whitened", "splitter": "threshold", "counter": "ward-height", "head": ["trained", "lda"]}
    plugins = ["my_whitening.py", "my_splitter.py", "my_counter.py", "my_head.py"]
    rows = fac.sweep({"plugins": plugins, "grid": grid}, jobs=1).rows
    assert [row.figures["last"].mean for row in rows] == [100, 100]
    assert not any(row.told for row in rows)  # though the splitter has a setting named share


@pytest.mark.parametrize("tune", ["last-block", "all"])
def test_the_pages_trainer_tunes_the_backbone(cli, tiny, monkeypatch, tune):
    paint_classes("photos/birds", COLOURS, each=8)
    Path("my_tuning.py").rename("photos/my_tuning.py")
    monkeypatch.chdir("photos")
    cli("init", "--root", "birds", "--sessions", 2)
    extract, discover, evaluate = commands("tuning-the-backbone")
    cli(*extract, *tiny, "--no-adapt")
    assert cli.json(*discover, "--set", f"trainer.tune={tune}", "--set", "trainer.epochs=2")["notes"] == []
    first, last = stored("backbone", 1), stored("backbone")
    assert ("backbone.cls_token" in last) == (tune == "all")
    assert any(not np.array_equal(first[name], last[name]) for name in last)
    assert cli.json(*evaluate)["last"] == 100


def test_torchs_own_random_numbers_follow_the_seed(cli):
    edit("my_tuning.py", "return {", "return {**torch.nn.Sequential(torch.nn.Linear(2, 2)).state_dict(), ")
    drawn = []
    for seed in (0, 1, 0):
        shutil.rmtree("features/results", ignore_errors=True)
        cli("discover", *UNTUNED, "--seed", seed, "--session", 0)
        drawn.append(stored("trainer")["trainer.own.0.weight"].tolist())
    assert drawn[0] == drawn[2] != drawn[1]


def test_a_trainer_redraws_pseudo_labels_but_no_label_and_empties_no_category():
    @fac.register("trainer", "greedy")
    @dataclass(frozen=True)
    class Greedy:
        def train(self, previous, session):
            return {"categories": np.zeros_like(session.categories)}

    @fac.register("trainer", "swapping")
    @dataclass(frozen=True)
    class Swapping:
        def train(self, previous, session):
            return {"categories": session.known + session.total - 1 - session.categories}

    (features, labels), found, notes = blobs(range(3)), {}, {}
    for name in ("none", "greedy", "swapping"):
        learner = fac.Learner("ncm", settings={"trainer": name})
        assert np.array_equal(learner.learn(features, labels).categories, labels)
        found[name], notes[name] = learner.learn(blobs([8, 9])[0], k=2).categories, learner.notes
    assert np.array_equal(found["swapping"], 7 - found["none"])
    assert np.array_equal(found["greedy"], found["none"])
    assert "empty" in notes["greedy"][0]


def test_a_trainer_is_shown_the_same_whatever_the_truth(cli):
    printing = "print([each for name, each in vars(session).items() if name[0] != '_' and name != 'random'])"
    edit("my_whitening.py", "new = [", f"{printing}; new = [")
    options = ["--plugin", "my_whitening.py", "--method", "whitened", "--session", 1]
    shown = [cli.attempt("discover", *options).out]
    np.savez("bare.npz", features=np.load("s1.npz")["features"][::-1])
    cli("import", "bare.npz", "--session", 1, "--replace")
    shutil.rmtree("features/results")
    shown.append(cli.attempt("discover", *options).out)
    with_truth, without = (text.rpartition("'cpu', []]")[0] for text in shown)
    assert with_truth.count("array") > 10
    assert with_truth == without


def test_the_pages_splitter_tells_known_from_new(cli):
    cli("import", save_session("s3.npz", [0, 1, 20, 21], seed=4), "--session", 3)
    cli("discover", "--method", "fac", "--session", 0)  # which assumes that no known class returns
    (discover,) = commands("splitters")
    last = cli.json(*discover)["sessions"][-1]
    assert (last["in_earlier_categories"], len(last["new_categories"])) == (40, 2)


def test_the_pages_counter_finds_the_counts(cli):
    cli(*commands("counters")[0])
    assert cli.json("evaluate")["found"] == [4, 3]


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ([*SPLIT, "--novel-only"], "splitter was not asked"),
        ([*SPLIT, "--k", 0], "went to the nearest known category"),
        ([*SPLIT, "--k", 3, "--set", "splitter.share=-9"], "called only 0 distinct images new"),
        ([*COUNTED, "--k", "true"], "counter was not asked"),
        (["--plugin", "my_whitening.py", "--set", "trainer=whitening"], "trainer belongs to the stages of"),
        (["--plugin", "my_counter.py", "--set", "counter=ward-height"], "counter belongs to the stages of"),
    ],
)
def test_a_part_is_never_passed_over_in_silence(cli, options, note):
    assert note in cli.json("discover", *options, "--session", 1)["notes"][0]


def test_a_trainer_without_effect_is_noted(cli):
    edit("my_whitening.py", "def transform", "def transfrom")
    edit("my_whitening.py", '"class_weights": self.transform(state, means)', "")
    assert "no effect" in cli.json("discover", *WHITENED, "--set", "head=ncm", "--session", 1)["notes"][0]


@pytest.mark.parametrize(
    ("options", "old", "new", "cause"),
    [
        (WHITENED, "session.features", "session.truth", "my_whitening.py, line 15"),
        (WHITENED, "return {**state,", "{**state,", "must return a dict of arrays, but gave NoneType"),
        (WHITENED, "(state, means)}", "(state, means).T}", "class_weights of shape (6, 32), but gave float32 of shape"),
        (WHITENED, '"class_weights":', '"weights":', "this head needs class_weights"),
        (WHITENED, '"class_means": means', '"class_means": means[1:]', "class_means a row for each of 6"),
        (WHITENED, "{**state,", '{**state, "categories": categories + 1,', "from 0 to 5 for each of its 120 rows"),
        (WHITENED, "        return (f", "        return np.nan * (f", "NaN"),
        (WHITENED, '@ state["matrix"]', '@ state["matrix"][0]', "must return a matrix"),
        (WHITENED, '@ state["matrix"]', '@ state["matrix"][:, : len(state["class_means"])]', "of shape (10, 6)"),
        (WHITENED, "shrinkage: float = 1.0", "tune: str = 'last'", "choose from none, last-block, all"),
        (WHITENED, "shrinkage: float = 1.0", "tune: str = 'all'", "holds imported features"),
        (SPLIT, "return np.where(", "return cosines.max(1) < 0.5  # (", "from -1 to 5 for each of its 80 rows"),
        (COUNTED, "return 1 +", "return 0.5 +", "whole number from 1 to 80, but gave 3.5"),
        (COUNTED, 'return {"height":', 'return {"a/b":', "WardHeight.calibrate must return a dict"),
    ],
)
def test_a_faulty_trainer_splitter_or_counter_is_named(cli, options, old, new, cause):
    edit(options[1], old, new)
    outcome = cli.attempt("discover", *options)
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert cause in outcome.err
