"""One suite over every method, on cached features and on photos."""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from conftest import COLOURS, QUICK, SEED, blobs, paint_classes, settings_flags
from safetensors.numpy import load_file
from sklearn.metrics import adjusted_rand_score

import fac
from fac.compute.engines import choose_engine
from fac.core.progress import silent
from fac.learner.classification import classify
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.presets import PRESETS, build_method
from fac.methods.protocols import TrainingTask
from fac.methods.trainers.promptccd import PromptCCD
from fac.runs.computing.loader import Loader
from fac.runs.finished_run import FinishedRun
from fac.store.root import Store

CACHED = {name: (name, {}) for name in ["revisit", "graph", "fac", "proxy-anchor", "ncm", "fecam", "ktrfr"]}
CACHED |= {"vb-cgcd": ("vb-cgcd", {}), "ranpac": ("ranpac", {"head.width": 200})}
TUNING = ["frost", "lwf", "slca", "coda-prompt", "drncd", "gm", "happy", "metagcd", "promptccd"]
CACHED |= {name: (name, {"trainer.tune": "none"}) for name in TUNING}
CACHED |= {name: (name, {"trainer.tune": "none", "trainer.epochs": 30}) for name in ["frost", "drncd", "gm"]}
CACHED |= {loss: ("ncm", {"clusterer": loss}) for loss in ["pairwise", "self-distillation", "rank-statistics"]}
CACHED |= {loss: ("proxy-anchor", {"trainer.loss": loss}) for loss in ["arcface", "proxy-nca++"]}


# Enough to move a backbone's weights. A trainer that tunes one makes the clusters anew.
BRIEF = {"head.min_steps": 40, "clusterer.epochs": 2, "trainer.hidden": 16, "trainer.episodes": 1}
BRIEF |= {f"trainer.{name}": 2 for name in ["epochs", "first_epochs", "labelled_epochs", "inner_steps", "outer_steps"]}


def quick(method, settings, shorter=QUICK):
    names = build_method(method, settings).settings
    return {name: value for name, value in shorter.items() if name in names} | settings


def discover_briefly(method, settings):
    return ["discover", "--method", method, "--k", 2, "--novel-only", *settings_flags(quick(method, settings, BRIEF))]


@pytest.fixture(params=CACHED)
def choice(request):
    method, settings = CACHED[request.param]
    return method, quick(method, settings)


def test_the_suite_and_the_help_have_every_method(cli):
    assert {method for method, _ in CACHED.values()} == set(PRESETS)
    assert all(name in "".join(cli("discover", "--help").split()) for name in PRESETS)


def test_a_saved_and_resumed_run_is_the_unbroken_one(copied, choice):
    method, settings = choice
    learner = fac.Learner(method, seed=3, settings=settings)
    options = ["--method", method, "--seed", 3, "--k", "true", "--novel-only", *settings_flags(settings)]
    for session, k in enumerate([None, 4, 3]):
        file = np.load(f"s{session}.npz")
        expected = learner.learn(file["features"], file.get("labels"), k=k, novel_only=True)
        copied("discover", "--session", session, *options)
        assert [int(row["category"]) for row in copied.rows("export")] == expected.categories.tolist()
    expected, rows = learner.predict(np.load("test.npz")["features"]), copied.rows("predict", "test.npz")
    assert [int(row["category"]) for row in rows] == expected.categories.tolist()
    assert [float(row["confidence"]) for row in rows] == pytest.approx(expected.confidence, abs=1e-4)
    assert len(copied.json("status")["runs"]) == 1
    assert copied.json("evaluate")["last"] > 70


