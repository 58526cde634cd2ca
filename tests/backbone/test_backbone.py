import argparse
import os
import platform
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from conftest import paint_classes, random_model
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms import functional as transforms

from fac.backbone.catalogue import CATALOGUE
from fac.backbone.cpu_blocks import speed_up
from fac.backbone.hardware import choose_hardware, has_bfloat16_instructions
from fac.backbone.images import load_pixels
from fac.backbone.split import ClassTokenTail, split
from fac.core.types import Item
from fac.extraction.adaptation import choose_share_to_keep
from fac.store.root import Store


def photos_and_features(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)):
    session = Store("features").existing_space(None).session(0)
    items = session.items()
    pixels = np.stack([load_pixels(item, 32, 0.875, fit="auto") for item in items])
    images = transforms.normalize(torch.tensor(pixels).permute(0, 3, 1, 2) / 255, mean, std)
    return images, torch.tensor(session.features(items))


# DINO's larger ViT is built as its smaller one is.
@pytest.mark.parametrize("name", [name for name in CATALOGUE if "dinov2" not in name and name != "dino_vitb16"])
def test_a_local_checkpoint_gives_the_features_that_timm_gives(cli, monkeypatch, name):
    if "vit" in name:  # two blocks show as much as twelve
        monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth=2))
    model = random_model(CATALOGUE[name].timm_name, **({"img_size": 32} if "vit" in name else {}))
    # As DINO's and iBOT's training scripts save it.
    tensors = {f"module.backbone.{key}": value for key, value in model.state_dict().items()}
    torch.save(
        {"teacher": tensors | {"module.head.mlp.0.weight": torch.ones(2)}, "args": argparse.Namespace()}, "w.pth"
    )
    options = ["--backbone", name, "--weights", "w.pth", "--image-size", 32]
    options += ["--precision", "float32", "--device", "cpu"]
    cli("extract", paint_classes("known", ["red", "blue"], each=2), "--session", 0, "--no-adapt", *options)
    Path("w.pth").unlink()

    images, features = photos_and_features(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    with torch.no_grad():
        expected = model(images)
    assert (features - expected).norm() < 1e-4 * expected.norm()


@pytest.mark.parametrize("name", ["test_vit", "test_vit3", "test_resnet", "test_convnext"])
def test_adapting_tunes_the_last_block_alone_and_tightens_classes(cli, name):
    model = random_model(name, **({"img_size": 32} if "vit" in name else {}))
    save_file(model.state_dict(), "w.safetensors")
    options = [paint_classes("known", ["red", "blue", "cyan"]), "--session", 0, "--backbone", name]
    options += ["--weights", "w.safetensors", "--image-size", 32]
    margins = []
    for flag in ("--no-adapt", "--adapt"):
        cli("extract", *options, flag, *["--set", "adapt.keep=1"] * (flag == "--adapt"), "--space", flag[2:])
        space = Store("features").existing_space(flag[2:])
        rows = torch.nn.functional.normalize(torch.tensor(space.session(0).features(space.session(0).items())))
        cosines, same = rows @ rows.T, torch.block_diag(*[torch.ones(4, 4)] * 3).bool()
        margins.append(cosines[same].mean() - cosines[~same].mean())
    assert margins[1] > margins[0]
    assert 0 < sum(array.size for array in space.adapter().values()) < sum(p.numel() for p in model.parameters())
    # Had anything else been tuned, the stored block would not give the stored features.
    split(model, 32).tunable.load_state_dict(
        {key: torch.tensor(array) for key, array in space.adapter().items()}, strict=False
    )
    recipe, items = space.origin().recipe, space.session(0).items()
    pixels = torch.tensor(np.stack([load_pixels(item, 32, recipe.crop, fit=recipe.fit) for item in items]))
    with torch.no_grad():
        expected = model(transforms.normalize(pixels.permute(0, 3, 1, 2) / 255, recipe.mean, recipe.std))
    assert (torch.tensor(space.session(0).features(items)) - expected).norm() < 0.05 * expected.norm()


def test_adapting_can_use_the_proxy_anchor_loss(cli, tiny):
    options = [paint_classes("known", ["red", "green", "blue"]), "--session", 0, *tiny, "--set", "adapt.keep=1"]
    cli("extract", *options, "--space", "cosine")
    cli("extract", *options, "--space", "anchor", "--set", "adapt.loss=proxy-anchor")
    cosine, anchor = (Store("features").space(name).adapter()["mlp.fc1.weight"] for name in ("cosine", "anchor"))
    assert np.abs(cosine - anchor).max() > 1e-4
    assert "adapt.loss=cosine" in cli.refuses("extract", *options, "--space", "anchor", "--set", "adapt.loss=cosine")


@pytest.mark.parametrize(
    ("count", "each", "mislabelled", "share"),
    [(20, 10, 0, 0.5), (20, 10, 0.2, 0.8), (20, 10, 0.4, 1), (20, 300, 0, 0.25), (20, 300, 0.2, 0.4), (4, 10, 0, 0.04)],
)
def test_less_tuning_is_kept_for_easy_classes_few_classes_and_many_images(count, each, mislabelled, share):
    classes = np.tile(np.arange(count), each)
    looks_like = np.where(np.arange(len(classes)) < mislabelled * len(classes), (classes + 1) % count, classes)
    assert choose_share_to_keep(np.eye(count, dtype=np.float32)[looks_like], classes, 20) == pytest.approx(share)


def test_few_classes_keep_a_small_part_of_the_tuning(cli, tiny):
    options = [paint_classes("known", ["red", "blue"]), "--session", 0, *tiny]
    start, steps = load_file(tiny[3])["blocks.5.mlp.fc1.weight"].numpy(), []
    for name, setting, share in [("all", "keep=1", 1), ("part", "full_classes=4", 0.25)]:
        cli("extract", *options, "--set", f"adapt.{setting}", "--space", name)
        space = Store("features").existing_space(name)
        assert space.origin().recipe.adaptation.settings.keep == share
        steps.append(space.adapter()["mlp.fc1.weight"] - start)
    assert np.abs(steps[0]).max() > 1e-3
    np.testing.assert_allclose(steps[1], steps[0] / 4, atol=1e-6)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_rearranged_blocks_give_the_same_features(dtype, error):
    model, images = random_model("test_vit", img_size=32).requires_grad_(False), torch.randn(3, 3, 32, 32)
    expected = model(images)
    speed_up(model, dtype)
    assert (model.to(dtype)(images.to(dtype)) - expected).norm() < error * expected.norm()


@pytest.mark.parametrize("has_mkl", [True, False])
def test_rearranged_blocks_take_batches_of_any_size(monkeypatch, has_mkl):
    if not has_mkl:
        monkeypatch.setattr(torch.ops, "mkl", SimpleNamespace())
    model, images = random_model("test_vit", img_size=32).requires_grad_(False), torch.randn(4, 3, 32, 32)
    expected = model(images)
    speed_up(model, torch.float32)
    for count in (2, 4, 1, 4):
        torch.testing.assert_close(model(images[:count]), expected[:count], atol=1e-4, rtol=1e-4)


def missing(operator):
    return None


def with_another_argument(operator):
    return lambda *arguments: operator(*arguments, "one too many")


def with_another_meaning(operator):
    return lambda first, *rest: operator(-first, *rest)


def packs(dtype):
    model = random_model("test_vit", img_size=32).requires_grad_(False)
    speed_up(model, dtype)
    return not isinstance(model.blocks[0].mlp.fc1, torch.nn.Linear)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="oneDNN's operators are used on x86 alone")
