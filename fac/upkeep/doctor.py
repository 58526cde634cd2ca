"""`fac.doctor`: what this machine will use, each part checked against plain arithmetic on the CPU. Imports torch."""

import copy
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from loky import cpu_count
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from fac.backbone.blueprints import find_blueprint
from fac.backbone.catalogue import CATALOGUE, DEFAULT_BACKBONE
from fac.backbone.encoder import Encoder
from fac.backbone.hardware import choose_hardware
from fac.backbone.hub import cached_path
from fac.compute.engines import CpuEngine, Engine, FaissGpuEngine, choose_engine, faiss_build
from fac.compute.lloyd import batched_lloyd, faiss_lloyd
from fac.compute.processes import Failure, attempt
from fac.compute.vectors import l2_normalise
from fac.core.devices import NO_CARD, cuda_fault, device_of_loop, faiss_gpu_fault
from fac.core.types import Item, StrPath
from fac.estimator.learner import Learner
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.encoders import open_new_encoder

TIMED_SECONDS = 2  # that the backbone runs for at least, to measure its speed

# Round numbers. A wrong kernel gives far less, and rounding, even to int8, far more.
_LEAST_COSINE = 0.97
_LEAST_AGREEMENT = 0.97
_PHOTOS = 8
_CLASSES = 20


@dataclass(frozen=True)
class MachineCheck:
    name: str
    passed: bool
    finding: str


@dataclass(frozen=True)
class Diagnosis:
    versions: dict[str, str]
    device: str  # on which photos are embedded
    precision: str
    clustering: str  # the library and device that do k-means and neighbour search
    cores: int
    threads: int  # that the backbone runs on
    cached_backbones: list[str]  # of those with short names
    checks: list[MachineCheck]
    backbone: str
    images_a_second: float | None  # of JPEGs 500 pixels wide, decoding included; None if the backbone failed


