"""Image-text models, which embed a photo near the words that describe it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import fac.backbone.any_torchvision  # noqa: F401

import numpy as np
import torch
from PIL.Image import Image

from fac.backbone.hardware import Hardware
from fac.core.errors import FacError
from fac.core.extras import require

T = TypeVar("T")

_OPEN_CLIP = ("hf-hub:", "local-dir:")  # how OpenCLIP itself names a model
_PURPOSE = "suggesting names"


@dataclass(frozen=True)
class ImageTextModel:
    embed_images: Callable[[Sequence[Image]], np.ndarray]  # (n, d)
    embed_texts: Callable[[Sequence[str]], np.ndarray]  # (n, d)
    inverse_temperature: float  # of the cosines between them, as it was trained


def load_image_text_model(name: str, hardware: Hardware) -> ImageTextModel:
    """A repository or folder in the layout of Transformers or, with its prefix, of OpenCLIP. No code is downloaded."""
    is_open_clip = name.startswith(_OPEN_CLIP)
    require("open_clip" if is_open_clip else "transformers", "suggest", _PURPOSE)
    try:
        return _from_open_clip(name, hardware) if is_open_clip else _from_transformers(name, hardware)
    except FacError:
        raise
    except Exception as error:  # both pass on whatever their downloads and readers raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise FacError(
            f"could not load the model {name} ({cause}); check its name and the connection. "
            "One in OpenCLIP's layout, such as BioCLIP, is named as in hf-hub:imageomics/bioclip"
        ) from error


def _on(hardware: Hardware, embed: Callable[[T], torch.Tensor]) -> Callable[[T], np.ndarray]:
    def as_array(inputs: T) -> np.ndarray:
        is_reduced = hardware.dtype != torch.float32
        with torch.inference_mode(), torch.autocast(hardware.device.type, hardware.dtype, is_reduced):
            return embed(inputs).float().cpu().numpy()

    return as_array


def _from_transformers(name: str, hardware: Hardware) -> ImageTextModel:
    import transformers

    device = hardware.device
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False).to(device).eval()
    if not hasattr(model, "get_text_features") or not hasattr(model, "logit_scale"):
        raise FacError(f"{name} is not an image-text model; name one such as CLIP or SigLIP")
    processor = transformers.AutoProcessor.from_pretrained(name, trust_remote_code=False)
    length = model.config.text_config.max_position_embeddings  # SigLIP reads the last place, so all are padded to it

    def embed_images(images: Sequence[Image]) -> torch.Tensor:
        return model.get_image_features(**processor(images=list(images), return_tensors="pt").to(device)).pooler_output

    def embed_texts(texts: Sequence[str]) -> torch.Tensor:
        tokens = processor(
            text=list(texts), padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return model.get_text_features(**tokens.to(device)).pooler_output

    return ImageTextModel(_on(hardware, embed_images), _on(hardware, embed_texts), model.logit_scale.exp().item())


def _from_open_clip(name: str, hardware: Hardware) -> ImageTextModel:
    import open_clip

    device = hardware.device
    model, preprocess = open_clip.create_model_from_pretrained(name, device=device)
    tokenise = open_clip.get_tokenizer(name)
    model.eval()
    return ImageTextModel(
        _on(hardware, lambda images: model.encode_image(torch.stack(list(map(preprocess, images))).to(device))),
        _on(hardware, lambda texts: model.encode_text(tokenise(list(texts)).to(device))),
        model.logit_scale.exp().item(),
    )