@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-5), ("bfloat16", 0.03)])
@pytest.mark.parametrize("change", [missing, with_another_argument, with_another_meaning])
@pytest.mark.parametrize("name", ["_reorder_linear_weight", "_linear_pointwise"])
def test_extraction_goes_on_without_a_private_operator(cli, tiny, monkeypatch, name, change, precision, error):
    dtype = getattr(torch, precision)
    if dtype == torch.bfloat16 and not has_bfloat16_instructions():
        pytest.skip("this CPU has no bfloat16 instructions")
    words = ["extract", paint_classes("known", ["red", "blue"]), "--session", 0, *tiny, "--no-adapt"]
    words += ["--device", "cpu", "--precision", precision]
    assert packs(dtype)
    cli(*words)
    _, expected = photos_and_features()
    shutil.rmtree("features")

    operators = {key: getattr(torch.ops.mkldnn, key) for key in ("_reorder_linear_weight", "_linear_pointwise")}
    if changed := change(operators.pop(name)):
        operators[name] = changed
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    assert not packs(dtype)
    cli(*words)
    assert (photos_and_features()[1] - expected).norm() < error * expected.norm()


@pytest.mark.parametrize("has_them", [False, True])
@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("private", ["there", "missing", "changed"])
def test_bfloat16_is_chosen_where_torch_can_tell_of_its_instructions(monkeypatch, has_them, public, private):
    for name in ("get_capabilities", "_is_avx512_bf16_supported"):
        monkeypatch.delattr(torch.cpu, name, raising=False)
    if public:
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_them}, raising=False)
    if private != "missing":
        check = (lambda: has_them) if private == "there" else (lambda core: has_them)
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", check, raising=False)
    is_known = public or private == "there"
    assert choose_hardware("cpu").dtype == (torch.bfloat16 if has_them and is_known else torch.float32)


