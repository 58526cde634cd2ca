import argparse
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import paint_classes, random_model
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms import functional as transforms

from fac.backbone.catalogue import CATALOGUE
from fac.backbone.cpu_blocks import speed_up
from fac.backbone.images import load_pixels
from fac.backbone.split import ClassTokenTail, split
from fac.core.types import Item
from fac.store.root import Store


def photos_and_features():
    session = Store("features").existing_space(None).session(0)
    items = session.items()
    pixels = np.stack([load_pixels(item, 32, 0.875) for item in items])
    images = transforms.normalize(
        torch.tensor(pixels).permute(0, 3, 1, 2) / 255, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    )
    return images, torch.tensor(session.features(items))


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name not in ("dinov2_vitb14", "dinov2_vits14")])
def test_a_local_checkpoint_gives_the_features_that_timm_gives(cli, name):
    model = random_model(CATALOGUE[name].timm_name, **({"img_size": 32} if "vit" in name else {}))
    # As DINO's and iBOT's training scripts save it.
    tensors = {f"module.backbone.{key}": value for key, value in model.state_dict().items()}
    torch.save(
        {"teacher": tensors | {"module.head.mlp.0.weight": torch.ones(2)}, "args": argparse.Namespace()}, "w.pth"
    )
    options = [
        "--backbone",
        name,
        "--weights",
        "w.pth",
        "--image-size",
        32,
        "--precision",
        "float32",
        "--device",
        "cpu",
    ]
    cli("extract", paint_classes("known", ["red", "blue"], each=2), "--session", 0, "--no-adapt", *options)
    Path("w.pth").unlink()

    images, features = photos_and_features()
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
        cli("extract", *options, flag, *["--set", "adapt.full_classes=3"] * (flag == "--adapt"), "--space", flag[2:])
        space = Store("features").existing_space(flag[2:])
        rows = torch.nn.functional.normalize(torch.tensor(space.session(0).features(space.session(0).items())))
        cosines, same = rows @ rows.T, torch.block_diag(*[torch.ones(4, 4)] * 3).bool()
        margins.append(cosines[same].mean() - cosines[~same].mean())
    assert margins[1] > margins[0]
    assert 0 < sum(array.size for array in space.adapter().values()) < sum(p.numel() for p in model.parameters())


def test_adapting_can_use_the_proxy_anchor_loss(cli, tiny):
    options = [paint_classes("known", ["red", "green", "blue"]), "--session", 0, *tiny, "--set", "adapt.full_classes=3"]
    cli("extract", *options, "--space", "cosine")
    cli("extract", *options, "--space", "anchor", "--set", "adapt.loss=proxy-anchor")
    cosine, anchor = (Store("features").space(name).adapter()["mlp.fc1.weight"] for name in ("cosine", "anchor"))
    assert np.abs(cosine - anchor).max() > 1e-4
    assert "adapt.loss=cosine" in cli.refuses("extract", *options, "--space", "anchor", "--set", "adapt.loss=cosine")


def test_few_classes_keep_a_small_part_of_the_tuning(cli, tiny):
    options = [paint_classes("known", ["red", "blue"]), "--session", 0, *tiny]
    start, steps = load_file(tiny[3])["blocks.5.mlp.fc1.weight"].numpy(), []
    for full in (2, 4):
        cli("extract", *options, "--set", f"adapt.full_classes={full}", "--space", full)
        steps.append(Store("features").existing_space(str(full)).adapter()["mlp.fc1.weight"] - start)
    assert np.abs(steps[0]).max() > 1e-3
    np.testing.assert_allclose(steps[1], steps[0] / 4, atol=1e-6)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_rearranged_blocks_give_the_same_features(dtype, error):
    model, images = random_model("test_vit", img_size=32).requires_grad_(False), torch.randn(3, 3, 32, 32)
    expected = model(images)
    speed_up(model, dtype)
    assert (model.to(dtype)(images.to(dtype)) - expected).norm() < error * expected.norm()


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
