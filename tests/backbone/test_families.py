"""Each family of backbones, and each layout of checkpoint, against its own library on a tiny random model."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from conftest import paint_classes, random_model
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import save_file
from timm.data import create_transform

from fac.backbone.catalogue import CATALOGUE
from fac.backbone.images import preprocess
from fac.backbone.loading import load_backbone
from fac.core.errors import FacError
from fac.core.recipe import Recipe
from fac.core.types import Item
from fac.extraction.encoders import reopen_encoder
from fac.store.root import Store

SIZE = 56
SHAPE = {"embed_dim": 32, "depth": 2, "num_heads": 2, "patch_size": 14}
IMAGES = torch.randn(2, 3, SIZE, SIZE, generator=torch.Generator().manual_seed(1))
DINOV2, REGISTERS = "vit_small_patch14_dinov2", "vit_small_patch14_reg4_dinov2"
DINOV3 = "vit_small_patch16_dinov3"


@pytest.fixture
def shrunk(tmp_path, monkeypatch):
    """Every ViT's name stands for a tiny one of its kind."""
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **arguments: create(name, **SHAPE | arguments))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Gives the folder in which a repository's files count as downloaded. No other can be."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def snapshot(repository, revision="main"):
        root = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
        (folder := root / "snapshots" / ("0" * 40)).mkdir(parents=True)
        (root / "refs").mkdir()
        (root / "refs" / revision).write_text(folder.name)
        return folder

    return snapshot


def saved(tensors):
    save_file(tensors, "w.safetensors")
    return Path("w.safetensors")


def saved_by_transformers(kind, **options):
    import transformers

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 14}
    kind = getattr(transformers, kind)
    model = kind(kind.config_class(**shape | {"image_size": SIZE} | options)).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained("saved")
    return model if kind.__name__.endswith("Model") else model.base_model, Path("saved/model.safetensors")


def assert_gives(network, expected):
    torch.testing.assert_close(network.tail(network.trunk(IMAGES)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        (DINOV2, "Dinov2ForImageClassification", {"image_size": 98}),
        (REGISTERS, "Dinov2WithRegistersModel", {"image_size": 98}),
        (f"{DINOV3}_qkvb", "DINOv3ViTModel", {"num_register_tokens": 4, "intermediate_size": 128}),
        (
            "vit_small_plus_patch16_dinov3_qkvb",
            "DINOv3ViTModel",
            {"num_register_tokens": 4, "intermediate_size": 128, "use_gated_mlp": True, "hidden_act": "silu"},
        ),
        (
            "mae_vitb16",
            "ViTMAEForPreTraining",
            {"intermediate_size": 128, "mask_ratio": 0.0, "layer_norm_eps": 1e-6, "decoder_num_hidden_layers": 1},
        ),
    ],
)
@pytest.mark.filterwarnings("error:.*has no place")
def test_a_checkpoint_of_transformers_gives_its_class_token(shrunk, name, kind, options):
    theirs, path = saved_by_transformers(kind, **options)
    assert_gives(load_backbone(name, path, SIZE)[0], theirs(IMAGES).last_hidden_state[:, 0])


def test_a_siglip_of_transformers_gives_its_pooled_output(shrunk):
    theirs, path = saved_by_transformers("SiglipVisionModel", intermediate_size=128, hidden_act="gelu")
    assert_gives(load_backbone("siglip_vitb16", path, SIZE)[0], theirs(IMAGES).pooler_output)


def test_registers_are_refused_where_they_have_no_place_unless_a_space_was_made_so(shrunk):
    theirs, path = saved_by_transformers("Dinov2WithRegistersModel")
    with pytest.raises(FacError, match=f"register tokens.*--backbone {REGISTERS}$"):
        load_backbone("dinov2_vits14", path, SIZE)

    earlier = Recipe("dinov2_vits14", str(path), "", SIZE, 0.875, (0,) * 3, (1,) * 3, "token")
    theirs.embeddings.register_tokens.data = torch.empty(1, 0, 32)
    assert_gives(load_backbone("dinov2_vits14", path, SIZE, earlier=earlier)[0], theirs(IMAGES).pooler_output)


def test_dinov3s_biases_are_left_out_only_where_they_are_zero(shrunk, capsys):
    theirs, path = saved_by_transformers("DINOv3ViTModel", num_register_tokens=4, intermediate_size=128)
    with pytest.raises(FacError, match=f"--backbone {DINOV3}_qkvb$"):
        load_backbone(DINOV3, path, SIZE)

    for name, parameter in theirs.named_parameters():
        if name.endswith(("q_proj.bias", "v_proj.bias")):
            parameter.zero_()
    theirs.save_pretrained(path.parent)
    assert_gives(load_backbone(DINOV3, path, SIZE)[0], theirs(IMAGES).pooler_output)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("key", ["norm_pre.weight", "attn_pool.latent", "fc_norm.weight", "dist_token", "blocks.2.x"])