@pytest.mark.parametrize("case", ["one row a class", "n < d", "duplicates", "all negative", "one image"])
def test_degenerate_sessions(choice, case):
    options = {"one row a class": {"each": 1}, "n < d": {"each": 3, "width": 200}, "duplicates": {"noise": 0}}.get(
        case, {}
    )
    learner, k = fac.Learner(choice[0], settings=choice[1]), 1 if case == "one image" else 3
    (known, truth), (new, _) = blobs(range(4), **options), blobs(range(4, 7), **options)
    if case == "all negative":
        known, new = -np.abs(known), -np.abs(new)
    learner.learn(known, truth)
    found = learner.learn(new[: 1 if case == "one image" else None], k=k, novel_only=True)
    predicted = learner.predict(np.vstack([known, new]))
    assert set(found.categories) == set(range(4, 4 + k))
    assert np.all((predicted.confidence >= 0) & (predicted.confidence <= 1))
    # Nothing puts LwF's or DRNCD's old and new weights on one scale, which shows where all rows share a direction.
    if choice[0] not in ("lwf", "drncd") or case != "all negative":
        assert np.mean(predicted.categories[: len(truth)] == truth) >= 0.75


@pytest.mark.parametrize("name", ["proxy-anchor", "happy", "gm", "vb-cgcd"])
def test_a_splitter_that_is_told_of_no_new_class_finds_none(name):
    method, settings = CACHED[name]
    learner, (features, truth) = fac.Learner(method, settings=quick(method, settings)), blobs(range(4), seed=1)
    learner.learn(*blobs(range(4)))
    assert learner.learn(features, k=0).categories.tolist() == truth.tolist()


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("fac", {"head.learning_rate": 1e6, "head.weight_decay": 1e6}),
        ("lwf", {"trainer.tune": "none", "trainer.head_learning_rate": 1e6, "trainer.weight_decay": 1e6}),
    ],
)
def test_training_that_diverges_is_an_error(method, settings):
    with pytest.raises(fac.FacError, match="diverged"):
        fac.Learner(method, settings=quick(method, settings)).learn(*blobs(range(4)))


def test_slcas_own_schedule_for_the_linear_head_learns_the_classes():
    head = {"samples": 256, "min_steps": 0, "centre": False, "bias": True, "start": "random", "ridge": 1e-4}
    learner = fac.Learner("fac", settings={f"head.{name}": value for name, value in head.items()})
    learner.learn(*blobs(range(12)))
    assert learner.score(*blobs(range(12), seed=1)) == 1


def test_the_seed_decides_a_trained_method():
    def confidence(seed):
        learner = fac.Learner("proxy-anchor", seed=seed, settings={"trainer.epochs": 2})
        learner.learn(*blobs(range(4), noise=2))
        return learner.predict(blobs(range(4), noise=2, seed=1)[0]).confidence.tolist()

    assert confidence(1) == confidence(1) != confidence(2)


def proxy_stream(settings):
    learner = fac.Learner(
        "proxy-anchor", settings={"trainer.batch_size": 32, "trainer.width": 64, "trainer.epochs": 15, **settings}
    )
    learner.learn(*blobs(range(24), width=64))
    return learner


def test_proxy_anchor_tells_old_from_new_over_several_sessions():
    learner = proxy_stream({})
    for seed, classes in enumerate([range(18, 30), range(24, 36)], 1):
        features, truth = blobs(classes, seed=seed, width=64)
        assert adjusted_rand_score(truth, learner.learn(features).categories) > 0.8
    features, truth = blobs(range(36), seed=9, width=64)
    assert adjusted_rand_score(truth, learner.predict(features).categories) > 0.8


def test_proxy_anchor_says_when_its_threshold_finds_nothing():
    def second_session(**settings):
        learner = fac.Learner("proxy-anchor", settings={"trainer.epochs": 2, "splitter.fine": False, **settings})
        learner.learn(*blobs(range(6)))
        features, truth = blobs(range(3, 9), seed=1)
        return (learner.learn(features).categories >= 6), truth >= 6, learner.notes

    said_new, _, notes = second_session(**{"splitter.threshold": -0.5})
    assert not said_new.any()
    assert "no image was new" in notes[0]
    said_new, is_new, _ = second_session(**{"splitter.initial": "mixture"})
    assert said_new.tolist() == is_new.tolist()


