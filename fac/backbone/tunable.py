"""A backbone that a method goes on training, bound to the images that it is run on."""

from collections.abc import Callable

import numpy as np
import torch

from fac.backbone.adapt import Tokens
from fac.backbone.encoder import Encoder
from fac.core.types import State

_IMAGES_AT_ONCE = 64  # a round number that bounds the activations in memory


class Tunable:
    """With ``whole``, the inputs are pixels and every parameter is tuned; otherwise tokens, and the last block's."""

    def __init__(self, encoder: Encoder, *, whole: bool) -> None:
        self.encoder = encoder
        tuned = encoder.network.model if whole else encoder.network.tunable
        assert tuned is not None
        self._forward: Callable[[torch.Tensor], torch.Tensor] = encoder.whole if whole else encoder.tail
        tuned.to(encoder.hardware.device).requires_grad_()
        trained = set(tuned.parameters())
        self.parameters = {name: value for name, value in encoder.network.model.named_parameters() if value in trained}
        self._start = self.weights()

    def weights(self) -> State:
        return {name: value.detach().cpu().numpy().copy() for name, value in self.parameters.items()}

    def load(self, weights: State) -> None:
        """None given means those that the backbone came with."""
        with torch.no_grad():
            for name, array in (weights or self._start).items():
                self.parameters[name].copy_(torch.tensor(array))

    def on(self, inputs: Tokens) -> "TunableOnImages":
        return TunableOnImages(self, lambda view, images: self._forward(torch.from_numpy(inputs(view, images))))


class TunableOnImages:
    """What a trainer sees: ``embed(view, image numbers)`` gives (n, d) features with gradients, `features` without."""

    def __init__(self, tunable: Tunable, embed: Callable[[int, np.ndarray], torch.Tensor]) -> None:
        self.load = tunable.load
        self.weights = tunable.weights
        self.embed = embed
        self.parameters = list(tunable.parameters.values())

    def features(self, view: int, images: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            parts = np.split(images, range(_IMAGES_AT_ONCE, len(images), _IMAGES_AT_ONCE))
            return torch.cat([self.embed(view, part) for part in parts]).cpu().numpy()