def test_a_part_of_a_backbone_that_has_no_place_is_refused(shrunk, key):
    path = saved(random_model(DINOV2, img_size=SIZE).state_dict() | {key: torch.ones(32)})
    with pytest.raises(FacError, match=f"it has {key}"):
        load_backbone(DINOV2, path, SIZE)


def test_an_unknown_part_is_named_and_a_head_is_not(shrunk):
    extras = {"prompts": torch.ones(32), "projector.0.weight": torch.ones(32)}
    with pytest.warns(UserWarning, match="no place for prompts in"):
        load_backbone(DINOV2, saved(random_model(DINOV2, img_size=SIZE).state_dict() | extras), SIZE)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (DINOV3, {"global_pool": "token"}),
        ("eva02_tiny_patch14_224", {}),
        ("vit_pe_core_tiny_patch16_384", {}),
        ("vit_small_patch16_rope_mixed_224", {}),
        ("beit_base_patch16_224", {}),
    ],
)
def test_a_vit_with_relative_positions_is_adapted_and_shows_its_patches(cli, shrunk, name, options):
    model = random_model(name, img_size=SIZE, **options).requires_grad_(False)
    words = ["--backbone", name, "--weights", saved(model.state_dict()), "--image-size", SIZE, "--precision", "float32"]
    words += ["--set", "adapt.keep=1", "--set", "adapt.epochs=2", "--set", "adapt.scale=1", "--device", "cpu"]
    cli("extract", paint_classes("known", ["red", "blue"], each=2), "--session", 0, *words)
    space = Store("features").existing_space(None)
    recipe, items = space.origin().recipe, space.session(0).items()
    pixels = np.stack([preprocess(item, recipe, 0) for item in items])
    images = torch.tensor((pixels / 255 - recipe.mean) / recipe.std).float().permute(0, 3, 1, 2)

    frozen = model(images)
    model.blocks[-1].load_state_dict({key: torch.tensor(array) for key, array in space.adapter().items()})
    error = (torch.tensor(space.session(0).features(items)) - model(images)).norm()
    assert error < 0.1 * (frozen - model(images)).norm()

    encoder = reopen_encoder(recipe, space.adapter(), {}, None, "cpu", "float32")
    assert encoder.network.is_vit
    patches = np.concatenate([batch.rows for batch in encoder.patches(items)])
    expected = torch.cat([model(images)[:, None], model.forward_features(images)[:, model.num_prefix_tokens :]], 1)
    np.testing.assert_allclose(patches, expected, atol=2e-3, rtol=2e-3)


def test_an_earlier_dinov3_space_keeps_its_pooling_and_its_tokens(shrunk):
    model = random_model(DINOV3, img_size=SIZE).requires_grad_(False)
    _, recipe = load_backbone(DINOV3, saved(model.state_dict()), SIZE)
    network = reopen_encoder(replace(recipe, pooling="avg", revision=1), {}, {}, None, "cpu", "float32").network
    assert_gives(network, model(IMAGES))
    assert network.token_values == network.width


def test_an_earlier_space_with_registers_keeps_its_grid_of_positions(shrunk):
    tensors = random_model(REGISTERS, img_size=98).state_dict()
    _, recipe = load_backbone(REGISTERS, saved(tensors), SIZE)
    model = reopen_encoder(replace(recipe, revision=1), {}, {}, None, "cpu", "float32").network.model
    expected = timm.layers.resample_abs_pos_embed(tensors["pos_embed"], (4, 4), num_prefix_tokens=0, antialias=False)
    torch.testing.assert_close(model.pos_embed, expected)


def test_a_recipes_later_fields_change_its_digest_only_where_they_are_used():
    recipe = Recipe("a", None, "b", 224, 0.875, (0.5,) * 3, (0.5,) * 3, "token")
    assert recipe.digest() == "c2d24b2c891785800c84982abf9b0b07c1fcce5ca6f45e0d40f2af9995b94e9c"  # as stores hold it
    changes = [{}, {"crop_mode": "squash"}, {"interpolation": "bilinear"}, {"revision": 2}, {"precision": "int8"}]
    assert len({replace(recipe, **change).digest() for change in changes}) == len(changes)


