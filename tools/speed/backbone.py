"""Extraction and adaptation. Imports and downloads are not timed."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from speed.loop import eleven_sessions
from speed.measure import apart, header, in_turns, row

BACKBONE = "dinov2_vits14"
PHOTOS = 600
SMALLER = 182  # pixels, which give two thirds of the tokens
ADAPTED_PHOTOS = 256


def extraction(options: Namespace) -> None:
    from fac.backbone.hardware import has_bfloat16_instructions

    paths = [item.path for item in sample_photos(options.photos, PHOTOS)]
    rivals = {"A plain float32 timm loop": (_plain_loop,), "`fac extract`": (with_fac, "auto")}
    if has_bfloat16_instructions():  # or it is the same again
        rivals["`fac extract --precision float32`"] = with_fac, "float32"
    rivals["`fac extract --precision int8`"] = with_fac, "int8"
    rivals[f"`fac extract --image-size {SMALLER}`"] = with_fac, "auto", SMALLER
    rivals[f"`fac extract --image-size {SMALLER} --precision int8`"] = with_fac, "int8", SMALLER
    if find_spec("onnxruntime"):
        rivals["ONNX Runtime, once exported, with fac's decoding"] = (_with_onnx_runtime,)
    if find_spec("openvino"):
        rivals["OpenVINO, once compiled, with fac's decoding"] = (_with_openvino,)
    runs = {name: partial(apart, function, paths, *rest) for name, (function, *rest) in rivals.items()}
    times = in_turns(runs | {"products": partial(apart, _product_rate)}, options.repeats)
    products = times.pop("products")
    plain = next(iter(times.values()))
    header("JPEG files to features", "Images/s", "Times as fast", "Least cosine", "Peak MB")
    for name, timing in times.items():
        lengths = np.linalg.norm(timing.result, axis=1) * np.linalg.norm(plain.result, axis=1)
        cosines = np.vecdot(timing.result, plain.result) / lengths
        row(
            name,
            f"{len(paths) / timing.seconds:.1f}",
            f"{plain.seconds / timing.seconds:.2f}",
            f"{cosines.min():.4f}",
            f"{timing.megabytes:,.0f}",
        )
    ours = _operations_an_image() * len(paths) / times["`fac extract`"].seconds
    peak = products.result / products.seconds
    print(f"\n{ours / 1e9:.0f} GFLOP/s: {ours / peak:.0%} of the {peak / 1e9:.0f} of large products in that precision")


def _operations_an_image() -> int:
    """In ViT-S/14 at 224 px: the patches and 11 whole blocks. The last is worked out for one token alone."""
    width = 384
    patches = (224 // 14) ** 2
    tokens = patches + 1
    embedding = patches * (3 * 14 * 14) * width
    block = 12 * tokens * width**2 + 2 * tokens**2 * width  # its linear layers, and its attention
    return 2 * (embedding + 11 * block)  # a multiplication and an addition each


def adaptation(options: Namespace) -> None:
    rivals = {
        "The trunk runs in every epoch": partial(apart, _adapt, options.photos, False),
        "Cached tokens, their making included": partial(apart, _adapt, options.photos, True),
    }
    times = in_turns(rivals, 1)
    header(f"15 epochs on {ADAPTED_PHOTOS} photos", "Seconds", "Times as fast", "Peak MB")
    uncached = next(iter(times.values()))
    for name, timing in times.items():
        row(name, f"{timing.seconds:.1f}", f"{uncached.seconds / timing.seconds:.1f}", f"{timing.megabytes:,.0f}")


def on_a_gpu(options: Namespace) -> None:
    """The parity tests, then the loop if there are features, then ViT-B/16 with random weights on decoded batches."""
    from fac.backbone.hardware import choose_hardware

    choose_hardware("cuda")
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).parents[2] / "tests/compute/test_devices.py"], check=True
    )
    if options.features:
        eleven_sessions(Namespace(**vars(options) | {"device": "cuda"}))
    decoded = apart(decoded_batches, "cuda", 200)
    print(f"\nViT-B/16: {decoded.result / decoded.seconds:,.0f} images/s from decoded batches")


def decoded_batches(device: str, batches: int) -> tuple[float, int]:
    import fac.backbone.any_torchvision  # noqa: F401  # before timm

    import timm

    from fac.backbone.encoder import Encoder
    from fac.backbone.hardware import choose_hardware
    from fac.backbone.split import split
    from fac.core.recipe import Recipe

    network = split(timm.create_model("vit_base_patch16_224", num_classes=0).eval().requires_grad_(False), 224)
    recipe = Recipe("", None, "", 224, 1, (0.5,) * 3, (0.5,) * 3, "token")
    hardware = choose_hardware(device)
    encoder = Encoder(network, recipe, hardware)
    pixels = np.random.default_rng(0).integers(256, size=(hardware.batch_size, 224, 224, 3), dtype=np.uint8)
    with ThreadPoolExecutor(hardware.workers) as pool:
        for _ in ("warming up", "timed"):
            start = time.perf_counter()
            images = sum(map(len, pool.map(lambda _: encoder.run(pixels, encoder.tail), range(batches))))
    return time.perf_counter() - start, images


def sample_photos(folder: Path, count: int) -> list:
    from fac.sources.folders import list_folder

    every = list_folder(folder)[0]
    return [every[row] for row in np.random.default_rng(0).permutation(len(every))[:count]]


def _plain_loop(paths: list[str]) -> tuple[float, np.ndarray]:
    import fac.backbone.any_torchvision  # noqa: F401  # before torchvision

    import torch
    from PIL import Image
    from torchvision import transforms

    from fac.backbone.loading import load_backbone

    start = time.perf_counter()
    network, recipe = load_backbone(BACKBONE, None, None)
    resize = transforms.Resize(256, transforms.InterpolationMode.BICUBIC)
    steps = resize, transforms.CenterCrop(224), transforms.ToTensor(), transforms.Normalize(recipe.mean, recipe.std)
    prepare = transforms.Compose(steps)
    rows = []
    with torch.inference_mode():
        for first in range(0, len(paths), 32):
            images = [prepare(Image.open(path).convert("RGB")) for path in paths[first : first + 32]]
            rows.append(network.model(torch.stack(images)))
    return time.perf_counter() - start, torch.cat(rows).numpy()


def with_fac(paths: list[str], precision: str, image_size: int | None = None) -> tuple[float, np.ndarray]:
    # Extraction would import these on its first image, within the timing.
    import fac.extraction.encoders
    import fac.extraction.token_cache
    from fac.core.files import write_csv
    from fac.store.root import Store

    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "photos.csv")
        write_csv(manifest, [["path"], *([path] for path in paths)])
        extract = fac.extract  # which imports its module
        how = {"adapt": False, "device": "cpu", "precision": precision, "image_size": image_size}
        start = time.perf_counter()
        extract(manifest, 1, store=folder, backbone=BACKBONE, **how)
        seconds = time.perf_counter() - start
        session = Store(folder).existing_space(None).session(1)
        return seconds, session.features(session.items())


def _with_openvino(paths: list[str]) -> tuple[float, np.ndarray]:
    sys.modules["openvino_telemetry"] = None  # it would report this run to its maker
    import openvino
    import torch

    from fac.backbone.loading import load_backbone

    warnings.simplefilter("ignore")
    network, recipe = load_backbone(BACKBONE, None, None)
    model = openvino.convert_model(network.model, example_input=torch.zeros(1, 3, 224, 224), input=[1, 3, 224, 224])
    compiled = openvino.Core().compile_model(
        model, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(os.cpu_count())}
    )
    queue = openvino.AsyncInferQueue(compiled, 2 * os.cpu_count())
    rows = np.empty((len(paths), network.width))
    queue.set_callback(lambda request, place: rows.__setitem__(place, request.get_output_tensor().data[0]))
    start = time.perf_counter()
    for place, path in enumerate(paths):
        queue.start_async([_standardised(path, recipe)], place)
    queue.wait_all()
    return time.perf_counter() - start, rows


def _with_onnx_runtime(paths: list[str]) -> tuple[float, np.ndarray]:
    """A stream for each core, as OpenVINO has. Its own fused attention is left out, as it made this model slower."""
    import onnxruntime
    import torch

    from fac.backbone.loading import load_backbone

    warnings.simplefilter("ignore")
    onnxruntime.disable_telemetry_events()
    network, recipe = load_backbone(BACKBONE, None, None)
    example = (torch.zeros(1, 3, 224, 224),)
    program = torch.onnx.export(network.model, example, input_names=["images"], dynamo=True, verbose=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), settings, ["CPUExecutionProvider"])
    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = list(pool.map(lambda path: session.run(None, {"images": _standardised(path, recipe)})[0], paths))
    return time.perf_counter() - start, np.concatenate(rows)


def _standardised(path: str, recipe) -> np.ndarray:
    """(1, 3, 224, 224), for a peer."""
    from fac.backbone.images import load_pixels
    from fac.core.types import Item

    mean, std = (255 * np.array(values, np.float32)[:, None, None] for values in (recipe.mean, recipe.std))
    pixels = np.ascontiguousarray(load_pixels(Item("", path), 224, recipe.crop).transpose(2, 0, 1))
    return ((pixels - mean) / std)[None]


def _product_rate() -> tuple[float, float]:
    import torch

    from fac.backbone.hardware import choose_hardware

    square = torch.randn(2048, 2048).to(choose_hardware("cpu").dtype)
    for _ in ("warming up", "timed"):
        start = time.perf_counter()
        for _ in range(20):
            square @ square
    return time.perf_counter() - start, 20 * 2 * 2048**3


def _adapt(folder: Path, cached: bool) -> tuple[float, None]:
    import torch._dynamo  # noqa: F401 - the optimiser imports it

    from fac.backbone.adapt import tune_last_block
    from fac.backbone.encoder import Encoder
    from fac.backbone.hardware import choose_hardware
    from fac.backbone.loading import load_backbone
    from fac.core.progress import silent
    from fac.core.recipe import AdaptSettings
    from fac.extraction.token_cache import TokenCache
    from fac.methods.descent.losses import cosine_softmax
    from fac.sources.hashing import hash_files

    items = hash_files(sample_photos(folder, ADAPTED_PHOTOS), [], silent)[0]
    encoder = Encoder(*load_backbone(BACKBONE, None, None), choose_hardware("cpu"))
    classes = np.unique([item.label for item in items], return_inverse=True)[1]

    def tokens(view: int, images: np.ndarray) -> np.ndarray:
        return np.concatenate([batch.rows for batch in encoder.tokens([items[i] for i in images], view=view, seed=0)])

    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        cache = TokenCache(encoder, Path(scratch))
        if cached:
            cache.fill(items, 0, "", silent)
        source = cache.reader([item.hash for item in items], 1) if cached else tokens
        tune_last_block(encoder, source, classes, AdaptSettings(), partial(cosine_softmax, scale=16), silent)
        return time.perf_counter() - start, None