def doctor(
    *,
    backbone: str | None = None,
    weights: StrPath | None = None,
    image_size: int | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Diagnosis:
    """Say what this machine will use, run each part on made-up inputs against the CPU's result, and time the backbone.

    The options are those of `extract`. It needs no store, and downloads the backbone's weights if they are missing.
    """
    hardware = choose_hardware(device, precision)
    engine = choose_engine(device_of_loop(device))
    choice = BackboneChoice(backbone, Path(weights) if weights else None, image_size, None, False, {}, False, precision)
    encoder = cache(partial(open_new_encoder, choice, adapt=False, device=device))

    with TemporaryDirectory() as folder:
        photos = _make_up_photos(Path(folder))
        features = _check("Features of photos", lambda: _compare_features(encoder(), photos))
        rate = _measure_speed(encoder(), photos) if features.passed else None
    checks = [
        *([] if device in ("cpu", "mps") else _list_unusable_cards(hardware.device.index or 0)),
        features,
        _check("k-means", partial(_compare_k_means, engine)),
        _check("Neighbour search", partial(_compare_neighbours, engine)),
        _check("The default method", partial(_sort_made_up_classes, device_of_loop(device))),
    ]
    card = f" ({torch.cuda.get_device_name(hardware.device)})" if hardware.device.type == "cuda" else ""
    return Diagnosis(
        versions=_list_versions(),
        device=f"{hardware.device}{card}",
        precision="int8" if precision == "int8" else str(hardware.dtype).removeprefix("torch."),
        clustering=_describe_engine(engine),
        cores=cpu_count(),
        threads=hardware.workers * hardware.threads_per_worker,
        cached_backbones=[name for name in CATALOGUE if any(map(cached_path, find_blueprint(name).weights))],
        checks=checks,
        backbone=backbone or DEFAULT_BACKBONE,
        images_a_second=rate,
    )


def _check(name: str, compare: Callable[[], tuple[bool, str]]) -> MachineCheck:
    """Run a comparison. An error is a finding too, so that the other checks go on."""
    outcome = attempt(compare)
    return MachineCheck(name, False, outcome.reason) if isinstance(outcome, Failure) else MachineCheck(name, *outcome)


def _list_unusable_cards(index: int) -> list[MachineCheck]:
    faults = {"torch": cuda_fault(index), "faiss": faiss_gpu_fault() if faiss_build() == "GPU" else None}
    return [
        MachineCheck(f"{name} on the GPU", False, fault) for name, fault in faults.items() if fault and fault != NO_CARD
    ]


def _list_versions() -> dict[str, str]:
    versions = {name: str(import_module(name).__version__) for name in ("fac", "numpy", "torch", "timm")}
    if build := faiss_build():
        versions["faiss"] = f"{import_module('faiss').__version__} ({build} build)"
    return {"Python": platform.python_version(), **versions}


def _describe_engine(engine: Engine) -> str:
    if isinstance(engine, CpuEngine):
        return "NumPy and faiss, on cpu"
    return "faiss, on cuda" if isinstance(engine, FaissGpuEngine) else f"torch, on {engine.device}"


def _make_up_photos(folder: Path) -> list[Item]:
    """Write patches of colour with some grain, which take about as long to decode as a photo does."""
    random = np.random.default_rng(0)
    photos = [Item(str(number), str(folder / f"{number}.jpg")) for number in range(_PHOTOS)]
    for photo in photos:
        patches = Image.fromarray(random.integers(256, size=(6, 8, 3), dtype=np.uint8)).resize((500, 375))
        grain = Image.fromarray(random.integers(256, size=(375, 500, 3), dtype=np.uint8))
        Image.blend(patches, grain, 0.1).save(photo.path, quality=90)
    return photos


def _compare_features(encoder: Encoder, photos: list[Item]) -> tuple[bool, str]:
    found = np.vstack([batch.rows for batch in encoder.features(photos)])
    pixels = np.vstack([batch.rows for batch in encoder.read_pixels(photos, 0)])
    recipe = encoder.recipe
    images = torch.tensor((pixels / 255 - recipe.mean) / recipe.std, dtype=torch.float32).permute(0, 3, 1, 2)
    with torch.inference_mode():
        expected = copy.deepcopy(encoder.network.model).cpu()(images).numpy()
    cosine = float(np.vecdot(l2_normalise(found), l2_normalise(expected)).min())
    return cosine >= _LEAST_COSINE, f"their cosine to timm's own in float32 is at least {cosine:.4f}"


def _measure_speed(encoder: Encoder, photos: list[Item]) -> float:
    """Embed twice as many photos each time, until that takes long enough to time."""
    count = encoder.hardware.batch_size * encoder.hardware.workers
    while True:
        start = time.perf_counter()
        done = sum(len(batch.items) for batch in encoder.features((photos * count)[:count]))
        seconds = time.perf_counter() - start
        if seconds >= TIMED_SECONDS:
            return done / seconds
        count *= 2


def _make_up_classes() -> tuple[np.ndarray, np.ndarray]:
    """(1,000, 64) rows of length 1, and the class of each."""
    random = np.random.default_rng(0)
    classes = np.arange(1000) % _CLASSES
    rows = random.standard_normal((_CLASSES, 64))[classes] + 0.5 * random.standard_normal((len(classes), 64))
    return l2_normalise(rows.astype(np.float32)), classes


def _compare_k_means(engine: Engine) -> tuple[bool, str]:
    rows, _ = _make_up_classes()
    centres = rows[None, : 2 * _CLASSES]
    lloyd = faiss_lloyd if isinstance(engine, CpuEngine) else engine.lloyd  # which would take NumPy for so few rows
    agreement = np.mean(lloyd(rows, centres, 5).clusters == batched_lloyd(rows, centres, 5).clusters)
    return bool(agreement >= _LEAST_AGREEMENT), f"{agreement:.0%} of the rows are in the same cluster as with NumPy"


def _compare_neighbours(engine: Engine) -> tuple[bool, str]:
    rows, _ = _make_up_classes()
    agreement = np.mean(engine.nearest(rows, 10).indices == np.argsort(-rows @ rows.T, axis=1)[:, :10])
    return bool(agreement >= _LEAST_AGREEMENT), f"{agreement:.0%} of the neighbours are those of a full sort"


def _sort_made_up_classes(device: str) -> tuple[bool, str]:
    rows, classes = _make_up_classes()
    is_known = classes < _CLASSES // 2
    learner = Learner(device=device)
    learner.learn(rows[is_known], classes[is_known])
    learner.learn(rows[~is_known])
    agreement = adjusted_rand_score(classes, learner.predict(rows).categories)
    return agreement >= _LEAST_AGREEMENT, f"its adjusted Rand index on {_CLASSES} made-up classes is {agreement:.2f}"
