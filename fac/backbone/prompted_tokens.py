"""PromptCCD's input to a ViT's last block: the trunk's output for an image that has been given prompts as tokens."""

from collections import ChainMap
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from fac.backbone.adapt import Tokens
from fac.backbone.encoder import Encoder
from fac.backbone.prompts import select_prompts

_IMAGES_AT_ONCE = 32  # a round number that bounds the activations in memory


class PromptedTrunk(nn.Module):
    """Maps images and (n, top, d) prompts to (n, t + top, d) tokens. Prompts get the class token's position."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: Tensor, prompts: Tensor) -> Tensor:
        model, first = self.model, self.model.num_prefix_tokens
        tokens = model._pos_embed(model.patch_embed(images))
        if first and not model.no_embed_class:
            prompts = prompts + model.pos_embed[:, :1]
        return model.blocks[:-1](model.norm_pre(torch.cat([tokens[:, :first], prompts, tokens[:, first:]], 1)))


class PromptedTokens:
    """Gives `Tokens` under prompts: the means of the ``pool`` that are most probable for an image's ``plain`` features.

    The trunk is frozen, so each view of an image is computed once, and cached in up to a quarter of the free memory.
    """

    def __init__(self, encoder: Encoder, plain: Tokens, pixels: Tokens, pool: dict[str, Tensor]) -> None:
        self._encoder = encoder
        self._plain = plain
        self._pixels = pixels
        self._pool = pool
        self._trunk = encoder.from_pixels(PromptedTrunk(encoder.network.model.to(encoder.hardware.device)))
        self._cache: dict[tuple[int, int], np.ndarray] = {}
        self._free_bytes = psutil.virtual_memory().available / 4

    def __call__(self, view: int, images: np.ndarray) -> np.ndarray:
        missing = [image for image in images if (view, image) not in self._cache]
        computed: dict[tuple[int, int], np.ndarray] = {}
        for start in range(0, len(missing), _IMAGES_AT_ONCE):
            part = np.array(missing[start : start + _IMAGES_AT_ONCE])
            tokens = self._compute(view, part)
            computed |= {(view, image): row for image, row in zip(part, tokens, strict=True)}
            self._free_bytes -= tokens.nbytes
        if self._free_bytes > 0:
            self._cache |= computed
        available = ChainMap(computed, self._cache)
        return np.stack([available[view, image] for image in images])

    def _compute(self, view: int, images: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            queries = self._encoder.tail(torch.as_tensor(self._plain(view, images)))
            tokens = self._trunk(torch.as_tensor(self._pixels(view, images)), select_prompts(queries, self._pool))
        return tokens.half().cpu().numpy()
