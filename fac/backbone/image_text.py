"""Image-text models, which embed a photo near the words that describe it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import fac.backbone.any_torchvision  # noqa: F401

import numpy as np
import torch
from PIL.Image import Image

from fac.backbone.hardware import Hardware
from fac.core.errors import FacError
from fac.core.extras import require

T = TypeVar("T")

_OPEN_CLIP = ("hf-hub:", "local-dir:")  # how OpenCLIP itself names a model

# A model, and its functions that embed images and texts.
_Loaded = tuple[Any, Callable[[Sequence[Image]], torch.Tensor], Callable[[Sequence[str]], torch.Tensor]]


@dataclass(frozen=True)
class ImageTextModel:
    embed_images: Callable[[Sequence[Image]], np.ndarray]  # (n, d)
    embed_texts: Callable[[Sequence[str]], np.ndarray]  # (n, d)
    inverse_temperature: float  # the factor on their cosines that it learnt in training


def load_image_text_model(name: str, hardware: Hardware) -> ImageTextModel:
    """Load a repository or folder in Transformers' layout or, given its prefix, OpenCLIP's. No code is downloaded."""
    is_open_clip = name.startswith(_OPEN_CLIP)
    require("open_clip" if is_open_clip else "transformers", "suggest", "suggesting names")
    load = _from_open_clip if is_open_clip else _from_transformers
    try:
        model, embed_images, embed_texts = load(name, hardware.device)
        inverse_temperature = model.logit_scale.exp().item()
    except FacError:
        raise
    except Exception as error:  # both pass on whatever their downloads and readers raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise FacError(
            f"could not load the model {name} ({cause}); check its name and the connection. "
            "One in OpenCLIP's layout, such as BioCLIP, is named as in hf-hub:imageomics/bioclip"
        ) from error
    return ImageTextModel(_as_numpy(embed_images, hardware), _as_numpy(embed_texts, hardware), inverse_temperature)


def _as_numpy(embed: Callable[[T], torch.Tensor], hardware: Hardware) -> Callable[[T], np.ndarray]:
    """Make ``embed`` run without gradients, in the hardware's precision, and return a float32 array."""

    def as_array(inputs: T) -> np.ndarray:
        is_reduced = hardware.dtype != torch.float32
        with torch.inference_mode(), torch.autocast(hardware.device.type, hardware.dtype, is_reduced):
            return embed(inputs).float().cpu().numpy()

    return as_array


def _from_transformers(name: str, device: torch.device) -> _Loaded:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False).to(device).eval()
    if not hasattr(model, "get_text_features") or not hasattr(model, "logit_scale"):
        raise FacError(f"{name} is not an image-text model; name one such as CLIP or SigLIP")
    processor = transformers.AutoProcessor.from_pretrained(name, trust_remote_code=False)
    length = model.config.text_config.max_position_embeddings  # SigLIP reads the last position, so all are padded to it

    def embed_images(images: Sequence[Image]) -> torch.Tensor:
        return model.get_image_features(**processor(images=list(images), return_tensors="pt").to(device)).pooler_output

    def embed_texts(texts: Sequence[str]) -> torch.Tensor:
        tokens = processor(
            text=list(texts), padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return model.get_text_features(**tokens.to(device)).pooler_output

    return model, embed_images, embed_texts


def _from_open_clip(name: str, device: torch.device) -> _Loaded:
    import open_clip

    model, preprocess = open_clip.create_model_from_pretrained(name, device=device)
    tokenise = open_clip.get_tokenizer(name)
    model.eval()

    def embed_images(images: Sequence[Image]) -> torch.Tensor:
        return model.encode_image(torch.stack(list(map(preprocess, images))).to(device))

    def embed_texts(texts: Sequence[str]) -> torch.Tensor:
        return model.encode_text(tokenise(list(texts)).to(device))

    return model, embed_images, embed_texts
