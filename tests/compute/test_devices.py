"""The torch path against the CPU's: on CPU tensors everywhere, and on a GPU where there is one."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import QUICK, SEED, blobs, no_notes, paint_classes, random_model

import fac
from fac.backbone.decoding import decode, open_decoder
from fac.backbone.encoder import Encoder
from fac.backbone.hardware import choose_hardware
from fac.backbone.loading import load_backbone
from fac.backbone.split import split
from fac.compute.engines import CpuEngine, FaissGpuEngine, TorchEngine
from fac.compute.lloyd import faiss_lloyd
from fac.compute.vectors import l2_normalise, softmax
from fac.core.recipe import Recipe
from fac.methods.clustering.kmeans import KMeans
from fac.methods.heads.linear import LinearHead
from fac.methods.heads.subspace import SubspaceHead
from fac.methods.inputs.points import Points
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.protocols import TrainingSet
from fac.sources.folders import list_folder
from fac.store.root import Store

_RECIPE = Recipe("", None, "", 224, 1, (0.5,) * 3, (0.5,) * 3, "token")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu), pytest.param("faiss", marks=needs_gpu)])
def engine(request):
    if request.param != "faiss":
        return TorchEngine(request.param)
    if not find_spec("faiss") or not __import__("faiss").get_num_gpus():
        pytest.skip("faiss-gpu is not installed")
    return FaissGpuEngine()


@pytest.fixture
def data():
    rows, classes = blobs(range(12), noise=1.2, width=80)
    return l2_normalise(rows), classes


def test_neighbours_and_k_means(engine, data):
    rows = data[0]
    for ours, expected in zip(engine.nearest(rows, 4), CpuEngine().nearest(rows, 4), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
    ours, expected = (
        KMeans(restarts=1).cluster(Points(rows, tested), 12, SEED, no_notes) for tested in (engine, CpuEngine())
    )
    np.testing.assert_array_equal(ours, expected)


@pytest.mark.skipif(not find_spec("faiss"), reason="faiss is not installed")
@pytest.mark.parametrize("iterations", [1, 2, 50])
def test_all_starts_at_once_end_where_faiss_takes_each(data, iterations):
    starts = data[0][:36].reshape(3, 12, -1)
    ours, theirs = CpuEngine().lloyd(data[0], starts, iterations), faiss_lloyd(data[0], starts, iterations)
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-5)


@pytest.mark.parametrize("iterations", [1, 50])
def test_k_means_in_blocks_is_the_same(engine, data, iterations, monkeypatch):
    starts = data[0][:36].reshape(3, 12, -1)
    expected = CpuEngine().lloyd(data[0], starts, iterations)
    monkeypatch.setattr("fac.compute.lloyd.MOST_PAIRS", 1)
    monkeypatch.setattr("fac.compute.lloyd.PAIRS_PER_BLOCK", 12 * 50)
    ours = engine.lloyd(data[0], starts, iterations)
    np.testing.assert_array_equal(ours.clusters, expected.clusters)
    np.testing.assert_allclose(ours.squared_distances, expected.squared_distances, atol=1e-5)


def test_statistics(engine, data):
    def learnt(arrays):
        first = GaussianMemory(rank=8).update(None, data[0][:150], data[1][:150], arrays)
        return GaussianMemory(rank=8).update(first, data[0][150:], data[1][150:], arrays)

    ours, expected = learnt(engine.backend), learnt(CpuEngine().backend)
    for name in ("counts", "means", "spreads", "scatter", "variances"):
        np.testing.assert_allclose(getattr(ours, name), getattr(expected, name), atol=1e-5)


@pytest.mark.parametrize(
    "head", [SubspaceHead(), LinearHead(min_steps=40, bias=True), LinearHead(min_steps=40, replay=False)]
)
def test_heads(engine, data, head):
    gaussians, beliefs = GaussianMemory().update(None, *data), []
    for tested in (engine, CpuEngine()):
        there = replace(gaussians, backend=tested.backend)
        state = head.fit({}, TrainingSet(*data, data[1] < 6, there), SEED)
        beliefs.append([head.classifier(state, there)(data[0], learnt).probabilities for learnt in (None, data[1])])
    np.testing.assert_allclose(*beliefs, atol=2e-3)


@pytest.mark.parametrize("method", ["revisit", "graph", "fac"])
def test_the_whole_loop(engine, method, monkeypatch):
    found = []
    for tested in (engine, CpuEngine()):
        monkeypatch.setattr("fac.estimator.learner.choose_engine", lambda device, tested=tested: tested)
        learner = fac.Learner(method, settings={"head.min_steps": QUICK["head.min_steps"]} if method == "fac" else {})
        learner.learn(*blobs(range(6)))
        learner.learn(blobs(range(6, 11), seed=1)[0], k=5 if method == "fac" else None)
        found.append(learner.predict(blobs(range(11), seed=2)[0]).categories)
    assert len(set(zip(*found, strict=True))) == len(set(found[0])) == 11


def test_a_row_of_zeros_and_huge_logits_are_safe_in_torch():
    assert l2_normalise(torch.tensor([[0.0, 0.0], [3e30, 4e30]])).flatten().tolist() == pytest.approx([0, 0, 0.6, 0.8])
    assert softmax(torch.tensor([[1e9, 0.0]])).flatten().tolist() == pytest.approx([1, 0])


@needs_gpu
def test_photos_on_a_gpu(cli, tiny):
    found = []
    for device in ("cuda", "cpu"):
        where = ["--device", device, "--store", device]
        cli("extract", paint_classes("known", ["red", "green"], each=8), "--session", 0, *tiny, *where)
        cli("extract", paint_classes("spring", ["blue", "cyan"], each=8), "--session", 1, *where)
        cli("discover", "--novel-only", "--k", 2, *where)
        assert len({row["name"] for row in cli.rows("predict", "spring", *where)}) == 2
        session = Store(device).existing_space(None).session(1)
        found.append(l2_normalise(session.features(session.items())))
    assert np.vecdot(*found).min() > 0.99


def test_a_full_card_gets_fewer_images_at_a_time(tiny):
    encoder = Encoder(*load_backbone(tiny[1], tiny[3], 32), choose_hardware("cpu", "float32"))
    pixels, tried = np.random.default_rng(0).integers(256, size=(11, 32, 32, 3), dtype=np.uint8), []

    def with_room_for(most, tokens):
        tried.append(len(tokens))
        if len(tokens) > most:
            raise torch.OutOfMemoryError
        return encoder.tail(tokens)

    expected = encoder.run(pixels, encoder.tail)
    np.testing.assert_allclose(encoder.run(pixels, partial(with_room_for, 3)), expected, atol=1e-5)
    assert tried == [11, 5, 2, 2, 2, 2, 2, 1]
    with pytest.raises(torch.OutOfMemoryError):
        encoder.run(pixels, partial(with_room_for, 0))


@needs_gpu
def test_a_card_that_is_really_full():
    encoder = Encoder(split(random_model("vit_tiny_patch16_224"), 224), _RECIPE, choose_hardware("cuda"))
    pixels = np.random.default_rng(0).integers(256, size=(128, 224, 224, 3), dtype=np.uint8)
    expected = encoder.run(pixels, encoder.tail)
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 80e6) / torch.cuda.mem_get_info()[1])
    try:
        found = encoder.run(pixels, encoder.tail)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert np.vecdot(l2_normalise(found), l2_normalise(expected)).min() > 0.99


def test_several_threads_embed_as_one_does(cli, tiny):
    paint_classes("photos", ["red", "green", "blue"], each=25)
    found, usual = [], torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            options = ["--no-adapt", "--precision", "float32", "--device", "cpu", "--store", threads]
            cli("extract", "photos", "--session", 0, *tiny, *options)
            assert torch.get_num_threads() == threads
            session = Store(str(threads)).existing_space(None).session(0)
            found.append(session.features(session.items()))
    finally:
        torch.set_num_threads(usual)
    np.testing.assert_allclose(*found, atol=1e-5)


def test_other_processes_decode_as_this_one_does(cli):
    items = list_folder(Path(paint_classes("photos", ["red", "blue"], each=2)))[0]
    Path(items[1].path).write_text("no photo")
    with open_decoder(1) as elsewhere:
        found, expected = (how(items, _RECIPE, 1, 0) for how in (elsewhere, decode))
    assert list(found.failures) == [1]
    assert found.pixels.mean((1, 2)).argmax(1).tolist() == [2, 0, 0]
    np.testing.assert_array_equal(found.pixels, expected.pixels)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_gpu_that_is_not_there_is_an_error(copied, tiny):
    assert "no CUDA GPU" in copied.refuses("discover", "--device", "cuda")
    copied("discover")
    photos = "extract", paint_classes("known", ["red", "green"]), "--session", 0, "--space", "photos", *tiny
    for words in (photos, ["predict", "test.npz", "--out", "new.csv"], ["evaluate"]):
        assert "no CUDA GPU" in copied.refuses(*words, "--device", "cuda")
