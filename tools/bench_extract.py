"""Time `fac.extract`, JPEG files to HDF5, against a plain float32 timm loop, and compare their features.

python tools/bench_extract.py PHOTOS [--images 1000] [--backbone dinov2_vits14]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision import transforms

import fac
from fac.backbone.catalogue import CATALOGUE, DEFAULT_BACKBONE
from fac.backbone.weights import download, load_weights
from fac.core.files import write_csv
from fac.methods.geometry import unit
from fac.sources.folders import list_folder
from fac.store.root import Store


def plain_loop(backbone: str, paths: list[str]) -> np.ndarray:
    entry = CATALOGUE[backbone]
    model = timm.create_model(entry.timm_name, num_classes=0, img_size=224 if "vit" in backbone else None).eval()
    weights = download(entry.repository or f"timm/{entry.timm_name}", "model.safetensors")
    load_weights(model, weights, name=backbone, classifier=("fc", "head"))
    prepare = transforms.Compose(
        [
            transforms.Resize(256, transforms.InterpolationMode.BICUBIC),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
        ]
    )
    rows = []
    with torch.inference_mode():
        for start in range(0, len(paths), 32):
            rows.append(model(torch.stack([prepare(Image.open(p).convert("RGB")) for p in paths[start : start + 32]])))
    return torch.cat(rows).numpy()


def with_fac(backbone: str, paths: list[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        write_csv(manifest := Path(folder, "photos.csv"), [["path"], *([path] for path in paths)])
        fac.extract(manifest, 1, store=folder, backbone=backbone, adapt=False, device="cpu")
        session = Store(folder).existing_space(None).session(1)
        return session.features(session.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--backbone", choices=CATALOGUE, default=DEFAULT_BACKBONE)
    options = parser.parse_args()
    every = [item.path for item in list_folder(options.photos)[0]]
    paths = np.random.default_rng(0).permutation(every)[: options.images].tolist()

    results = []
    for name, embed in [("plain float32 timm loop", plain_loop), ("fac extract", with_fac)]:
        embed(options.backbone, paths[:8])  # downloads and imports are not timed; loading the weights is
        start = time.perf_counter()
        features = embed(options.backbone, paths)
        results.append((len(paths) / (time.perf_counter() - start), unit(features)))
        print(f"{name}: {results[-1][0]:.1f} images/s")
    (plain_rate, plain), (rate, ours) = results
    cosines = (plain * ours).sum(1)
    print(f"{rate / plain_rate:.2f} times as fast")
    print(
        f"cosine: mean {cosines.mean():.5f}, 1st percentile {np.quantile(cosines, 0.01):.5f}, least {cosines.min():.5f}"
    )


if __name__ == "__main__":
    main()
