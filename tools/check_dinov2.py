"""Hold fac's DINOv2 against the transformers implementation, on the same pixels. Needs `pip install transformers`.

python tools/check_dinov2.py PHOTOS
"""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel

from fac.backbone.catalogue import CATALOGUE
from fac.backbone.encoder import Encoder
from fac.backbone.hardware import choose_hardware
from fac.backbone.images import load_pixels
from fac.backbone.loading import load_backbone
from fac.sources.folders import list_folder


def relative_error(backbone: str, photos: Path) -> float:
    """The largest ‖ours - theirs‖ / ‖theirs‖ over about 32 photos."""
    every = list_folder(photos)[0]
    items = every[:: max(len(every) // 32, 1)]
    network, recipe = load_backbone(backbone, None, None)
    batches = Encoder(network, recipe, choose_hardware("cpu", "float32")).features(items)
    ours = np.concatenate([batch.rows for batch in batches])

    pixels = np.stack([load_pixels(item, recipe.image_size, recipe.crop) for item in items])
    images = torch.tensor((pixels / 255 - recipe.mean) / recipe.std, dtype=torch.float32).permute(0, 3, 1, 2)
    with torch.inference_mode():
        reference = AutoModel.from_pretrained(CATALOGUE[backbone].repository, use_kernels=False)
        theirs = reference(images).pooler_output.numpy()
    return float((np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)).max())


if __name__ == "__main__":
    errors = {name: relative_error(name, Path(sys.argv[1])) for name in ("dinov2_vits14", "dinov2_vitb14")}
    for name, error in errors.items():
        print(f"{name}: largest relative error {error:.1e}")
    sys.exit(max(errors.values()) > 1e-3)
