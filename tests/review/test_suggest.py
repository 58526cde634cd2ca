"""Suggested names, from tiny models in both layouts. The OpenCLIP one is taught its colours first."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from browsing import entries, said
from conftest import COLOURS, paint_classes
from PIL import Image
from playwright.sync_api import expect
from safetensors.torch import save_file

import fac
from fac.review.suggest import GENERAL_WORDS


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
    texts = open_clip.tokenize([*COLOURS, *GENERAL_WORDS], 12)
    # A colour's own name fits it best, and the general words next.
    wanted = torch.zeros(len(COLOURS), len(texts)).fill_diagonal_(8)
    wanted[:, len(COLOURS) :] = 4
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(100):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.get_logits(images, texts)[0], wanted.softmax(1)).backward()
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


@pytest.fixture
def begun(cli, tiny, colour_model):
    """A store that began with a list which lacks green. Returns what was printed."""
    Path("names.txt").write_text("\n".join(name.title() for name in COLOURS if name != "green"))
    paint_classes("card", ["red", "green", "blue"], each=8)
    return cli("add", "card", "--names", "names.txt", "--names-model", colour_model, *tiny)


def names_by_folder(cli):
    rows = cli.rows("export", "--all")
    return {(row["id"].split("/")[0], row["name"].split("-")[0], row.get("name_status", "")) for row in rows}


def test_a_list_of_names_is_enough_to_begin_and_holds_for_later_batches(cli, begun):
    assert "perhaps Red (8)" in begun
    assert "No listed name fits new-" in begun
    assert names_by_folder(cli) == {("red", "Red", "suggested"), ("blue", "Blue", "suggested"), ("green", "new", "")}
    assert re.search(r"Red \(\d+%\)", cli("suggest"))
    cli("export", "--folders", "sorted")
    assert len(list(Path("sorted/Red (suggested)").iterdir())) == 8

    categories = {row["id"].split("/")[0]: row["category"] for row in cli.rows("export")}
    assert "has no suggested name" in cli.refuses("review", "accept", categories["red"], categories["green"])
    Path("sheet.csv").write_text(f"category,name,name_status,action\n{categories['red']},Red,suggested,confirm\n")
    cli("review", "apply", "sheet.csv")
    assert "so they are left out" in cli("export", "--format", "xmp", "--out", "keywords")
    assert {path.parent.name for path in Path().rglob("*.xmp")} == {"red"}
    assert "perhaps Yellow (8)" in cli("add", paint_classes("later", ["red", "yellow"], each=8, seed=1))
    assert "Accepted 2 names" in cli("review", "accept")
    assert names_by_folder(cli) == {
        ("red", "Red", ""),
        ("blue", "Blue", ""),
        ("yellow", "Yellow", ""),
        ("green", "new", ""),
    }


def test_accepting_all_names_merges_no_categories(cli, begun):
    red = next(row for row in fac.export().rows if row.name == "Red")
    fac.Review().decide("split", red.category)
    printed = cli("review", "accept")
    assert "Accepted 2 names" in printed
    assert len({row.category for row in fac.export().rows}) == 4

    cli(*printed[printed.index("review accept") :].split(".")[0].split())
    assert len({row.category for row in fac.export().rows}) == 3


def test_the_page_accepts_many_names_as_one_decision(page, cli, begun, server):
    page.goto(server.start())
    expect(page.get_by_text("No listed name fits")).to_have_count(1)
    page.get_by_role("tab", name="Suggested names").click()
    page.get_by_role("button", name="Accept 2 names").click()
    expect(page.get_by_role("tab", name="Suggested names")).to_have_count(0)
    assert names_by_folder(cli) == {("red", "Red", ""), ("blue", "Blue", ""), ("green", "new", "")}
    page.get_by_role("button", name="Undo that").click()
    page.get_by_role("tab", name="Suggested names").click()
    page.get_by_role("checkbox", name="Red").uncheck()
    page.get_by_role("button", name="Accept 1 name").click()
    said(page, "to Blue")
    assert names_by_folder(cli) == {("red", "Red", "suggested"), ("blue", "Blue", ""), ("green", "new", "")}


def test_a_list_or_model_that_cannot_be_used_stops_the_batch_before_it_is_added(cli, checklist):
    paint_classes("card", ["red"])
    assert "absent.txt" in cli.refuses("add", "card", "--names", "absent.txt")
    assert "could not load the model" in cli.refuses("add", "card", "--names", checklist, "--names-model", "card")
    assert "needs a list of names" in cli.refuses("add", "card", "--names-model", "card")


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
    inputs = processor(text=list(COLOURS), images=images, padding=True, return_tensors="pt")
    expected = dict(zip(COLOURS, model(**inputs).logits_per_image.mean(0).softmax(0).tolist(), strict=True))
    assert np.ptp(list(expected.values())) > 0.1
    assert found["scores"] == pytest.approx([expected[name] for name in found["names"]], abs=0.03)
    assert "could not load the model" in cli.refuses("suggest", "--names", checklist, "--model", "few")


UNUSABLE = [
    ("names.txt", "heron\n\nHeron\n", "2 to 20,000 names, and names.txt has 1"),
    ("names.txt", "heron\tArdea\negret\tEgretta", "line 1 has a tab"),
    ("names.csv", "heron\negret\n", "no 'name' column"),
    ("names.csv", "Name;Latin\nheron;Ardea\negret;Egretta\n", "suggestions need photos"),
]


def test_what_cannot_work_is_refused_before_a_model_is_loaded(imported):
    imported("discover", "--session", 1)
    for name, text, cause in UNUSABLE:
        Path(name).write_text(text)
        assert cause in imported.refuses("suggest", "--names", name, "--model", "absent")