def test_exemplars_and_distillation_guard_the_old_classes():
    def kept(exemplars, distillation=0):
        learner = proxy_stream(
            {"trainer.exemplars": exemplars, "trainer.distillation": distillation, "trainer.later_rate": 1}
        )
        features, truth = blobs([0, *range(24, 40)], seed=1, width=64)
        learner.learn(features, truth)
        features, truth = blobs(range(24), seed=2, width=64, noise=1)
        return np.mean(np.array(learner.names)[learner.predict(features).categories] == truth.astype(str))

    assert min(kept("proxies"), kept("statistics"), kept("none", 10)) > kept("none")


def test_supervised_runs_take_truth_as_labels(copied):
    copied("discover", "--method", "ncm", "--supervised")
    assert {(row["status"], row["name"] == row["truth"]) for row in copied.rows("export")} == {("labelled", True)}
    assert "--supervised True, not False" in copied.json("discover", "--unsupervised")["notes"][0]
    assert "labelled" not in {row["status"] for row in copied.rows("export")}
    copied("discover", "--supervised")
    assert "is supervised" in copied("evaluate")
    copied("discover", "--method", "fecam")
    assert "is supervised" not in copied("evaluate")


def test_a_stand_in_for_views_is_reported_until_there_are_some(imported):
    words = ["discover", "--method", "ktrfr", "--k", "true", "--set", "clusterer.epochs=5"]
    for _ in range(2):
        assert "in sessions 1, 2, there are no augmented views" in imported(*words)
    for session in (1, 2):
        file = dict(np.load(f"s{session}.npz"))
        np.savez("more.npz", **file, views=np.stack([file["features"] + 0.1, file["features"] - 0.1], 1))
        imported("import", "more.npz", "--session", session, "--replace")
    (note,) = imported.json(*words)["notes"]
    assert "augmented views 0, not 2" in note
    np.savez("more.npz", **file, views=np.stack([file["features"]] * 2, 1))
    imported("import", "more.npz", "--session", 2)
    assert [finding["computed"] for finding in imported.json(*words)["sessions"]] == [False, False, True]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--method", "lwf"], "trainer.tune=none"),
        (["--set", "head=trained"], "uses what a trainer learns"),
        (["--method", "vb-cgcd", "--set", "head=trained"], "uses what a trainer learns"),
        (["--method", "proxy-anchor", "--set", "trainer.loss=triplet"], "trainer.loss cannot be"),
        (["--method", "ranpac", "--set", "head.width=100000"], "head.width cannot be"),
    ],
)
def test_methods_that_cannot_run_are_refused(copied, words, cause):
    assert cause in copied.refuses("discover", *words)


def test_a_method_that_must_be_told_the_count_says_so(copied):
    assert "give --k" in copied.attempt("discover", "--method", "vb-cgcd").err


def test_true_counts_and_supervision_need_truth(imported):
    imported("import", "s2.npz", "--session", 2, "--replace", "--unlabelled")
    np.savez("bare.npz", features=blobs([20])[0])
    imported("import", "bare.npz", "--session", 3)
    for words in (["--k", "true"], ["--supervised"]):
        assert "session 3 has no true classes" in imported.refuses("discover", *words)


def extract_photos(weights):
    setup = fac.init(paint_classes("all", COLOURS, each=8), sessions=3)
    fac.extract(
        setup.manifest, root=setup.root, backbone="test_vit", weights=weights, image_size=32, adapt=False, views=1
    )


@pytest.fixture(scope="module")
def extracted_once(tmp_path_factory, tiny):
    with chdir(folder := tmp_path_factory.mktemp("photos")):
        extract_photos(tiny[3])
    return folder


@pytest.fixture
def photos(cli, extracted_once):
    """A store of its own, on photos that the tests share."""
    shutil.copytree(extracted_once / "features", "features")
    Path("all").symlink_to(extracted_once / "all")
    return cli


