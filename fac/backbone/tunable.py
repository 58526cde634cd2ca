"""A backbone that a method goes on training, bound to the images that it is run on."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fac.backbone.adapt import Tokens
from fac.backbone.cpu_blocks import unfuse_attention
from fac.backbone.encoder import Encoder
from fac.backbone.hardware import choose_hardware
from fac.backbone.prompted_tokens import PromptedTokens
from fac.backbone.prompts import PROMPT_PREFIX, PromptedVit, check_takes_prompts
from fac.core.types import State

_IMAGES_AT_ONCE = 64  # a round number that bounds the activations in memory


class Tunable:
    """A backbone whose parameters or prompts are trained. ``tune`` is the trainer's setting of that name.

    For ``"last-block"`` its inputs are the trunk's tokens, and otherwise they are pixels.
    """

    def __init__(self, encoder: Encoder, tune: str) -> None:
        network = encoder.network
        self.encoder = encoder
        # Training takes the device's fastest precision. The encoder's own is float32 if its trunk is int8.
        self.hardware = choose_hardware(str(encoder.hardware.device))
        if self.hardware.device.type == "cpu" and self.hardware.dtype == torch.bfloat16:
            unfuse_attention(network.model)
        self.prompts: dict[str, Tensor] = {}
        self.forward: Callable[..., Tensor] = self._last_block
        if tune != "last-block":
            network.model.to(encoder.hardware.device)
            whole = nn.Sequential(network.trunk, network.tail)
            self.forward = encoder.from_pixels(whole if tune == "all" else PromptedVit(network.model, self.prompts))

        tuned = {"all": network.model, "prefixes": nn.Identity()}.get(tune, network.tunable)
        assert tuned is not None
        trained = set(tuned.requires_grad_().parameters())
        self.parameters = {name: value for name, value in network.model.named_parameters() if value in trained}
        self._initial_weights = self.weights()

    def _last_block(self, tokens: Tensor) -> Tensor:
        """Run the tail. Training may use bfloat16, but features without gradients are as `extract` would give them."""
        if not torch.is_grad_enabled() or self.hardware.dtype != torch.bfloat16:
            return self.encoder.tail(tokens)
        rounded = tokens.to(self.hardware.device).float().bfloat16()  # a CPU's direct cast from float16 is far slower
        with self.hardware.autocast():
            return self.encoder.network.tail(rounded).float()

    def weights(self) -> State:
        tensors = self.parameters | {PROMPT_PREFIX + name: value for name, value in self.prompts.items()}
        return {name: value.detach().cpu().numpy().copy() for name, value in tensors.items()}

    def load(self, weights: State) -> None:
        """Load weights and prompts. An empty state restores the weights that the backbone came with."""
        self.prompts.clear()
        with torch.no_grad():
            for name, array in (weights or self._initial_weights).items():
                value = torch.tensor(array, device=self.encoder.hardware.device)
                if name.startswith(PROMPT_PREFIX):
                    self.prompts[name.removeprefix(PROMPT_PREFIX)] = value
                else:
                    self.parameters[name].copy_(value)


class LocalBranch(NamedTuple):
    """A copy of the last block without pooling, which gives a feature for every position in the image."""

    parameters: list[Tensor]
    embed: Callable[[int, np.ndarray], Tensor]  # (view, image numbers) to (n, positions, d), with gradients


class TunableOnImages:
    """The `Network` that a trainer sees. ``recall`` gives the same backbone on the images with other hashes."""

    def __init__(
        self,
        tunable: Tunable,
        inputs: Tokens,
        hashes: Sequence[str],
        recall: Callable[[Sequence[str]], "TunableOnImages"],
        queries: np.ndarray | None = None,  # (views, n, d) the unprompted features, where training cannot change them
        pixels: Tokens | None = None,  # where the inputs are tokens
    ) -> None:
        self._queries = queries
        self._tunable = tunable
        self._inputs = self._unprompted = inputs
        self._pixels = pixels
        self.hashes = hashes
        self.recall = recall
        self.load = tunable.load
        self.weights = tunable.weights
        self.prompts = tunable.prompts
        self.parameters = list(tunable.parameters.values())

    def prompt(self, pool: State) -> None:
        encoder = self._tunable.encoder
        check_takes_prompts(encoder.network.model, encoder.recipe.backbone)
        self.prompts.clear()
        self.prompts |= {name: torch.tensor(array, device=encoder.hardware.device) for name, array in pool.items()}
        self._inputs = self._unprompted
        if pool and self._pixels:
            self._inputs = PromptedTokens(encoder, self._unprompted, self._pixels, self.prompts)

    def embed(self, view: int, images: np.ndarray) -> Tensor:
        if self._queries is None:
            return self._tunable.forward(torch.as_tensor(self._inputs(view, images)))
        queries = torch.as_tensor(self._queries[view, images], device=self._tunable.encoder.hardware.device).float()
        return self._tunable.forward(torch.as_tensor(self._inputs(view, images)), queries) if self.prompts else queries

    def features(self, view: int, images: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            parts = np.split(images, range(_IMAGES_AT_ONCE, len(images), _IMAGES_AT_ONCE))
            return torch.cat([self.embed(view, part) for part in parts]).cpu().numpy()

    def local_branch(self) -> LocalBranch:
        encoder = self._tunable.encoder
        block = copy.deepcopy(encoder.network.tunable)
        assert block is not None

        def embed(view: int, images: np.ndarray) -> Tensor:
            tokens = torch.as_tensor(self._inputs(view, images)).to(encoder.hardware.device).float()
            with self._tunable.hardware.autocast():
                local_features = block(tokens).float()
            if local_features.ndim == 3:
                return local_features[:, getattr(encoder.network.model, "num_prefix_tokens", 0) :]
            has_channels_last = local_features.shape[1] == local_features.shape[2] != local_features.shape[3]
            return local_features.flatten(1, 2) if has_channels_last else local_features.flatten(2).mT

        return LocalBranch(list(block.parameters()), embed)
