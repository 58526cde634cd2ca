import numpy as np

from fac.compute.arrays import Array, namespace
from fac.methods.memory.gaussians import Gaussians


class Replay:
    """Draws x from each category's Gaussian, as l2_normalise(l2_normalise(x) - centre).

    Each is a combination of its category's factors, mean and the centre. Both lengths are worked out
    on those few coefficients, so that the wide rows are written once and never read here.
    """

    def __init__(self, gaussians: Gaussians, centre: np.ndarray) -> None:
        self._put = gaussians.backend.put
        lengths = np.linalg.norm(gaussians.means, axis=1)[:, None, None]
        # Taking the centre out of the mean keeps float32 exact enough where all categories are much alike.
        offsets = gaussians.means[:, None] - lengths * centre
        self._basis = self._put(np.hstack([gaussians.factors, offsets, np.broadcast_to(centre, offsets.shape)]))
        self._gram, self._lengths = self._basis @ self._basis.mT, self._put(lengths)

    def draw(self, each: int, random: np.random.Generator, spent: Array | None) -> Array:
        """(categories · each, d), by category. It is written over the ``spent`` draw, since fresh memory is slow."""
        xp, (categories, size, width) = namespace(self._basis), self._basis.shape
        noise = self._put(random.standard_normal((categories, each, size - 2), np.float32))
        ones = xp.ones_like(noise[..., :1])
        weights = xp.concatenate([noise, ones, ones * self._lengths], -1)
        weights /= self._length(weights)
        weights[..., -1] -= 1
        weights /= self._length(weights)
        out = None if spent is None else spent.reshape(categories, each, width)
        return xp.matmul(weights, self._basis, out=out).reshape(-1, width)

    def _length(self, weights: Array) -> Array:
        return namespace(weights).linalg.vecdot(weights @ self._gram, weights).clip(1e-30)[..., None] ** 0.5
