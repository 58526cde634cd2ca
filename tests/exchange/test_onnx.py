"""A model as ONNX gives, in onnxruntime, what `fac predict` gives."""

import json
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from conftest import COLOURS, blobs, paint, paint_classes, random_model, save_session, settings_flags
from manual import ROOT, examples
from safetensors.torch import save_file

import fac
from fac.backbone.images import load_pixels
from fac.core.recipe import Recipe
from fac.core.types import Item
from fac.exchange.formats.onnx_model import TRACEABLE
from fac.exchange.predictor import Predictor
from fac.learner.classification import predict_probabilities
from fac.runs.finished_run import FinishedRun

# A method, and settings that keep it quick, for each head. Photos try the default one, and the prototype heads
# share their classifier.
METHODS = {
    "mixture": ("revisit", {}),
    "subspace": ("graph", {}),
    "linear": ("fac", {"head.min_steps": 40, "head.bias": True}),
    "trained": ("proxy-anchor", {"trainer.epochs": 2, "trainer.width": 16}),
    "fecam": ("fecam", {}),
    "ranpac": ("ranpac", {"head.width": 50}),
}


def opened(path):
    model = onnxruntime.InferenceSession(path)
    return model, {key: json.loads(text) for key, text in model.get_modelmeta().custom_metadata_map.items()}


@pytest.fixture
def overlapping(cli, request):
    """Classes so close that the heads are in doubt, where a wrong formula would show."""
    # Among classes any closer, the default head would call no image unfamiliar.
    noise = 0.8 if "[mixture]" in request.node.name else 1.5
    cli("import", save_session("s0.npz", range(4), "labels", noise=noise), "--session", 0)
    cli("import", save_session("s1.npz", range(4, 7), seed=1, noise=noise), "--session", 1)
    return cli


@pytest.mark.parametrize("head", sorted(set(TRACEABLE["head"]) - {"lenient-subspace", "ncm", "cosine"}))
def test_each_head_alone_agrees_with_predict(overlapping, head):
    method, settings = METHODS[head]
    overlapping("discover", "--method", method, "--novel-only", "--k", 3, *settings_flags(settings))
    overlapping.decide((0, "name", "é鷺"), (1, "merge", 2), (3, "junk"))
    features = blobs(range(10), each=6, seed=2, noise=1.5)[0]
    np.savez("later.npz", features=features)
    rows = fac.predict("later.npz").rows
    assert "onnxruntime" in overlapping("export", "--model", "head.onnx")

    model, facts = opened("head.onnx")
    outputs = ["category", "confidence", "unfamiliar", "probabilities"]
    categories, confidence, is_unfamiliar, probabilities = model.run(outputs, {"features": features})
    names = dict(zip(facts["ids"], facts["names"], strict=True))
    assert [(category, names[category]) for category in categories] == [(row.category, row.name) for row in rows]
    np.testing.assert_allclose(confidence, [row.confidence for row in rows], atol=1e-4)
    statuses = np.array([row.status for row in rows])
    is_junk = np.isin(categories, facts["junk"])
    np.testing.assert_array_equal(is_junk, statuses == "junk")
    np.testing.assert_array_equal(is_unfamiliar & ~is_junk, statuses == "unfamiliar")
    assert is_unfamiliar.any() == (head in ("mixture", "subspace"))
    predictor = Predictor.from_run(FinishedRun("features", None))
    assert predictor.method.settings["head"] == head
    np.testing.assert_allclose(
        probabilities, predict_probabilities(predictor.method, predictor.model, features), atol=1e-4
    )
    assert facts["recipe"] is None


@pytest.fixture
def shallow(cli, tiny, monkeypatch):
    """The options for the small ViT with only two blocks, since each block takes a second to trace."""
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth=2))
    save_file(random_model("test_vit", img_size=32).state_dict(), "vit.safetensors")
    return [*tiny, "--weights", "vit.safetensors"]


def tune_backbone(monkeypatch, parameters):
    """As a trainer would have, in a fraction of its time."""
    learnt = FinishedRun.model
    monkeypatch.setattr(FinishedRun, "model", lambda *arguments: replace(learnt(*arguments), backbone=parameters))


