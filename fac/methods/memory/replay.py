"""Fast replay for the linear head."""

import numpy as np

from fac.compute.arrays import Array, namespace
from fac.methods.memory.gaussians import Gaussians


class Replay:
    """Draws x from each category's Gaussian, and gives l2_normalise(l2_normalise(x) - centre).

    x = z F + mean, for the category's factor F and normal z. So the result is w B, for a few weights w on the
    basis B = [F; mean - ‖mean‖ centre; centre]. Both norms are worked out on the weights, as √(w B Bᵀ wᵀ), so
    that the wide rows are written once and never read here.
    """

    def __init__(self, gaussians: Gaussians, centre: np.ndarray) -> None:
        self._put = gaussians.backend.put
        mean_norms = np.linalg.norm(gaussians.means, axis=1)[:, None, None]
        # Taking the centre out of the mean keeps float32 exact enough where all categories are much alike.
        offsets = gaussians.means[:, None] - mean_norms * centre
        basis = np.hstack([gaussians.factors, offsets, np.broadcast_to(centre, offsets.shape)])
        self._basis = self._put(basis)  # (C, rank + 2, d)
        self._gram = self._basis @ self._basis.mT
        self._mean_norms = self._put(mean_norms)

    def draw(self, each: int, random: np.random.Generator, buffer: Array | None) -> Array:
        """Draw (C · each, d) samples, ordered by category. They overwrite any ``buffer``, since new memory is slow."""
        xp = namespace(self._basis)
        categories, size, width = self._basis.shape
        noise = self._put(random.standard_normal((categories, each, size - 2), np.float32))
        ones = xp.ones_like(noise[..., :1])
        weights = xp.concat([noise, ones, ones * self._mean_norms], axis=-1)
        weights /= self._norms(weights)
        weights[..., -1] -= 1  # minus the centre
        weights /= self._norms(weights)
        out = None if buffer is None else buffer.reshape(categories, each, width)
        return xp.matmul(weights, self._basis, out=out).reshape(-1, width)

    def _norms(self, weights: Array) -> Array:
        squares = namespace(weights).linalg.vecdot(weights @ self._gram, weights)
        return squares.clip(1e-30)[..., None] ** 0.5
