import platform
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import paint, paint_classes, random_model
from safetensors.torch import save_file

from fac.backbone.int8_blocks import can_quantise, quantise_trunk
from fac.backbone.int8_linear import Int8Linear, has_fast_products
from fac.backbone.split import split
from fac.store.root import Store

CPU = torch.device("cpu")
INT8 = ["--precision", "int8"]


def features(space, key=0):
    session = Store("features").existing_space(space).session(key)
    return session.features(session.items())


def error(found, expected):
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def test_a_space_keeps_int8_and_refuses_to_mix_it(cli, tiny):
    known = [paint_classes("known", ["red", "green"]), "--session", 0, *tiny, "--set", "adapt.keep=1"]
    spring = [paint_classes("spring", ["blue", "yellow"], seed=1), "--session", 1]
    cli("extract", *known, *INT8)
    cli("extract", *known, "--space", "exact", "--precision", "float32")
    cli("extract", *spring, "--space", "exact", "--precision", "float32")
    assert "in int8, adapted on 2 classes" in cli("extract", *spring)
    for key in (0, 1):
        assert 1e-4 < error(features("default", key), features("exact", key)) < 0.05
    assert "--precision float32 does not match" in cli.refuses("extract", *spring, "--precision", "float32")
    assert "--precision int8 does not match" in cli.refuses("extract", *spring, "--space", "exact", *INT8)

    cli("discover", "--novel-only", "--k", 2)
    cli("export", "--model", "birds.fac")
    predict = ["predict", "spring", "--model", "birds.fac"]
    rows = cli.rows(*predict)
    assert rows == cli.rows(*predict, *INT8)
    assert [row["name"] for row in rows] == [row["name"] for row in cli.rows("export", "--session", 1)]
    assert "in int8" in cli.refuses(*predict, "--out", "other.csv", "--precision", "bfloat16")
    assert "whole backbone" in cli.refuses("discover", "--method", "coda-prompt")


def test_a_photos_features_do_not_depend_on_its_batch(cli, tiny):
    options = [*tiny, *INT8, "--no-adapt", "--session", 0, "--unlabelled"]
    cli("extract", paint_classes("many", ["black", "red", "yellow"], each=1), *options)
    paint("one/0.png", "red")
    cli("extract", "one", *options, "--store", "alone")
    alone = Store("alone").existing_space(None).session(0)
    assert error(features(None)[1], alone.features(alone.items())[0]) < 1e-5


@pytest.mark.parametrize("name", ["test_resnet", "test_convnext"])
def test_int8_is_refused_for_other_backbones(cli, name):
    save_file(random_model(name).state_dict(), "w.safetensors")
    words = ["extract", paint_classes("known", ["red", "blue"], each=1), "--session", 0, "--backbone", name, *INT8]
    assert "for plain ViTs" in cli.refuses(*words, "--weights", "w.safetensors", "--image-size", 32)


@pytest.mark.parametrize(
    "variant",
    [{"init_values": 0.5, "reg_tokens": 2}, {"act_layer": "quick_gelu", "pre_norm": True}, {"act_layer": "gelu_tanh"}],
)
def test_each_plain_vit_keeps_its_tokens_despite_a_large_column(variant):
    model = random_model("test_vit", img_size=32, **variant).requires_grad_(False)
    model.pos_embed[..., 7] += 20
    network, images = split(model, 32), torch.randn(3, 3, 32, 32)
    expected = network.trunk(images).numpy()
    found = quantise_trunk(network, CPU)(images).numpy()
    assert error(np.delete(found, 7, 2), np.delete(expected, 7, 2)) < 0.02
    np.testing.assert_array_equal(network.trunk(images), expected)


@pytest.mark.parametrize("variant", [{"qk_norm": True}, {"act_layer": "silu"}, {"norm_layer": "rmsnorm"}])
def test_a_block_with_other_layers_is_not_taken_for_a_plain_one(variant):
    assert not can_quantise(split(random_model("test_vit", img_size=32, **variant), 32))


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="oneDNN is used on x86 alone")
def test_floats_stand_in_for_the_private_operators(cli, tiny, monkeypatch):
    words = ["extract", paint_classes("known", ["red", "blue"]), "--session", 0, *tiny, *INT8, "--no-adapt"]
    assert has_fast_products(CPU)
    cli(*words, "--device", "cpu")
    monkeypatch.setattr(torch.ops, "onednn", SimpleNamespace())
    assert not has_fast_products(CPU)
    cli(*words, "--store", "floats")
    session = Store("floats").existing_space(None).session(0)
    assert error(session.features(session.items()), features(None)) < 0.01


def test_no_pair_of_products_can_saturate_16_bits():
    """CPUs without VNNI add them so. Equal weights and the largest inputs are the worst case."""
    weight = torch.cat([torch.ones(1, 64), -torch.ones(1, 64), torch.zeros(1, 64), torch.randn(500, 64)])
    integer_weight = Int8Linear(weight, None, zero=128, packed=False).integer_weight
    for same_sign in (integer_weight.clamp(min=0), -integer_weight.clamp(max=0)):
        assert 255 * same_sign.unflatten(1, (-1, 2)).sum(2).max() < 2**15