@pytest.mark.parametrize(
    "variant",
    [{}, {"reg_tokens": 2, "no_embed_class": True}, {"pre_norm": True}, {"class_token": False, "global_pool": "avg"}],
)
def test_a_vits_trunk_gives_the_input_of_its_last_block(variant):
    model, images, given = random_model("test_vit", img_size=32, **variant), torch.randn(3, 3, 32, 32), []
    network = split(model, 32)
    model.blocks[-1].register_forward_pre_hook(lambda _, tokens: given.extend(tokens))
    model(images)
    assert torch.equal(network.trunk(images), given[0])


def test_the_class_token_shortcut_has_the_whole_blocks_gradients():
    model = random_model("test_vit", img_size=32, init_values=0.5)
    network, images = split(model, 32), torch.randn(3, 3, 32, 32)
    assert isinstance(network.tail, ClassTokenTail)
    parameters, direction = list(network.tunable.parameters()), torch.randn(network.width)
    whole, short = (
        torch.autograd.grad((features @ direction).sum(), parameters)
        for features in (model(images), network.tail(network.trunk(images)))
    )
    for expected, actual in zip(whole, short, strict=True):
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


def test_the_crop_is_the_fields_usual_one(tmp_path):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(12, 18, 3), dtype=np.uint8)).resize((600, 400))
    image.save(tmp_path / "a.png")
    expected = transforms.center_crop(transforms.resize(image, 256, transforms.InterpolationMode.BICUBIC), 224)
    assert np.abs(load_pixels(Item("a", str(tmp_path / "a.png")), 224, 0.875) - np.array(expected, int)).max() <= 1


def test_a_checkpoint_with_a_tensor_missing_is_refused(cli, tiny):
    tensors = random_model("test_vit", img_size=32).state_dict()
    del tensors["blocks.2.mlp.fc1.weight"]
    save_file(tensors, "w.safetensors")
    words = ["extract", paint_classes("known", ["red", "blue"]), "--session", 0, *tiny, "--weights", "w.safetensors"]
    assert "missing, such as blocks.2.mlp.fc1.weight" in cli.refuses(*words)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--backbone", "dino_vits61"], "did you mean 'dino_vits16'"),
        (["--backbone", "?"], "choose from"),
        (["--image-size", 8], "image size cannot be 8"),
        (["--image-size", 40], "--image-size 32"),
        (["--precision", "float8"], "precision"),
    ],
)
def test_a_backbone_that_cannot_be_built_is_refused(cli, tiny, words, cause):
    assert cause in cli.refuses("extract", paint_classes("known", ["red", "blue"]), "--session", 0, *tiny, *words)


def test_a_failed_download_says_what_to_do(cli):
    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        do_GET = do_HEAD

    paint_classes("known", ["red", "blue"])
    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": "hub", "no_proxy": "*"}
        command = [sys.executable, "-m", "fac", "extract", "known", "--session", "0", "--backbone", "dino_vitb16"]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        hub.shutdown()
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "could not download" in line
    assert "--weights" in line
    assert not Path("features").exists()