def tuned():
    store = Store("features")
    return store.results.state(store.existing_run(None)[1].steps, "backbone.")


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("lwf", {"clusterer": "pairwise"}),
        ("slca", {}),
        ("slca", {"clusterer": "self-labelling", "trainer.tune": "all"}),
        ("slca", {"clusterer": "kmeans"}),
        ("frost", {}),
        ("proxy-anchor", {"trainer.tune": "last-block", "trainer.epochs": 12}),
        ("drncd", {}),
        ("gm", {}),
        ("happy", {}),
        ("metagcd", {}),
        ("promptccd", {"trainer.refit": 1, "trainer.learning_rate": 1e-3}),
    ],
)
def test_tuning_belongs_to_the_run(photos, tiny, method, settings):
    words = discover_briefly(method, settings)
    space = {path: path.read_bytes() for path in Path("features/spaces").rglob("*.h5")}
    photos(*words, "--session", 1)
    photos(*words, "--session", 2)
    resumed, pretrained = tuned(), load_file(tiny[3])

    moved = {name for name, array in pretrained.items() if (array != resumed.get(f"backbone.{name}", array)).any()}
    assert "blocks.5.mlp.fc1.weight" in moved
    assert ("patch_embed.proj.weight" in moved) == (settings.get("trainer.tune") == "all")
    assert space == {path: path.read_bytes() for path in Path("features/spaces").rglob("*.h5")}

    for result in Path("features/results").iterdir():
        result.unlink()
    photos(*words, "--session", 2)
    for name, array in tuned().items():
        np.testing.assert_array_equal(array, resumed[name])
    assert photos.json("evaluate")["old"] == 100


def test_proxy_anchor_leaves_the_backbone_alone_while_it_warms_up(photos, tiny):
    settings = {"trainer.tune": "all", "trainer.epochs": 2, "trainer.warm_up": 2}
    photos("discover", "--method", "proxy-anchor", "--session", 0, *settings_flags(settings))
    pretrained = load_file(tiny[3])
    assert len(tuned()) > 10
    for name, array in tuned().items():
        np.testing.assert_array_equal(array, pretrained[name.removeprefix("backbone.")])


def test_coda_prompt_adds_components_and_changes_nothing_else(photos):
    words = discover_briefly("coda-prompt", {"trainer.components": 3})
    photos(*words, "--session", 1)
    earlier = tuned()
    photos(*words, "--session", 2)
    assert set(earlier) == {f"backbone.prompts.{name}" for name in ("keys", "attention", "components")}
    for name, grown in tuned().items():
        assert grown.shape[:2] == (5, 9)
        np.testing.assert_array_equal(grown[:, :6], earlier[name])
        assert np.abs(np.linalg.norm(grown[:, 6:].reshape(15, -1), axis=1) - 1).max() > 1e-4  # they start at length 1


def test_promptccd_prompts_in_training_alone_and_keeps_its_best_checkpoint(photos):
    store = Store("features")
    loader, space = Loader(store, store.space(None), "last-block", "cpu", silent), store.space(None)

    def trained(session, state, weights, gaussians, **settings):
        items = space.session(session).items()
        images = loader.images(items, space.features(items), 1).with_weights(weights)
        classes = 2 * session + np.unique([item.truth for item in items], return_inverse=True)[1]
        task = TrainingTask(images, classes, classes < 0, classes < 2, gaussians, None, choose_engine("cpu"))
        state = PromptCCD(hidden=16, exemplars=2, **{"epochs": 2} | settings).train(state, task, SEED, print).state
        return state, images.network.weights(), GaussianMemory().update(gaussians, images.features, classes)

    def have_same_weights(one, other):
        return [np.array_equal(one[1][name], other[1][name]) for name in one[1]]

    first = trained(0, {}, {}, None, refit=1)
    assert not any(name.startswith("prompts") for name in first[1])
    assert not any(have_same_weights(first, trained(0, {}, {}, None, refit=2)))  # which never prompts

    one_epoch = trained(1, *first, epochs=1)
    assert all(have_same_weights(one_epoch, trained(1, *first)))
    assert not any(have_same_weights(one_epoch, trained(1, *first, checkpoint=0)))
    assert one_epoch[0]["prototypes"].shape[0] == 4
    assert not np.allclose(one_epoch[0]["prototypes"][:2], first[0]["prototypes"], atol=1e-5)  # embedded again


