"""Suggested names, from tiny models in both layouts. The OpenCLIP one is taught its colours first."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from browsing import entries, said
from conftest import COLOURS, paint_classes
from PIL import Image
from playwright.sync_api import expect
from safetensors.torch import save_file


@pytest.fixture(scope="module")
def colour_model(tmp_path_factory):
    import open_clip

    folder = tmp_path_factory.mktemp("clip")
    vision = {"image_size": 16, "patch_size": 16, "width": 16, "head_width": 16, "layers": 1}
    config = {
        "embed_dim": 16,
        "vision_cfg": vision,
        "text_cfg": {"context_length": 12, "width": 16, "heads": 1, "layers": 1},
    }
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    torch.manual_seed(0)
    model = open_clip.CLIP(**config)
    preprocess = open_clip.image_transform(16, is_train=False)
    images = torch.stack([preprocess(Image.new("RGB", (16, 16), colour)) for colour in COLOURS.values()])
    texts = open_clip.tokenize([f"a photo of a {name}." for name in COLOURS], 12)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.get_logits(images, texts)[0], torch.arange(len(COLOURS))).backward()
        optimiser.step()
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return f"local-dir:{folder}"


@pytest.fixture
def checklist(cli):
    Path("names.txt").write_text("\n".join(COLOURS))
    return "names.txt"


def test_names_are_suggested_and_offered_but_not_applied(page, cli, photos, server, colour_model, checklist):
    before = cli.rows("export")
    found = cli.json("suggest", "--names", checklist, "--model", colour_model)["suggestions"]
    assert {each["names"][0]: each["category"] for each in found} == photos
    assert all(each["scores"] == sorted(each["scores"], reverse=True) for each in found)
    assert (cli.rows("export"), entries(cli)) == (before, [])

    page.goto(server.start())
    card = page.locator(f"[data-category='{photos['blue']}']")
    expect(card).to_contain_text("A model suggests")
    card.get_by_role("button", name="blue", exact=True).click()
    said(page, f"Renamed new-{photos['blue']} to blue")
    expect(card).not_to_contain_text("A model suggests")


def test_a_model_in_the_layout_of_transformers_gives_its_own_probabilities(cli, tiny, checklist):
    import transformers

    layers = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    letters = [*"abcdefghijklmnopqrstuvwxyz."]
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    config = transformers.CLIPConfig(
        text_config=layers | {"vocab_size": len(words), "eos_token_id": len(words) - 1, "bos_token_id": len(words) - 2},
        vision_config=layers | {"image_size": 224, "patch_size": 112},
    )
    torch.manual_seed(0)
    model = transformers.CLIPModel(config).eval()
    model.logit_scale.data.fill_(4)
    tokeniser = transformers.CLIPTokenizer(vocab={word: number for number, word in enumerate(words)}, merges=[])
    processor = transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokeniser)
    for part in (model, processor):
        part.save_pretrained("model")
    cli("extract", paint_classes("few", ["blue"]), "--session", 0, "--unlabelled", *tiny)
    cli("discover", "--k", 1)

    (found,) = cli.json("suggest", "--names", checklist, "--model", "model")["suggestions"]
    images = [Image.open(path) for path in Path("few/blue").iterdir()]
    inputs = processor(
        text=[f"a photo of a {name}." for name in COLOURS], images=images, padding=True, return_tensors="pt"
    )
    expected = dict(zip(COLOURS, model(**inputs).logits_per_image.softmax(1).mean(0).tolist(), strict=True))
    assert np.ptp(list(expected.values())) > 0.1
    assert found["scores"] == pytest.approx([expected[name] for name in found["names"]], abs=0.03)
    assert "could not load the model" in cli.refuses("suggest", "--names", checklist, "--model", "few")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("names.txt", "heron\n\nHeron\n", "2 to 20,000 names, and names.txt has 1"),
        ("names.txt", "heron\tArdea\negret\tEgretta", "line 1 has a tab"),
        ("names.csv", "heron\negret\n", "no 'name' column"),
        ("names.csv", "Name;Latin\nheron;Ardea\negret;Egretta\n", "suggestions need photos"),
    ],
)
def test_what_cannot_work_is_refused_before_a_model_is_loaded(imported, name, text, cause):
    imported("discover", "--session", 1)
    Path(name).write_text(text)
    assert cause in imported.refuses("suggest", "--names", name, "--model", "absent")