def test_the_manuals_program_sorts_photos_as_predict_does(cli, shallow, capsys, monkeypatch):
    exact = ["--precision", "float32"]
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, *shallow, *exact)
    cli("extract", paint_classes("spring", ["blue", "yellow"], seed=1), "--session", 1, *exact)
    cli("discover", "--novel-only", "--k", 2)
    tune_backbone(monkeypatch, {"norm.bias": np.linspace(-0.2, 0.2, 64, dtype=np.float32)})
    for colour in COLOURS:
        paint(f"photos/{colour}.jpg", colour, seed=200)
    rows = cli.rows("predict", "photos", *exact)

    (_, commands), (_, program) = examples("docs/export.md", "sort-photos-without-fac", "run-it")
    cli(*commands.splitlines()[-1].split()[1:])
    made = {}
    exec(program, made)
    printed = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    _, names, confidence, is_unfamiliar = zip(*printed, strict=True)
    assert list(names) == [row["name"] for row in rows]
    np.testing.assert_allclose(np.array(confidence, float), [float(row["confidence"]) for row in rows], atol=2e-3)
    assert list(is_unfamiliar) == [str(row["status"] == "unfamiliar") for row in rows]
    for made["fit"] in ("auto", "crop", "pad"):
        expected = load_pixels(Item(id="", path="photos/red.jpg"), 32, made["crop"], fit=made["fit"])
        np.testing.assert_array_equal(made["square"]("photos/red.jpg"), expected)
    assert list(made["facts"]["recipe"]) == [field.name for field in fields(Recipe)]
    assert [path.name for path in Path().glob("*onnx*")] == ["birds.onnx"]
    assert made["facts"]["recipe"]["weights_path"] == "vit.safetensors"
    assert str(ROOT).encode() not in Path("birds.onnx").read_bytes()
    assert "is for onnxruntime" in cli.refuses("predict", "photos", "--model", "birds.onnx", "--out", "new.csv")


def test_a_run_in_int8_is_written_with_its_backbone_in_float32(cli, shallow):
    cli(
        "extract",
        paint_classes("known", ["red", "green"]),
        "--session",
        0,
        *shallow,
        "--no-adapt",
        "--precision",
        "int8",
    )
    cli("discover")
    cli("export", "--model", "birds.onnx")
    rows = cli.rows("predict", "known")
    pixels = np.stack([load_pixels(Item(id="", path=row["path"]), 32, 0.95) for row in rows])
    (categories,) = opened("birds.onnx")[0].run(["category"], {"pixels": pixels})
    assert categories.tolist() == [int(row["category"]) for row in rows]


def refusal(cli):
    return cli.refuses("export", "--model", "model.onnx", "--out", "new.csv")


def test_fixed_cameras_are_refused(cli, tiny):
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, "--fixed-camera", *tiny)
    cli("discover")
    assert "fixed camera" in refusal(cli)


def test_moved_weights_name_the_command_that_takes_them(cli, tiny):
    Path("old.safetensors").write_bytes(tiny[3].read_bytes())
    known = paint_classes("known", ["red", "green"])
    cli("extract", known, "--session", 0, "--no-adapt", *tiny, "--weights", "old.safetensors")
    cli("discover")
    Path("old.safetensors").rename("new.safetensors")
    assert "--weights to fac discover" in refusal(cli)


def test_a_head_of_ones_own_is_refused(overlapping):
    @fac.register("head", "untraceable")
    @dataclass
    class Mine:
        def fit(self, previous, session):
            return {"means": session.means}

        def scores(self, state, features):
            return features @ state["means"].T

    overlapping("discover", "--method", "ncm", "--set", "head=untraceable")
    assert "the head 'untraceable'" in refusal(overlapping)


def test_a_trainer_of_ones_own_without_a_transform_is_written(overlapping):
    weights = blobs(range(4), each=1)[0]

    @fac.register("trainer", "weights-only")
    @dataclass
    class Mine:
        def train(self, previous, session):
            return {"class_weights": weights, "is_first": True}

    overlapping("discover", "--session", 0, "--method", "ncm", "--set", "trainer=weights-only", "--set", "head=trained")
    overlapping("export", "--model", "mine.onnx")
    assert opened("mine.onnx")[0].run(["category"], {"features": weights})[0].tolist() == [0, 1, 2, 3]


def test_prompts_an_unknown_trainer_and_a_missing_library_are_refused(overlapping, monkeypatch):
    overlapping("discover", "--method", "ncm")
    with monkeypatch.context() as patch:
        tune_backbone(patch, {"prompts.keys": np.ones(3)})
        assert "prompts" in refusal(overlapping)
    with monkeypatch.context() as patch:
        patch.setitem(TRACEABLE, "trainer", ("proxy",))
        assert "the trainer 'none'" in refusal(overlapping)
    monkeypatch.setattr("fac.core.extras.find_spec", lambda module: None)
    assert "[onnx]" in refusal(overlapping)


def test_a_faulty_trace_is_not_written(overlapping, monkeypatch):
    overlapping("discover", "--method", "ncm")

    def embed(self, state, features):
        return -features if torch.is_tensor(features) else features

    monkeypatch.setattr("fac.methods.trainers.frozen.Frozen.embed", embed)
    assert "other answers" in refusal(overlapping)
    monkeypatch.setattr(torch.onnx, "export", Mock(side_effect=RuntimeError("no such operator\nand a page of advice")))
    assert "cannot trace it: no such operator" in refusal(overlapping)


def test_a_model_of_facs_own_opens_under_any_name(overlapping):
    overlapping("discover", "--method", "ncm")
    overlapping("export", "--model", "model.fac")
    Path("model.fac").rename("model.onnx")
    assert overlapping.rows("predict", "s1.npz", "--model", "model.onnx") == overlapping.rows("predict", "s1.npz")