def test_exemplars_follow_a_review(photos):
    words = discover_briefly("gm", {})
    photos(*words, "--session", 1)
    photos.decide((3, "merge", 2))
    photos(*words, "--session", 2)
    run = FinishedRun("features", None)
    truth = {item.hash: item.truth for session in run.space.sessions() for item in session.items()}
    model = run.model(run.history(), "cpu")
    assert model.trainer["exemplars"].shape[:2] == (5, 10)
    assert [{truth[content.tobytes().hex()] for content in row} for row in model.trainer["exemplars"][:2]] == [
        {name} for name in model.labels[:2]
    ]


def test_drncd_goes_on_learning_the_labelled_images_alone(photos):
    def learnt(exemplars):
        photos(*discover_briefly("drncd", {"trainer.exemplars": exemplars}))
        run = FinishedRun("features", None)
        return run, run.model(run.history(), "cpu")

    (_, without), (run, model) = learnt(0), learnt(20)
    kept = [{content.tobytes().hex() for content in row if content.any()} for row in model.trainer["exemplars"]]
    labelled = run.space.session(0).items()
    assert kept == [{item.hash for item in labelled if item.label == name} for name in model.labels]
    assert np.abs(model.proxies[:2] - without.proxies[:2]).max() > 1e-5  # which turn only by rounding


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("slca", {}),
        ("coda-prompt", {}),
        (
            "promptccd",
            {
                "trainer.learning_rate": 1e-3,
                "trainer.refit": 1,
                "trainer.checkpoint": 0,
                "trainer.tune": "prompted-block",
                "trainer.epochs": 2,
                "trainer.exemplars": 4,
            },
        ),
    ],
)
def test_predict_and_the_probe_use_the_runs_own_backbone(photos, method, settings):
    settings = {"trainer.learning_rate": 0.03, "trainer.epochs": 5} | settings
    photos(*discover_briefly(method, settings))
    run = FinishedRun("features", None)
    method, model, items = run.method(), run.model(run.history(), "cpu"), run.space.session("test").items()
    images = Loader(run.store, run.space, method.trainer.tune, "cpu", silent).images(items, run.space.features(items))
    cached, tuned = (
        classify(method, model, seen.features).confidence for seen in (images, images.with_weights(model.backbone))
    )

    predicted = {row["id"]: float(row["confidence"]) for row in photos.rows("predict", "all")}
    assert np.abs([predicted[item.id] for item in items] - tuned).max() < 0.2 * np.abs(cached - tuned).max()
    assert [probe["linear"] for probe in photos.json("evaluate", "--probe")["probes"]] == [100] * 3
    np.save("x.npy", images.features)
    assert "needs photos" in photos.refuses("predict", "x.npy", "--out", "x.csv")


def test_tokens_spare_the_photos(cli, tiny):
    extract_photos(tiny[3])
    words = discover_briefly("slca", {})
    Path("all").rename("away")
    assert "put it back" in cli.attempt(*words).err
    Path("away").rename("all")
    cli("extract", "--keep-tokens")
    Path("all").rename("away")
    cli(*words)
    assert cli.json("evaluate")["test_images"] == 12


def test_discover_and_evaluate_can_be_told_where_the_checkpoint_has_moved(cli, tiny):
    Path("a.safetensors").write_bytes(tiny[3].read_bytes())
    extract_photos("a.safetensors")
    words = discover_briefly("frost", {})
    for command, old, new in [(words, "a", "b"), (["evaluate"], "b", "c")]:
        Path(f"{old}.safetensors").rename(f"{new}.safetensors")
        assert f"{old}.safetensors" in cli.attempt(*command).err
        cli(*command, "--weights", f"{new}.safetensors")
    assert cli.json("evaluate")["found"] == [2, 2]