@pytest.mark.parametrize("interpolation", ["bicubic", "bilinear"])
@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
def test_a_repository_of_timm_is_shown_timms_pixels(tmp_path, hub, crop_mode, interpolation):
    model = random_model(DINOV3, img_size=SIZE, global_pool="token", **SHAPE).requires_grad_(False)
    config = {"input_size": (3, SIZE, SIZE), "crop_pct": 0.875, "crop_mode": crop_mode, "interpolation": interpolation}
    config |= {"mean": (0.2, 0.4, 0.6), "std": (0.5,) * 3}
    folder = hub("lab/birds", "v2")
    content = {"architecture": DINOV3, "model_args": SHAPE, "pretrained_cfg": config | {"fixed_input_size": True}}
    (folder / "config.json").write_text(json.dumps(content))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    network, recipe = load_backbone("hf-hub:lab/birds@v2", None, None)
    assert_gives(network, model(IMAGES))

    image = Image.fromarray(np.random.default_rng(0).integers(64, 192, size=(96, 192, 3), dtype=np.uint8))
    image.save(tmp_path / "a.png")
    expected = create_transform(**config, normalize=False)(image).permute(1, 2, 0).numpy()
    assert np.abs(preprocess(Item("a", str(tmp_path / "a.png")), recipe, 0).astype(int) - expected).max() <= 1


def test_a_timm_name_brings_its_own_way_of_resizing(shrunk):
    name = "vit_base_patch16_clip_384.laion2b_ft_in1k"
    assert load_backbone(name, saved(random_model(name, img_size=SIZE).state_dict()), SIZE)[1].crop_mode == "squash"


def open_clip_repository(folder, tower, quick_gelu=False, **preprocessing):
    text = {"context_length": 4, "vocab_size": 8, "width": 8, "heads": 1, "layers": 1}
    model = {"embed_dim": 16, "quick_gelu": quick_gelu, "vision_cfg": tower, "text_cfg": text}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": model, "preprocess_cfg": preprocessing}))
    return model


CLIP_TOWER = {"image_size": SIZE, "layers": 2, "width": 32, "head_width": 8, "patch_size": 14}


@pytest.mark.parametrize(
    ("tower", "quick_gelu"),
    [
        (CLIP_TOWER, False),
        (CLIP_TOWER, True),
        ({"image_size": SIZE, "timm_model_name": "test_convnext", "timm_pool": "", "timm_proj": "linear"}, False),
    ],
)
@pytest.mark.filterwarnings("error:.*has no place")
def test_a_repository_of_open_clip_gives_its_image_tower(hub, tower, quick_gelu):
    import open_clip

    folder = hub("lab/clip")
    (folder / "config.json").write_text('{"model_type": "clip"}')
    torch.manual_seed(0)
    clip = open_clip.CLIP(**open_clip_repository(folder, tower, quick_gelu, resize_mode="squash", mean=[0.1] * 3))
    torch.save(clip.eval().requires_grad_(False).state_dict(), folder / "open_clip_pytorch_model.bin")
    network, recipe = load_backbone("hf-hub:lab/clip", None, None)

    clip.visual.proj, clip.visual.head = None, torch.nn.Identity()
    assert_gives(network, clip.encode_image(IMAGES))
    assert network.tunable is not None
    assert (recipe.image_size, recipe.crop, recipe.crop_mode, recipe.mean) == (SIZE, 1, "squash", (0.1,) * 3)


def test_a_repository_that_cannot_be_followed_is_refused(hub):
    open_clip_repository(hub("lab/pooled"), CLIP_TOWER | {"pool_type": "avg"})
    (hub("lab/other") / "config.json").write_text('{"model_type": "dinov2"}')
    (hub("lab/later") / "config.json").write_text('{"architecture": "vit_of_tomorrow"}')
    causes = {"pooled": "it sets pool_type", "other": "neither timm nor", "later": "upgrade timm", "no ne": "the name"}
    for name, cause in causes.items():
        with pytest.raises(FacError, match=cause):
            load_backbone(f"hf-hub:lab/{name}", None, None)


def test_pickled_weights_that_hold_more_than_tensors_are_refused(shrunk):
    torch.save(random_model(DINOV2, img_size=SIZE).state_dict() | {"path": Path()}, "w.bin")
    with pytest.raises(FacError, match="more than tensors"):
        load_backbone(DINOV2, Path("w.bin"), SIZE)


def test_a_space_finds_its_weights_in_the_repository_that_it_was_made_from(shrunk, hub):
    entry = CATALOGUE["mae_vitb16"]
    recipes = []
    for seed, repository in enumerate([entry.earlier_repository, entry.repository]):
        tensors = random_model(entry.timm_name, seed, img_size=SIZE).state_dict()
        save_file(tensors, hub(repository) / "model.safetensors")
        recipes.append(load_backbone("mae_vitb16", None, SIZE)[1])
    assert recipes[0] != recipes[1]
    assert [load_backbone("mae_vitb16", None, SIZE, earlier=recipe)[1] for recipe in recipes] == recipes


def test_a_torchvision_whose_operators_do_not_load_still_imports():
    """Its usual build is in that state beside torch's CPU build."""
    program = """
import torch, unittest.mock
torch.ops.load_library = unittest.mock.Mock(side_effect=OSError("libc10_cuda.so: no such file"))
import fac.backbone.loading, torchvision
assert not torchvision.extension._has_ops()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
